"""These tests need an NVIDIA GPU, and are the only ones that skip."""

import subprocess
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def gpu():
    probe = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
        pytest.skip("no NVIDIA GPU")


@pytest.fixture
def fresh(box):
    """fresh() gives the variables of a machine that has never run the app, but for our store."""
    count = iter(range(1000))

    def variables():
        root = box.root / f"machine{next(count)}"
        for name in ("home/.cache", "tmp"):
            (root / name).mkdir(parents=True)
        return {"HOME": root / "home", "TMPDIR": root / "tmp"}

    return variables
