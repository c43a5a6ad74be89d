"""clients.py API FILE: makes one small compile as an app would, and writes what it saw to FILE.

It runs as a script, on ctypes alone, so that it needs no extra and loads nothing of gpucache."""

import ctypes
import glob
import hashlib
import json
import os
import struct
import sys
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

CUDA = b'extern "C" __global__ void doctor(int *y) { y[threadIdx.x] = 1; }'
OPENCL = b"__kernel void doctor(__global int *y) { y[get_global_id(0)] = 1; }"
PTX = b".version 6.0\n.target sm_52\n.address_size 64\n.visible .entry doctor() { ret; }\n"
NVVM_IR = b"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @doctor() { ret void }
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""
SPIRV = [
    (0x07230203, 0x10000, 0, 5, 0),  # the header
    (0x20011, 1),  # OpCapability Shader
    (0x3000E, 0, 1),  # OpMemoryModel Logical GLSL450
    (0x5000F, 5, 1, 0x6E69616D, 0),  # OpEntryPoint GLCompute %1 "main"
    (0x60010, 1, 17, 1, 1, 1),  # OpExecutionMode %1 LocalSize 1 1 1
    (0x20013, 2, 0x30021, 3, 2),  # %2 = OpTypeVoid, %3 = OpTypeFunction %2
    (0x50036, 2, 1, 0, 3),  # %1 = OpFunction %2 None %3
    (0x200F8, 4, 0x100FD, 0x10038),  # OpLabel, OpReturn, OpFunctionEnd
]


class Absent(Exception):
    pass


class Outcome(NamedTuple):
    through: str
    seconds: float
    output: bytes = b""


class Library:
    """Its attributes are its functions, and raise unless they return 0."""

    def __init__(self, *names: str) -> None:
        for path in (path for name in names for path in _places(name)):
            try:
                self.raw, self.path = ctypes.CDLL(path), path
                return
            except OSError:
                continue
        raise Absent(f"{names[0].partition('.')[0]} was not found")

    def __getattr__(self, name: str) -> Callable[..., float]:
        def call(*args: Any) -> float:
            start = time.perf_counter()
            if code := getattr(self.raw, name)(*args):
                raise RuntimeError(f"{name} returned {code}")
            return time.perf_counter() - start

        return call

    def output(self, getter: str, handle: c_void_p) -> bytes:
        size = c_size_t()
        getattr(self, f"{getter}Size")(handle, byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        getattr(self, getter)(handle, data)
        return data.raw


def _places(name: str) -> Iterator[str]:
    """NVIDIA's wheels, the loader's own search, then conda and the toolkit."""
    for folder in sys.path:
        for below in ("lib", "nvvm/lib64"):
            yield from sorted(glob.glob(f"{glob.escape(folder)}/nvidia/*/{below}/{name}"))
    yield name
    homes = (os.environ.get(variable) for variable in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"))
    for home in filter(None, (*homes, "/usr/local/cuda")):
        yield from (f"{home}/{below}/{name}" for below in ("lib64", "lib", "nvvm/lib64"))


def _strings(*items: bytes) -> Any:
    return (c_char_p * len(items))(*items)


def nvrtc() -> Outcome:
    lib, program = Library("libnvrtc.so.13", "libnvrtc.so.12"), c_void_p()
    lib.nvrtcCreateProgram(byref(program), CUDA, b"doctor.cu", 0, None, None)
    seconds = lib.nvrtcCompileProgram(program, 1, _strings(b"-arch=sm_80"))
    return Outcome(lib.path, seconds, lib.output("nvrtcGetCUBIN", program))


def nvjitlink() -> Outcome:
    lib, link, ptx_input = Library("libnvJitLink.so.13", "libnvJitLink.so.12"), c_void_p(), 2
    lib.nvJitLinkCreate(byref(link), 1, _strings(b"-arch=sm_80"))
    seconds = lib.nvJitLinkAddData(link, ptx_input, PTX, c_size_t(len(PTX) + 1), b"doctor")
    seconds += lib.nvJitLinkComplete(link)
    return Outcome(lib.path, seconds, lib.output("nvJitLinkGetLinkedCubin", link))


def nvvm() -> Outcome:
    lib, program = Library("libnvvm.so.4", "libnvvm.so"), c_void_p()
    lib.nvvmCreateProgram(byref(program))
    lib.nvvmAddModuleToProgram(program, NVVM_IR, c_size_t(len(NVVM_IR)), b"doctor")
    seconds = lib.nvvmCompileProgram(program, 1, _strings(b"-arch=compute_80"))
    return Outcome(lib.path, seconds, lib.output("nvvmGetCompiledResult", program))


def cuda_jit() -> Outcome:
    lib, device = Library("libcuda.so.1"), c_int()
    context, module, kernel = c_void_p(), c_void_p(), c_void_p()
    if code := lib.raw.cuInit(0):
        raise Absent(f"the CUDA driver found no usable GPU (cuInit returned {code})")
    lib.cuDeviceGet(byref(device), 0)
    lib.cuDevicePrimaryCtxRetain(byref(context), device)
    lib.cuCtxSetCurrent(context)
    seconds = lib.cuModuleLoadData(byref(module), PTX)
    return Outcome(lib.path, seconds + lib.cuModuleGetFunction(byref(kernel), module, b"doctor"))


def opencl() -> Outcome:
    lib, platforms, count = Library("libOpenCL.so.1"), (c_void_p * 16)(), c_uint32()
    device, vendor = c_void_p(), ctypes.create_string_buffer(256)
    platform_vendor, gpu_type = 0x903, c_uint64(4)
    lib.raw.clGetPlatformIDs(len(platforms), platforms, byref(count))
    for platform in map(c_void_p, platforms[: count.value]):
        lib.raw.clGetPlatformInfo(platform, platform_vendor, c_size_t(len(vendor)), vendor, None)
        if b"NVIDIA" in vendor.value:
            lib.raw.clGetDeviceIDs(platform, gpu_type, 1, byref(device), None)
    if not device:
        raise Absent("NVIDIA's OpenCL driver was not found")
    lib.raw.clCreateContext.restype = lib.raw.clCreateProgramWithSource.restype = c_void_p
    context = c_void_p(lib.raw.clCreateContext(None, 1, byref(device), None, None, None))
    program = c_void_p(lib.raw.clCreateProgramWithSource(context, 1, _strings(OPENCL), None, None))
    return Outcome(lib.path, lib.clBuildProgram(program, 1, byref(device), b"", None, None))


def _create_info(s_type: int, layout: str = "", *members: int) -> Any:
    """A Vk*CreateInfo with no pNext and no flags. What is not given is zero."""
    return ctypes.create_string_buffer(struct.pack(f"IPI{layout}", s_type, 0, 0, *members), 256)


def vulkan() -> Outcome:
    lib, instance, at = Library("libvulkan.so.1"), c_void_p(), ctypes.addressof
    cards, count = (c_void_p * 64)(), c_uint32(64)
    if not lib.raw.vkCreateInstance(_create_info(1), None, byref(instance)):
        lib.raw.vkEnumeratePhysicalDevices(instance, byref(count), cards)
    words = [word for instruction in SPIRV for word in instruction]
    code, main = (c_uint32 * len(words))(*words), ctypes.create_string_buffer(b"main")
    priority, properties = ctypes.c_float(1), ctypes.create_string_buffer(2048)
    queue, seconds_by_name = _create_info(2, "IIP", 0, 1, at(priority)), {}
    for card in (c_void_p(card) for card in cards if card):
        lib.raw.vkGetPhysicalDeviceProperties(card, properties)
        name = properties.raw[20:276].partition(b"\0")[0].decode(errors="replace")
        if name in seconds_by_name:
            continue
        device, module, layout, pipeline = c_void_p(), c_uint64(), c_uint64(), c_uint64()
        lib.vkCreateDevice(card, _create_info(3, "IP", 1, at(queue)), None, byref(device))
        shader = _create_info(16, "NP", ctypes.sizeof(code), at(code))
        lib.vkCreateShaderModule(device, shader, None, byref(module))
        lib.vkCreatePipelineLayout(device, _create_info(30), None, byref(layout))
        stage = (18, 0, 0, 0x20, module.value, at(main), 0)  # VK_SHADER_STAGE_COMPUTE_BIT
        info = _create_info(29, "0PIPIIQPPQ", *stage, layout.value)
        seconds_by_name[name] = lib.vkCreateComputePipelines(
            device, c_uint64(), 1, info, None, byref(pipeline)
        )
    if not seconds_by_name:
        raise Absent("no Vulkan driver found a device")
    return Outcome(", ".join(seconds_by_name), sum(seconds_by_name.values()))


CLIENTS = {
    "nvrtc": nvrtc,
    "nvjitlink": nvjitlink,
    "nvvm": nvvm,
    "cuda-jit": cuda_jit,
    "opencl": opencl,
    "vulkan": vulkan,
}


def _reply(api: str) -> dict[str, Any]:
    try:
        through, seconds, output = CLIENTS[api]()
    except Absent as error:
        return {"absent": str(error)}
    except (RuntimeError, AttributeError) as error:
        return {"failure": f"failed: {error}"}
    return {"through": through, "seconds": seconds, "result": hashlib.sha256(output).hexdigest()}


if __name__ == "__main__":
    with open(sys.argv[2], "w") as file:
        json.dump(_reply(sys.argv[1]), file)
