"""Real Vulkan drivers that need no GPU, shaders, and the C client of examples/vulkan."""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
import textwrap
from functools import cache
from pathlib import Path

from support import builds
from support.box import EXAMPLES, TESTS, finish
from support.compiler import cc

LAYER = "VK_LAYER_GPUCACHE_cache"
SDK = Path(sys.prefix, "vulkan-sdk")  # a recent loader, validation layer and registry
COMPUTE = """#version 450
layout(local_size_x=64) in;
layout(constant_id=0) const float scale=1.0;
layout(binding=0) readonly buffer A{float a[];};
layout(binding=1) writeonly buffer O{float o[];};
void main(){uint i=gl_GlobalInvocationID.x; o[i]=a[i]*scale+%d.0;}
"""
VERTEX = """#version 450
layout(location=0) out vec3 u;
void main(){u=vec3(gl_VertexIndex&1,gl_VertexIndex>>1,0);gl_Position=vec4(u*4.-1.,1);}
"""
FRAGMENT = """#version 450
layout(location=0) in vec3 u;
layout(location=0) out vec4 c;
void main(){c=vec4(sin(u),1);}
"""
# Shaders with some work in them, and a constant that makes each use a new compile.
_NOISE = """layout(constant_id=0) const float scale=1.0;
float noise(vec3 p){float s=0.; for(int i=1;i<9;i++){p=sin(p.yzx*scale*float(i)+p);s+=p.x*p.y;}
return s;}
"""
_RAYS = f"#version 460\n#extension GL_EXT_ray_tracing : require\n{_NOISE}"
ENGINE_SHADERS = {
    "b.vert": VERTEX.replace("void main", f"{_NOISE}void main").replace("u*4.", "u*noise(u)"),
    "b.frag": FRAGMENT.replace("void main", f"{_NOISE}void main").replace("sin(u)", "u*noise(u)"),
    "a.rgen": _RAYS
    + """layout(binding=0) uniform accelerationStructureEXT scene;
    layout(binding=1) buffer O{float o[];};
    layout(location=0) rayPayloadEXT float value;
    void main(){vec2 at=(vec2(gl_LaunchIDEXT.xy)+.5)/32.;
    traceRayEXT(scene,gl_RayFlagsOpaqueEXT,255,0,0,0,vec3(at,0),0.,vec3(0,0,1),8.+scale,0);
    o[gl_LaunchIDEXT.y*32+gl_LaunchIDEXT.x]=value;}""",
    "a.rmiss": _RAYS
    + """layout(location=0) rayPayloadInEXT float value;
    void main(){value=-9.+noise(gl_WorldRayOriginEXT);}""",
    "a.rchit": _RAYS
    + """layout(location=0) rayPayloadInEXT float value;
    hitAttributeEXT vec2 weights;
    void main(){value=9.+noise(vec3(weights,gl_HitTEXT));}""",
}


def _driver(name, recent):
    """With `recent`, from Mesa 25: the copy that tools/setup unpacks, or else the system's."""
    root = Path(sys.prefix, "mesa")
    root = root if recent and root.exists() else Path("/")
    (manifest,) = root.glob(f"usr/share/vulkan/icd.d/{name}_icd*.json")
    variables = {"VK_DRIVER_FILES": manifest, "MESA_SHADER_CACHE_DISABLE": "true"}
    if recent:
        folders = [SDK / "lib", *root.glob("usr/lib/*-linux-gnu")]
        variables["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
    return variables


def radv(family="navi21", recent=False):
    """The environment for RADV's null device, which compiles and caches but can't dispatch.

    Other GPUs are navi10 and polaris10. The driver's own disk cache is off."""
    return {**_driver("radeon", recent), "RADV_FORCE_FAMILY": family}


def lavapipe(recent=False):
    """The environment for a driver that dispatches, but keeps no real pipeline cache."""
    return _driver("lvp", recent)


@cache
def scratch():
    """A folder of this process, with a short path."""
    folder = Path(tempfile.mkdtemp(prefix="gpucache-vulkan-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@cache
def compile_glsl(name, source):
    """The SPIR-V file for `name`, whose suffix is the stage. All of them are in one folder."""

    def build(folder):
        command = ["glslangValidator", "-V", "--stdin", "-S", name.split(".")[-1], "-o", "spv"]
        command += ["--target-env", "vulkan1.2"] if ".r" in name else []  # for ray tracing
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(command, input=source, text=True, check=True, **options)

    output = scratch() / f"{name}.spv"
    output.symlink_to(builds.once((name, source), build) / "spv")
    return output


def shader(number):
    """A small compute shader, which writes `input * constant 0 + number`."""
    return compile_glsl(f"{number}.comp", COMPUTE % number)


def shaders(count):
    return [shader(number) for number in range(count)]


def shader_folder():
    """The folder that apis/vulkan/clients/app.py takes its shaders from."""
    shaders(6)
    compile_glsl("a.vert", VERTEX)
    return compile_glsl("a.frag", FRAGMENT).parent


def engine_command(script):
    """The command that runs a script in apis/vulkan/clients/engine.py."""
    for name, source in ENGINE_SHADERS.items():
        compile_glsl(name, source)
    client = TESTS / "apis/vulkan/clients/engine.py"
    return [sys.executable, client, shader_folder(), textwrap.dedent(script)]


def engine(box, script, env=None, cached=True):
    """Runs a script in engine.py, and returns its results. Nothing else may be printed."""
    start = box.start_cached if cached else box.start
    done = finish(start(*engine_command(script), env=env))
    *messages, results = done.stdout.splitlines()
    # Mesa 25's null device says this at every start.
    messages += [line for line in done.stderr.splitlines() if "invalid pci bus info" not in line]
    assert not messages, messages
    return json.loads(results)


def client():
    """examples/vulkan/pipelines.c, built."""
    return cc(EXAMPLES / "vulkan/pipelines.c", "-lvulkan")


def pipelines(box, count=3, *options, env=None, cached=True):
    """Creates `count` pipelines on RADV, with gpucache unless `cached` is false.

    Returns how many of them the driver itself says it did not compile."""
    start = box.start_cached if cached else box.start
    done = finish(start(client(), *options, *shaders(count), env={**radv(), **(env or {})}))
    assert done.stderr == ""
    return json.loads(done.stdout)["cached"]
