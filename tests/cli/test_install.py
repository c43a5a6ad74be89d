"""Each way of installing gives a gpucache that works away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support.box import REPO
from support.nvrtc import program

# Optimising zstd is most of a build's time, and changes nothing that is tested here.
BUILD_ENV = {**os.environ, "CFLAGS": "-O0"}


def call(*command, **options):
    return subprocess.run(command, check=True, env=BUILD_ENV, stdout=subprocess.PIPE, **options)


def copy_checkout(target):
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPO)
    for name in filter(None, listed.stdout.decode().split("\0")):
        if (REPO / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, target / name)


def from_git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        call("git", *words, cwd=source)
    return f"git+file://{source}"


def from_sdist_by_way_of_a_wheel(source):
    call(sys.executable, "-m", "build", source)
    [wheel] = (source / "dist").glob("*-cp311-abi3-*.whl")
    return wheel


@pytest.mark.parametrize("way", [str, from_git_url, from_sdist_by_way_of_a_wheel])
def test_install(nvrtc, box, way):
    source, venv = box.root / "a source", box.root / "venv"
    copy_checkout(source)
    requirement = str(way(source))
    if requirement.startswith("git+"):
        requirement = requirement.replace(" ", "%20")
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    call(*pip, "install", "--quiet", "--no-compile", requirement)
    shutil.rmtree(source)

    command = [venv / "bin/gpucache", "run", "--summary", *nvrtc.command(program())]
    assert "1 miss" in box.call(*command).stderr
    assert "1 hit" in box.call(*command).stderr
    assert str(venv) in box.call(venv / "bin/gpucache", "env").stdout
