"""NVRTC to cubin, from create to the last getter. Every sample is a fresh process."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks._cuda import KERNELS, NVRTC, cub_options, has_gpu
from benchmarks._harness import GPUCACHE, Bench, Command, Row, Target, miss_target

SPEED_UPS = {"small": (20, 20), "cub_sort": (300, 200), "heavy": (1000, 1000)}  # on 13, on 12


def measure(bench: Bench) -> Iterator[Row]:
    timer = bench.compile_c(Path(__file__).with_name("nvrtc_timer.c"), "-ldl")
    for column, (version, library) in enumerate(NVRTC.items()):
        for kernel, speed_ups in SPEED_UPS.items() if library.exists() else ():
            options = ["-arch=sm_90", *(cub_options(version) if kernel == "cub_sort" else ())]
            files = [KERNELS / f"{kernel}.cu", bench.folder() / "cubin"]
            slow_rounds = bench.rounds * 4 if kernel == "small" else bench.rounds
            if kernel == "heavy":
                slow_rounds = (bench.rounds + 1) // 2
            seconds = _columns(bench, timer, library, [*files, *options], slow_rounds)
            bare, miss, hit = (seconds[name] or 0 for name in ("bare", "miss", "hit"))
            faster = Target("hit faster than bare", bare / hit, speed_ups[column], at_least=True)
            yield Row(f"{kernel}.cu, NVRTC {version}", seconds, [faster, miss_target(miss, bare)])


def _columns(
    bench: Bench, timer: Path, library: Path, rest: Command, slow_rounds: int
) -> dict[str, float | None]:
    command = [timer, library, *rest]
    cached = [*GPUCACHE, "run", *command]
    vendor_home, store = bench.folder(), bench.folder()

    def timed(words: Command, **variables: Path) -> float:
        return float(bench.output(words, bench.environ(**variables)))

    def miss() -> float:
        nonlocal store
        store = bench.folder()
        return timed(cached, GPUCACHE_DIR=store)

    def bare() -> float:
        nonlocal vendor_home
        vendor_home = bench.folder()
        return timed(command, HOME=vendor_home)

    slow = {"bare": bare, "miss": miss}
    # NVRTC's own cache goes through the driver, so there is none without a GPU.
    if has_gpu():
        slow["vendor warm"] = lambda: timed(command, HOME=vendor_home)
    fast = {
        "hit": lambda: timed(cached, GPUCACHE_DIR=store),
        "floor": lambda: timed([timer, "-", *rest]),
    }
    found = bench.side_by_side(slow, slow_rounds) | bench.side_by_side(fast, 3 * bench.rounds)
    return {name: found.get(name) for name in ("bare", "vendor warm", "miss", "hit", "floor")}
