"""python_clients.py CLIENT: one compile through a real Python package; prints as nvrtc_calls.py."""

import hashlib
import json
import sys

SOURCE = "template <class T> __global__ void k(T *y) { y[threadIdx.x] = 3; }"


def bindings():
    from cuda.bindings import nvrtc

    _, handle = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"k.cu", 0, [], [])
    nvrtc.nvrtcAddNameExpression(handle, b"k<int>")
    assert nvrtc.nvrtcCompileProgram(handle, 1, [b"-arch=sm_80"]) == (0,)
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(handle)[1]
    nvrtc.nvrtcGetCUBIN(handle, cubin)
    return cubin, nvrtc.nvrtcGetLoweredName(handle, b"k<int>")[1].decode()


def core():
    from cuda.core import Program, ProgramOptions

    program = Program(SOURCE, "c++", ProgramOptions(arch="sm_80"))
    built = program.compile("cubin", name_expressions=["k<int>"])
    return bytes(built.code), built.symbol_mapping["k<int>"].decode()


def cupy():
    from cupy.cuda.compiler import compile_using_nvrtc

    source = "#include <cupy/complex.cuh>\n" + SOURCE
    from cupy._core.core import assemble_cupy_compiler_options

    options = assemble_cupy_compiler_options(("-dlto",))
    ir, names = compile_using_nvrtc(
        source, options, "80", name_expressions=["k<int>"], method="lto"
    )
    return ir, names["k<int>"]


def linker():
    from cuda.core import Linker, LinkerOptions, Program, ProgramOptions

    options = ProgramOptions(arch="sm_80", link_time_optimization=True)
    sources = [
        "__device__ int f() { return 3; }",
        "__device__ int f(); __global__ void k(int *y) { *y = f(); }",
    ]
    units = [Program(source, "c++", options).compile("ltoir") for source in sources]
    link = Linker(*units, options=LinkerOptions(arch="sm_80", link_time_optimization=True))
    return bytes(link.link("cubin").code), link.get_info_log()


def numba():
    import math

    from numba import cuda, float32

    def wave(y):
        y[cuda.grid(1)] = math.sin(y[0])

    return cuda.compile_ptx(wave, (float32[:],), cc=(8, 0))[0].encode(), "wave"


code, name = globals()[sys.argv[1]]()
with open("/proc/self/maps") as maps:
    compiled = "libnvrtc-builtins" in maps.read()
print(json.dumps({"seen": [hashlib.md5(code).hexdigest(), len(code), name], "compiled": compiled}))
