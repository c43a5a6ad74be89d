"""apps.py APP ARCH: compiles as a real package does for that architecture, with no GPU."""

import ctypes
import sys
from pathlib import Path

SOURCES = [
    "__device__ int f() { return __CUDA_ARCH__; }",
    "__device__ int f(); __global__ void k(int *y) { *y = f(); }",
]


def core(arch, kind="ltoir"):
    from cuda.core import Linker, LinkerOptions, Program, ProgramOptions

    lto = {"link_time_optimization": True} if kind == "ltoir" else {}
    options = ProgramOptions(arch=f"sm_{arch}", relocatable_device_code=True, **lto)
    units = [Program(source, "c++", options).compile(kind) for source in SOURCES]
    Linker(*units, options=LinkerOptions(arch=f"sm_{arch}", **lto)).link("cubin")


def core_cubins(arch):
    core(arch, "cubin")


def cupy(arch):
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda.compiler import compile_using_nvrtc

    source = "#include <cupy/complex.cuh>\n__global__ void k(int *y) { *y = 1; }"
    compile_using_nvrtc(source, assemble_cupy_compiler_options(("-dlto",)), arch, method="lto")


def nvvm(arch):
    from cuda.core import Linker, LinkerOptions, Program, ProgramOptions

    module = (Path(__file__).parents[2] / "examples/cuda/power.ll").read_text()
    module = module.replace("@__nv_pow", "@llvm.maxnum.f64")
    ptx = Program(module, "nvvm", ProgramOptions(arch=f"sm_{arch}")).compile("ptx")
    Linker(ptx, options=LinkerOptions(arch=f"sm_{arch}")).link("cubin")


def jit(arch):
    """NVRTC to PTX, and then the driver."""
    from cuda.bindings import nvrtc

    _, handle = nvrtc.nvrtcCreateProgram(b"__global__ void k() {}", b"k.cu", 0, [], [])
    nvrtc.nvrtcCompileProgram(handle, 1, [f"-arch=compute_{arch}".encode()])
    ptx = b" " * nvrtc.nvrtcGetPTXSize(handle)[1]
    nvrtc.nvrtcGetPTX(handle, ptx)
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    assert cuda.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), ptx) == 0


globals()[sys.argv[1]](sys.argv[2])
