# NVRTC for aarch64, which the tests run under QEMU.
if [ ! -d "$venv/aarch64/nvidia/cu13" ]; then
    pip_install --no-deps --target "$venv/aarch64" --platform manylinux2014_aarch64 \
        --only-binary :all: "$(grep '^nvidia-cuda-nvrtc==' tools/needs/base.pip)"
fi
