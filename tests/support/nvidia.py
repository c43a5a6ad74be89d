"""NVIDIA's libraries and headers, from their wheels."""

import sys
import sysconfig
from pathlib import Path

ROOT = Path(sysconfig.get_path("purelib"), "nvidia")
NVRTC = {12: ROOT / "cuda_nvrtc/lib/libnvrtc.so.12", 13: ROOT / "cu13/lib/libnvrtc.so.13"}
NVRTC_12_OTHER_PATCH = Path(sys.prefix, "other-release/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
NVRTC_INCLUDE = {12: ROOT / "cuda_nvrtc/include", 13: ROOT / "cu13/include"}
CUB_INCLUDES = {
    12: [ROOT / "cuda_runtime/include", ROOT / "cuda_cccl/include"],
    13: [ROOT / "cu13/include", ROOT / "cu13/include/cccl"],
}


def link_flags(library):
    return [f"-L{library.parent}", f"-l:{library.name}", f"-Wl,-rpath,{library.parent}"]
