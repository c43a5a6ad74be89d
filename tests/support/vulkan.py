"""Real Vulkan drivers that need no GPU, shaders, and the C client of examples/vulkan."""

import atexit
import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from support.box import EXAMPLES

LAYER = "VK_LAYER_GPUCACHE_cache"
COMPUTE = """#version 450
layout(local_size_x=64) in;
layout(constant_id=0) const float scale=1.0;
layout(binding=0) readonly buffer A{float a[];};
layout(binding=1) writeonly buffer O{float o[];};
void main(){uint i=gl_GlobalInvocationID.x; o[i]=a[i]*scale+%d.0;}
"""


def _driver(name):
    (manifest,) = Path("/usr/share/vulkan/icd.d").glob(f"{name}_icd*.json")
    return {"VK_DRIVER_FILES": manifest, "MESA_SHADER_CACHE_DISABLE": "true"}


def radv(family="navi21"):
    """The environment for RADV's null device, which compiles and caches but can't dispatch.

    Other GPUs are navi10 and polaris10. The driver's own disk cache is off."""
    return {**_driver("radeon"), "RADV_FORCE_FAMILY": family}


def lavapipe():
    """The environment for a driver that dispatches, but keeps no real pipeline cache."""
    return _driver("lvp")


@cache
def scratch():
    """For what is built once in a test process."""
    folder = Path(tempfile.mkdtemp(prefix="gpucache-vulkan-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@cache
def compile_glsl(name, source):
    """The SPIR-V file for `name`, whose suffix is the stage."""
    output = scratch() / f"{name}.spv"
    command = ["glslangValidator", "-V", "--stdin", "-S", name.split(".")[-1], "-o", output]
    subprocess.run(command, input=source, text=True, check=True, stdout=subprocess.DEVNULL)
    return output


def shaders(count):
    """Small compute shaders. Number n writes `input * constant 0 + n`."""
    return [compile_glsl(f"{index}.comp", COMPUTE % index) for index in range(count)]


@cache
def client():
    """examples/vulkan/pipelines.c, built."""
    output = scratch() / "pipelines"
    source = EXAMPLES / "vulkan" / "pipelines.c"
    subprocess.run(["cc", "-Wall", "-Werror", source, "-o", output, "-lvulkan"], check=True)
    return output


def pipelines(box, count=3, *options, env=None, cached=True):
    """Creates `count` pipelines on RADV, under `gpucache run` unless `cached` is false.

    Returns how many of them the driver itself says it did not compile."""
    start = box.run if cached else box.call
    done = start(client(), *options, *shaders(count), env={**radv(), **(env or {})})
    assert done.stderr == ""
    return json.loads(done.stdout)["cached"]
