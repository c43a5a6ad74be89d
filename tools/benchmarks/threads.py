"""NVRTC hits in a loop: how they scale over threads, and whether memory stays flat."""

import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks._cuda import NVRTC
from benchmarks._harness import GPUCACHE, Bench, Row, Target

HITS = 10_000


def measure(bench: Bench) -> Iterator[Row]:
    program = bench.compile_c(Path(__file__).with_name("hit_loop.c"), "-ldl", "-pthread")
    cores = min(16, len(os.sched_getaffinity(0)))
    store, *own_stores = (bench.folder() for _ in range(cores + 1))

    def loop(threads: int, store: Path, count: int = HITS) -> list[float]:
        environ = bench.environ(GPUCACHE_DIR=store)
        words = [str(word) for word in (program, NVRTC[13], threads, count)]
        return [float(word) for word in bench.output([*GPUCACHE, "run", *words], environ).split()]

    def apart() -> float:
        """What the machine gives, where the loops share no memory, descriptors or store."""
        with ThreadPoolExecutor(cores) as pool:
            return sum(rate for rate, _, _ in pool.map(partial(loop, 1), own_stores))

    loop(cores, store, 1)
    for own in own_stores:
        loop(1, own, 1)
    turns = [(loop(1, store), loop(cores, store)[0], apart()) for _ in range(bench.rounds)]
    alone = [turn[0] for turn in turns]
    one = statistics.median(rate for rate, _, _ in alone)
    many = statistics.median(rate for _, rate, _ in turns)
    processes = statistics.median(rate for _, _, rate in turns)
    # The target is 10 times on 16 cores.
    scaling = Target(f"{cores} threads over one", many / one, cores * 10 / 16, at_least=True)
    seconds = {"one thread": 1 / one, "all": 1 / many, "as processes": 1 / processes}
    yield Row("1,000 hits, by the wall clock", {k: 1000 * s for k, s in seconds.items()}, [scaling])
    growth = max(late - early for _, early, late in alone)
    yield Row(f"{HITS:,} compiles", {}, [Target("memory growth", growth, 64, unit=" kB")])
