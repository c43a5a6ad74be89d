"""gpu_calls.py CASE [ARGUMENT]: driver calls that need a GPU. It prints what it saw."""

import ctypes
import hashlib
import re
import sys
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

SOURCE = 'extern "C" __global__ void k(int *y) { *y = 1; }'


def ok(result):
    assert int(result[0]) == 0, result[0]
    return result[1] if len(result) > 1 else None


def build(source, kind, *options):
    handle = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"k.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(handle, len(options), list(options)))
    out = b" " * ok(getattr(nvrtc, f"nvrtcGet{kind}Size")(handle))
    ok(getattr(nvrtc, f"nvrtcGet{kind}")(handle, out))
    return out


def features(path):
    source = Path(path).read_text()
    module = ok(cu.cuModuleLoadData(build(source, "PTX", b"-arch=compute_75")))
    values, memory = np.zeros(128, np.float32), ok(cu.cuMemAlloc(512))
    for name in re.findall(r"KERNEL\((k_\w+)\)", source):
        kernel = ok(cu.cuModuleGetFunction(module, name.encode()))
        arguments = ((int(memory), 128), (ctypes.c_void_p, ctypes.c_int))
        ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 128, 1, 1, 0, 0, arguments, 0))
        ok(cu.cuMemcpyDtoH(values, memory, 512))
        attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS
        print(name, ok(cu.cuFuncGetAttribute(attribute, kernel)), hashlib.md5(values).hexdigest())
    print("OK")


def old_lto():
    """The deprecated CU_JIT_LTO, with LTO-IR and with PTX."""
    raw, jit_lto = ctypes.CDLL("libcuda.so.1"), 20
    for input_type, data in (
        (5, build(SOURCE, "LTOIR", b"-arch=compute_75", b"-dlto")),
        (1, build(SOURCE, "PTX", b"-arch=compute_75")),
    ):
        state, cubin, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
        options = (ctypes.c_int * 1)(jit_lto), (ctypes.c_void_p * 1)(1)
        print(raw.cuLinkCreate_v2(1, *options, ctypes.byref(state)))
        print(raw.cuLinkAddData_v2(state, input_type, data, len(data), b"k", 0, None, None))
        print(raw.cuLinkComplete(state, ctypes.byref(cubin), ctypes.byref(size)), size.value)
        print(hashlib.md5(ctypes.string_at(cubin, size.value) if cubin else b"").hexdigest())


def invalid_ptx():
    raw, log = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(999)
    ptx = build(SOURCE, "PTX", b"-arch=compute_75").replace(b"ret;", b"rat;")
    options = (ctypes.c_int * 2)(5, 6), (ctypes.c_void_p * 2)(ctypes.addressof(log), len(log))
    print(raw.cuModuleLoadDataEx(ctypes.byref(ctypes.c_void_p()), ptx, 2, *options), log.value)


def ptxas_log():
    print(build(SOURCE, "ProgramLog", b"-arch=sm_90", b"--ptxas-options=-v"))


ok(cu.cuInit(0))
ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
globals()[sys.argv[1]](*sys.argv[2:])
