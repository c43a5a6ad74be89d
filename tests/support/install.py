"""Installs gpucache as a user would, and uses what was installed."""

import subprocess
import sys

from support.nvrtc import program


def install(box, *words, python=sys.executable, env=None):
    """Runs `pip install WORDS` for a new virtual environment, and returns its folder."""
    venv = box.root / "venv"
    subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *words], check=True, env=env)
    return venv


def check_installed(venv, nvrtc):
    box, gpucache = nvrtc.box, venv / "bin/gpucache"
    command = [gpucache, "run", "--summary", *nvrtc.command(program())]
    assert "1 miss" in box.call(*command).stderr
    assert "1 hit" in box.call(*command).stderr
    assert str(venv) in box.call(gpucache, "env").stdout
    assert "nvrtc" in box.call(gpucache, "inspect").stdout
    box.call(gpucache, "report", "-o", "report.html")
    [package] = {path.resolve() for path in venv.glob("lib/*/site-packages/gpucache")}
    assert (package / "libgpucache-vulkan.so").exists()
    assert (package / "share/vulkan/implicit_layer.d/gpucache.json").exists()
    [licences] = package.parent.glob("gpucache-*.dist-info/licenses")
    assert "Apache License" in (licences / "LICENSE").read_text()
    assert all(name in (licences / "NOTICE").read_text() for name in ("Zstandard", "xxHash"))
