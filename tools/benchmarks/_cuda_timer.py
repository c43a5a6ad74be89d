"""_cuda_timer.py STAGE LIBRARY INPUT OUTPUT: prints the seconds that one compile's calls take.

With TIMER_CLOCK=cpu, they are CPU seconds."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

stage, library, source, output = sys.argv[1:]
lib: Any = None if stage == "floor" else ctypes.CDLL(library)
handle, size = ctypes.c_void_p(), ctypes.c_size_t()
data = Path(source).read_bytes()


def ok(*codes: int) -> None:
    if any(codes):
        raise SystemExit(f"{stage} failed: {codes}")


def strings(*items: bytes) -> Any:
    return len(items), (ctypes.c_char_p * len(items))(*items)


def get(getter: str) -> Any:
    ok(getattr(lib, getter + "Size")(handle, ctypes.byref(size)))
    out = ctypes.create_string_buffer(size.value)
    ok(getattr(lib, getter)(handle, out))
    return out


def nvrtc(kind: str, *options: bytes) -> Any:
    ok(lib.nvrtcCreateProgram(ctypes.byref(handle), data, b"kernel.cu", 0, None, None))
    ok(lib.nvrtcCompileProgram(handle, *strings(*options)))
    return get(f"nvrtcGet{kind}")


def link() -> Any:
    ok(lib.nvJitLinkCreate(ctypes.byref(handle), *strings(b"-arch=sm_90", b"-lto")))
    ok(lib.nvJitLinkAddData(handle, 3, data, ctypes.c_size_t(len(data)), b"unit"))
    ok(lib.nvJitLinkComplete(handle))
    return get("nvJitLinkGetLinkedCubin")


def nvvm() -> Any:
    ok(lib.nvvmCreateProgram(ctypes.byref(handle)))
    ok(lib.nvvmAddModuleToProgram(handle, data, ctypes.c_size_t(len(data)), b""))
    ok(lib.nvvmLazyAddModuleToProgram(handle, libdevice, ctypes.c_size_t(len(libdevice)), b""))
    ok(lib.nvvmVerifyProgram(handle, *strings(b"-arch=compute_90")))
    ok(lib.nvvmCompileProgram(handle, *strings(b"-arch=compute_90")))
    return get("nvvmGetCompiledResult")


def load(image: bytes) -> None:
    ok(lib.cuModuleLoadData(ctypes.byref(handle), image))


STAGES: dict[str, Callable[[], Any]] = {
    "ptx": lambda: nvrtc("PTX", b"-arch=compute_75"),
    "cubin": lambda: nvrtc("CUBIN", b"-arch=sm_90"),
    "ltoir": lambda: nvrtc("LTOIR", b"-arch=compute_90", b"-dlto"),
    "link": link,
    "started-link": link,
    "nvvm": nvvm,
    "jit": lambda: load(data),
    "load": lambda: load(Path(source).read_bytes()),
    "floor": Path(output).read_bytes,
}

if stage == "nvvm":
    libdevice = next(Path(library).parents[1].glob("**/libdevice.10.bc")).read_bytes()
if stage == "started-link":
    ok(ctypes.CDLL("libcuda.so.1").cuInit(0))
if stage in ("jit", "load"):
    ok(lib.cuInit(0), lib.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0))
    ok(lib.cuCtxSetCurrent(handle))
clock = time.process_time if "TIMER_CLOCK" in os.environ else time.perf_counter
start = clock()
result = STAGES[stage]()
print(clock() - start)
if isinstance(result, ctypes.Array):
    Path(output).write_bytes(bytes(result))
