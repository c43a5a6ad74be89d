"""Whatever an app calls, and whatever changes between its runs, it sees the same as without us."""

import json
import os
import tempfile
from contextlib import suppress

import pytest
from hypothesis import given

from differential import histories
from support.box import Box
from support.driver import Driver
from support.examples import examples
from support.nvjitlink import NvJitLink
from support.nvrtc import Nvrtc
from support.nvvm import Nvvm

# The client, its histories, and how many of them.
APIS = {
    "nvrtc12": (lambda box, cc: Nvrtc(box, 12), histories.NVRTC, 4),
    "nvrtc13": (lambda box, cc: Nvrtc(box, 13), histories.NVRTC, 6),
    "nvjitlink12": (lambda box, cc: NvJitLink(box, 12), histories.NVJITLINK, 2),
    "nvjitlink13": (lambda box, cc: NvJitLink(box, 13), histories.NVJITLINK, 3),
    "nvvm": (lambda box, cc: Nvvm(box), histories.NVVM, 3),
    "cuda-jit": (Driver, histories.DRIVER, 3),
}


def edit(folder, action, name, argument):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if action == "write":
            # The time stays, so that only the content can give the edit away.
            path.write_text(argument)
            os.utime(path, (10**9, 10**9))
        elif action == "touch":
            os.utime(path, (2 * 10**9, 2 * 10**9))
        elif action == "remove":
            path.unlink()
        # To its namesake in another folder, so that no header comes to include itself.
        elif not os.path.lexists(path):
            original = folder / argument / name.split("/", 1)[1]
            (os.link if action == "link" else os.symlink)(original.resolve(strict=True), path)


@pytest.mark.parametrize("api", APIS)
def test_the_app_sees_the_same_with_and_without_us(api, box, cc):
    make_client, strategy, count = APIS[api]
    client, cache_env, compiled = make_client(box, cc), box.cache_env(), set()

    @examples(count)
    @given(strategy)
    def replay(history):
        with tempfile.TemporaryDirectory(dir=box.root, prefix="history-") as root:
            project = Box(root)
            (project.work / "other").mkdir()
            jobs = json.loads(json.dumps(history["jobs"]).replace("{root}", str(project.work)))
            for name, text in history["files"].items():
                edit(project.work, "write", name, text)
            for run in history["runs"]:
                for change in run["edits"]:
                    edit(project.work, *change)
                cwd, env = project.work / run["cwd"], run["env"] | {"HOME": project.home}
                bare = client.bare(*jobs, cwd=cwd, env=env)
                env = cache_env | env | {"GPUCACHE_DIR": project.store}
                report = client.report(box.start(*client.command(*jobs), cwd=cwd, env=env))
                assert report["seen"] == bare
                compiled.add(report["compiled"])

    replay()
    assert compiled == {True, False}
