"""Under `relocate`, real apps compile nothing from another venv, checkout or home."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.box import EXAMPLES

ATTENTION = """import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
x = torch.ones(2, 4, 128, 64, device="cuda", dtype=torch.bfloat16)
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    print("OK", torch.nn.functional.scaled_dot_product_attention(x, x, x).float().mean().item())
"""


def second_run_compiles_nothing(box, run, apis):
    first = run("one").stdout
    cold, why_first = box.stats("--last")["by_api"], box.gpucache("explain").stdout
    assert run("another").stdout == first and "OK" in first
    warm, why = box.stats("--last")["by_api"], box.gpucache("explain").stdout
    for api in apis:
        assert cold[api]["misses"], why_first
        assert warm[api]["hits"] and not warm[api]["misses"] and not warm[api]["bypassed"], why


def test_cupy_from_a_venv_at_another_path(box, fresh):
    installed = Path(find_spec("cupy").origin).parent

    def run(name):
        # CuPy's Python and headers are copies. Its libraries stay where they find each other.
        def copy(source, target):
            (os.symlink if ".so" in Path(source).name else shutil.copyfile)(source, target)

        site = box.root / name / "site-packages"
        shutil.copytree(installed, site / "cupy", copy_function=copy)
        for other in installed.parent.iterdir():
            if other != installed:
                (site / other.name).symlink_to(other)
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        app = sys.executable, EXAMPLES / "cuda/cupy_app.py"
        return box.run("--relocate", *app, env={**fresh(), "PYTHONPATH": path}, cwd=site.parent)

    second_run_compiles_nothing(box, run, ["nvrtc"])
    assert any(bytes(box.root / "one/site-packages") in x.read_bytes() for x in box.files("result"))


def test_the_simulator_from_another_checkout(box, fresh):
    app = box.root / "app"
    libraries = "-lcuda", "-lnvrtc", "-lnvJitLink"
    box.call("nvcc", EXAMPLES / "simulator/simulator.c", *libraries, "-o", app)

    def run(name):
        units = shutil.copytree(EXAMPLES / "simulator/units", box.work / name / "units")
        return box.run("--relocate", app, units, env=fresh(), cwd=units.parent)

    second_run_compiles_nothing(box, run, ["nvrtc", "nvjitlink"])


def test_a_pytorch_extension_from_another_home(box, fresh):
    shared = {
        "CUDA_HOME": os.environ.get("CUDA_HOME", "/usr/local/cuda"),
        "TORCH_EXTENSIONS_DIR": None,
    }

    def run(_):
        app = sys.executable, EXAMPLES / "cuda/torch_extension.py"
        return box.run("--relocate", *app, env=fresh() | shared)

    second_run_compiles_nothing(box, run, ["nvcc", "host-cc"])


@pytest.mark.parametrize("flags", [[], ["--relocate"]], ids=["default", "relocate"])
def test_cudnns_attention_from_another_directory(box, fresh, flags):
    def run(_):
        env = fresh()
        return box.run(*flags, sys.executable, "-c", ATTENTION, env=env, cwd=env["HOME"])

    assert run("one").stdout == run("another").stdout
    stats, findings = box.stats("--last"), box.json("explain")["findings"]
    print(stats["by_api"], findings)
    # Without `relocate` they may miss, and the user is then told why.
    missed = [x["cause"] for x in findings if (x["api"], x["outcome"]) == ("cuda-jit", "miss")]
    assert stats["hits"] and not (flags and missed)
    assert all("another working directory" in cause for cause in missed)
