"""Finds NVIDIA's libraries and headers among the installed wheels."""

import functools
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from benchmarks._harness import REPO

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia")
KERNELS = REPO / "examples/cuda"
NVRTC = {13: WHEELS / "cu13/lib/libnvrtc.so.13", 12: WHEELS / "cuda_nvrtc/lib/libnvrtc.so.12"}


def cub_options(version: int) -> list[str]:
    if version == 12:
        return [f"-I{WHEELS}/cuda_runtime/include", f"-I{WHEELS}/cuda_cccl/include"]
    include = WHEELS / "cu13/include"
    if not (include / "cccl").exists():
        include = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
    return [f"-I{include}", f"-I{include}/cccl"]


@functools.cache
def has_gpu() -> bool:
    probe = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode
