"""Jobs for tests/clients/nvrtc_calls.py."""

from support import nvidia
from support.client import Client

KERNEL = 'extern "C" __global__ void k(int *y) { y[threadIdx.x] = VALUE; }\n'


def program(source=KERNEL, options=("-DVALUE=1",), name="k.cu", **more):
    """One compile; see the client for what `more` may hold."""
    return {"source": source, "options": ["-arch=sm_80", *map(str, options)], "name": name, **more}


def including(*headers, options=(), **more):
    """A program that takes VALUE from its headers."""
    return program("".join(f'#include "{h}"\n' for h in headers) + KERNEL, options, **more)


class Nvrtc(Client):
    script = "nvrtc_calls.py"
    libraries = nvidia.NVRTC
