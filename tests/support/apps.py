"""One app for each API, all alike: each compiles the kernels whose numbers it is given."""

import json

from support import driver, nvjitlink, nvrtc, nvvm, vulkan
from support.box import finish


class App:
    def __init__(self, box, client, job):
        self.box, self.client, self.job, self.env = box, client, job, {}

    @property
    def library(self):
        return self.client.library

    def command(self, *numbers):
        return self.client.command(*map(self.job, numbers))

    def start(self, *numbers, env=None, prefix=(), **options):
        """Without gpucache, unless `env` or `prefix` brings it in."""
        command = [*prefix, *self.command(*numbers)]
        return self.box.start(*command, env={**(env or {}), **self.env}, **options)

    def parse(self, output):
        """What the app saw of each kernel, and whether the compiler ran."""
        report = json.loads(output)
        assert not report.get("saw_damage"), "a damaged entry reached the driver"
        return report["seen"], report["compiled"]

    def run(self, *numbers, **options):
        done = finish(self.start(*numbers, **options))
        assert done.stderr == ""
        return self.parse(done.stdout)

    def bare(self, *numbers):
        return self.run(*numbers, env={"CUDA_CACHE_DISABLE": 1})[0]


class VulkanApp(App):
    """RADV's null device runs nothing, so all that the app sees is that each pipeline was made."""

    library = "libvulkan.so.1"

    def __init__(self, box):
        self.box, self.env = box, vulkan.radv()

    def command(self, *numbers):
        shaders = vulkan.shaders(max(numbers) + 1)
        return [vulkan.client(), *(shaders[number] for number in numbers)]

    def parse(self, output):
        report = json.loads(output)
        return ["made"] * report["pipelines"], report["cached"] < report["pipelines"]


def _written(box, name, text):
    """Only once, since another process may be reading it."""
    if not (box.work / name).exists():
        box.write(name, text)
    return name


def _nvrtc(box, cc):
    def job(n):
        return nvrtc.including(_written(box, f"{n}.h", f"#define VALUE {n}\n"))

    return App(box, nvrtc.Nvrtc(box), job)


def _nvjitlink(box, cc):
    def job(n):
        return nvjitlink.link(_written(box, f"{n}.ptx", nvjitlink.ptx(value=n)))

    return App(box, nvjitlink.NvJitLink(box), job)


def _nvvm(box, cc):
    return App(box, nvvm.Nvvm(box), lambda n: nvvm.program(nvvm.module(n), lazy=[]))


def _driver(box, cc, soname="libcuda.so.1"):
    def job(n):
        return {"ptx": driver.module(f"k{n}")["ptx"][:400]}

    return App(box, driver.Driver(box, cc, soname=soname), job)


# Each takes a box and the `cc` fixture.
APPS = {
    "nvrtc": _nvrtc,
    "nvjitlink": _nvjitlink,
    "nvvm": _nvvm,
    "cuda-jit": _driver,
    "opencl": lambda box, cc: _driver(box, cc, "libnvidia-opencl.so.1"),
    "vulkan": lambda box, cc: VulkanApp(box),
}
