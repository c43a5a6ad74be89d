# A second patch release of NVRTC 12.9, which can't share a folder with the first.
if [ ! -d "$venv/other-release/nvidia/cuda_nvrtc" ]; then
    pip_install --no-deps --target "$venv/other-release" nvidia-cuda-nvrtc-cu12==12.9.41
fi
# An nvJitLink from before its -no-cache option.
if [ ! -d "$venv/old-release/nvidia/nvjitlink" ]; then
    pip_install --no-deps --target "$venv/old-release" nvidia-nvjitlink-cu12==12.4.127
fi
