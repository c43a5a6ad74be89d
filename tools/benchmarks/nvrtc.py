"""NVRTC to cubin, from create to the last getter. Every sample is a fresh process."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks._cuda import KERNELS, NVRTC, compare, cub_options, row_with_targets
from benchmarks._harness import Bench, Command, Row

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
            command: Command = [timer, library, *files, *options]
            seconds = compare(bench, command, [timer, "-", *files], slow_rounds)
            case = f"{kernel}.cu, NVRTC {version}"
            yield row_with_targets(bench, case, command, seconds, speed_ups[column])
