"""NVRTC hits in a loop: how they scale over threads, and whether memory stays flat."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks._cuda import NVRTC
from benchmarks._harness import GPUCACHE, Bench, Row, Target

HITS = 10_000


def measure(bench: Bench) -> Iterator[Row]:
    program = bench.compile_c(Path(__file__).with_name("hit_loop.c"), "-ldl", "-pthread")
    environ = bench.environ(GPUCACHE_DIR=bench.folder())
    cores = min(16, len(os.sched_getaffinity(0)))

    def loop(threads: int, count: int = HITS) -> list[float]:
        words = [str(word) for word in (program, NVRTC[13], threads, count)]
        return [float(word) for word in bench.output([*GPUCACHE, "run", *words], environ).split()]

    loop(cores, 1)
    alone = [loop(1) for _ in range(bench.rounds)]
    one = statistics.median(rate for rate, _, _ in alone)
    many = statistics.median(loop(cores)[0] for _ in range(bench.rounds))
    # The target is 10 times on 16 cores.
    scaling = Target(f"{cores} threads over one", many / one, cores * 10 / 16, at_least=True)
    yield Row("a hit, by the wall clock", {"one thread": 1 / one, "all": 1 / many}, [scaling])
    growth = max(late - early for _, early, late in alone)
    yield Row(f"{HITS:,} compiles", {}, [Target("memory growth", growth, 64, unit=" kB")])
