"""Drives tests/clients/nvrtc_calls.py, and judges it by the same program without gpucache."""

import json
import sys

from support import nvidia
from support.box import CLIENTS, GPUCACHE, finish

KERNEL = 'extern "C" __global__ void k(int *y) { y[threadIdx.x] = VALUE; }\n'


def program(source=KERNEL, options=("-DVALUE=1",), name="k.cu", **more):
    """One compile; see the client for what `more` may hold."""
    return {"source": source, "options": ["-arch=sm_80", *map(str, options)], "name": name, **more}


def including(*headers, options=(), **more):
    """A program that takes VALUE from its headers."""
    return program("".join(f'#include "{h}"\n' for h in headers) + KERNEL, options, **more)


class Nvrtc:
    def __init__(self, box, version=13):
        self.box, self.version, self.library = box, version, nvidia.NVRTC[version]

    def command(self, *programs, library=None):
        client = CLIENTS / "nvrtc_calls.py"
        return [sys.executable, "-IS", client, library or self.library, json.dumps(programs)]

    def start(self, *programs, library=None, flags=(), **options):
        command = self.command(*programs, library=library)
        return self.box.start(*GPUCACHE, "run", *flags, *command, **options)

    @staticmethod
    def report(process):
        done = finish(process)
        assert done.stderr == ""
        return json.loads(done.stdout)

    def bare(self, *programs, library=None, flags=(), **options):
        command = self.command(*programs, library=library)
        return self.report(self.box.start(*command, **options))["seen"]

    def cached(self, *programs, **options):
        return self.report(self.start(*programs, **options))

    def check(self, *programs, compiles, **options):
        report = self.cached(*programs, **options)
        assert report["seen"] == self.bare(*programs, **options)
        assert report["compiled"] == compiles
        return report["seen"][0]

    def misses(self, *programs, **options):
        """The app sees what it sees without us, and the compiler ran."""
        return self.check(*programs, compiles=True, **options)

    def hits(self, *programs, **options):
        """The app sees what it sees without us, and the compiler never ran."""
        return self.check(*programs, compiles=False, **options)
