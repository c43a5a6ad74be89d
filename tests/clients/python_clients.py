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


code, name = globals()[sys.argv[1]]()
with open("/proc/self/maps") as maps:
    compiled = "libnvrtc-builtins" in maps.read()
print(json.dumps({"seen": [hashlib.md5(code).hexdigest(), len(code), name], "compiled": compiled}))
