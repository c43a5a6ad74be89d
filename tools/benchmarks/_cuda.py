"""What the CUDA suites share: NVIDIA's libraries, and the columns of their tables."""

import functools
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from benchmarks._harness import GPUCACHE, REPO, Bench, Command

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia")
KERNELS = REPO / "examples/cuda"
NVRTC = {13: WHEELS / "cu13/lib/libnvrtc.so.13", 12: WHEELS / "cuda_nvrtc/lib/libnvrtc.so.12"}


def cub_options(version: int) -> list[str]:
    if version == 12:
        return [f"-I{WHEELS}/cuda_runtime/include", f"-I{WHEELS}/cuda_cccl/include"]
    include = WHEELS / "cu13/include"
    if not (include / "cccl").exists():
        include = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
    return [f"-I{include}", f"-I{include}/cccl"]


@functools.cache
def has_gpu() -> bool:
    probe = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode


def compare(
    bench: Bench,
    command: Command,
    floor: Command | None,
    slow_rounds: int,
    vendor_cache: bool = True,
) -> dict[str, float | None]:
    """Times a command that prints its own seconds, in each state of the caches.

    "first use" is an empty store while the vendor's cache is warm."""
    cached = [*GPUCACHE, "run", *command]
    vendor_home, store = bench.folder(), bench.folder()

    def timed(words: Command, **variables: Path) -> float:
        return float(bench.output(words, bench.environ(**variables)))

    def bare() -> float:
        nonlocal vendor_home
        vendor_home = bench.folder()
        return timed(command, HOME=vendor_home)

    def miss() -> float:
        nonlocal store
        store = bench.folder()
        return timed(cached, GPUCACHE_DIR=store)

    slow: dict[str, Callable[[], float]] = {"bare": bare, "miss": miss}
    # The vendor's cache goes through the driver, so there is none without a GPU.
    if vendor_cache and has_gpu():
        slow["vendor warm"] = lambda: timed(command, HOME=vendor_home)
        slow["first use"] = lambda: timed(cached, HOME=vendor_home, GPUCACHE_DIR=bench.folder())
    fast = {"hit": lambda: timed(cached, GPUCACHE_DIR=store)}
    if floor:
        fast["floor"] = lambda: timed(floor)
    found = bench.side_by_side(slow, slow_rounds) | bench.side_by_side(fast, 2 * bench.rounds + 1)
    order = ("bare", "vendor warm", "first use", "miss", "hit", "floor")
    return {name: found.get(name) for name in order}


def heavy_outputs(bench: Bench) -> bytes:
    """The PTX and the cubin of heavy.cu."""
    timer, data = Path(__file__).with_name("_cuda_timer.py"), b""
    for kind in ("ptx", "cubin"):
        output = bench.folder() / kind
        words = [timer, kind, NVRTC[13], KERNELS / "heavy.cu", output]
        bench.output([sys.executable, "-IS", *map(str, words)], bench.environ())
        data += output.read_bytes()
    return data
