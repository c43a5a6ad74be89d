"""Unusual hosts, for the CUDA APIs beside NVRTC. tests/hook has NVRTC's."""

import fcntl
import json
import shutil
import subprocess
import sys

import pytest

from support import nvidia
from support.apps import APPS
from support.box import CLIENTS, wait_until
from support.waiting import PATIENT

COMPILERS = ["nvjitlink", "nvvm"]


@pytest.mark.parametrize("api", COMPILERS)
def test_k6_the_same_library_at_another_path_hits(api, box, cc):
    app, env = APPS[api](box, cc), box.cache_env()
    seen, _ = app.run(0, env=env)
    app.client.library = shutil.copy(app.client.library, box.work)
    assert app.run(0, env=env) == (seen, False)


# Runs a client once for each library, all in this one process.
BOTH = """
import runpy, sys
client, jobs, *libraries = sys.argv[1:]
for library in libraries:
    sys.argv[1:] = library, jobs
    sys.modules.pop("common", None)
    runpy.run_path(client)
"""


@pytest.mark.parametrize("api", COMPILERS)
def test_h3_releases_12_and_13_in_one_process(api, box, cc):
    app, env = APPS[api](box, cc), box.cache_env()
    client = app.client
    command = [sys.executable, "-ISBc", BOTH, CLIENTS / client.script, json.dumps([app.job(0)])]
    command += client.libraries.values()

    def run(env):
        env = env | {"LD_PRELOAD": f"{env.get('LD_PRELOAD', '')}:{client.meter}"}
        return [app.parse(line) for line in box.call(*command, env=env).stdout.splitlines()]

    bare = run({})
    assert bare[0] != bare[1] and run(env) == bare
    assert run(env) == [(seen, False) for seen, _ in bare]


@pytest.mark.parametrize("api", COMPILERS)
def test_h4_an_asan_host(api, box, cc):
    app = APPS[api](box, cc)
    flags = [f"-I{nvidia.ROOT}/cu13/include", *nvidia.link_flags(app.client.library)]
    host = cc(f"{api}_linked.c", *flags, "-fsanitize=address")
    job = app.job(0)
    argument = job["modules"][0] if api == "nvvm" else job["inputs"][0][1]
    # The compilers leak. On a hit only we allocate, so that run has the leak check.
    lenient = {"ASAN_OPTIONS": "detect_leaks=0"}
    bare = box.call(host, argument, env=lenient).stdout
    assert [box.run(host, argument, env=env).stdout for env in (lenient, {})] == [bare, bare]
    assert box.counts() == (1, 1, 0, 0)


FORK = """import os, threading, time
def fork():
    while not os.path.exists("gate.reached"):
        time.sleep(0.01)
    if not os.fork():
        open("forked", "w")
        os.read(0, 1)  # until the test ends
        os._exit(0)
threading.Thread(target=fork).start()"""


@pytest.mark.parametrize("api", [*COMPILERS, "cuda-jit", "opencl"])
def test_f4_a_child_forked_by_the_holder_holds_no_lock(api, box, cc, fault_library):
    app, env = APPS[api](box, cc), box.cache_env({"LD_PRELOAD": fault_library, **PATIENT})
    app.run(0, env=env)
    jobs = [{**app.job(0), "after": FORK}, app.job(1)]
    pause = {"FAULT_CALLS": ",renameat,", "FAULT_ACTION": f"gate={box.work}/gate"}
    holder = box.start(*app.client.command(*jobs), env=env | pause, stdin=subprocess.PIPE)
    wait_until((box.work / "forked").exists)
    [lock] = box.store.glob("store-v1/tmp/*.lock")
    holder.kill()
    holder.wait()
    with open(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert app.run(1, env=env) == (app.bare(1), True)
