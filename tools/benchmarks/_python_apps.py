"""Times a whole program of examples/frameworks in each state of the caches."""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks._cuda import has_gpu
from benchmarks._harness import GPUCACHE, REPO, Bench, Command, Row, Target

_TOGETHER = 8


def _host(bench: Bench, **variables: str | Path) -> dict[str, str]:
    """Returns the environment of a machine that has never run the program."""
    return bench.environ(TMPDIR=bench.folder(), XLA_PYTHON_CLIENT_PREALLOCATE="false", **variables)


def measure(bench: Bench, script: str, *words: str, warm_limit: float = 1.05) -> Iterator[Row]:
    # The frameworks that tools/setup installs are builds for the CPU.
    python = sys.executable if has_gpu() else Path(sys.prefix, "frameworks/bin/python")
    program: Command = [python, REPO / "examples/frameworks" / script, *words]

    def timed(launcher: Command, environ: dict[str, str]) -> float:
        return bench.wall_time(["env", "-C", bench.folder(), *launcher, *program], environ)

    def cached(store: Path) -> float:
        return timed([*GPUCACHE, "run"], _host(bench, GPUCACHE_DIR=store))

    def misses(store: Path) -> int:
        stats = bench.output([*GPUCACHE, "stats", "--json"], bench.environ(GPUCACHE_DIR=store))
        return int(json.loads(stats)["misses"])

    store, shared = bench.folder(), bench.folder()
    own = _host(
        bench,
        TRITON_CACHE_AUTOTUNING="1",
        JAX_COMPILATION_CACHE_DIR=bench.folder(),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
    # A compile's time drifts by more than the target, so the first runs share the machine.
    with ThreadPoolExecutor() as pool:
        first = [pool.submit(timed, [], environ) for environ in (own, _host(bench))]
        first.append(pool.submit(cached, store))
    _, beside, filling = (run.result() for run in first)
    seconds = {"cold": timed([], _host(bench))}
    alone = misses(store)
    seconds |= bench.medians(
        {"own warm": lambda: timed([], own), "new host": lambda: cached(store)}
    )
    start = time.perf_counter()
    with ThreadPoolExecutor(_TOGETHER) as pool:
        list(pool.map(cached, [shared] * _TOGETHER))
    seconds[f"{_TOGETHER} cold"] = time.perf_counter() - start
    targets = [
        Target("new host over own warm", seconds["new host"] / seconds["own warm"], warm_limit),
        Target("filling over cold", filling / beside, 1.03),
        Target(f"compiles of {_TOGETHER} over those of one", misses(shared) / alone, 1.5),
    ]
    yield Row(" ".join([script, *words]), dict(seconds), targets)
