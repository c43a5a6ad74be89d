"""NVRTC compares headers' paths as text, and no stand-in may make it take two files for one."""

import os

import pytest

from support.nvrtc import KERNEL, including, program
from support.warm import drop_results, warm

RELOCATE = {"GPUCACHE_RELOCATE": "1"}
HEADER = "#pragma once\n#undef VALUE\n#define VALUE %d\n"


def climbing(box, *options, name="k.cu"):
    """A job whose two headers lie further up than the directory's stand-in is deep."""
    box.write("w/config.h", HEADER % 1)
    box.write("config.h", HEADER % 2)
    (box.work / "w/x/y/z").mkdir(parents=True, exist_ok=True)
    includes = [f'#include "{"../" * levels}config.h"\n' for levels in (3, 4)]
    return program("".join([*includes, KERNEL]), ["-I.", *options], name)


@pytest.mark.parametrize("env", [{}, RELOCATE], ids=["default", "relocate"])
@pytest.mark.parametrize("name", ["k.cu", "/tmp/tmpab12cd34/k.cu"])
def test_headers_far_above_the_directory_stay_apart(each_nvrtc, box, name, env):
    job, where = climbing(box, name=name), {"cwd": box.work / "w/x/y/z", "env": env}
    each_nvrtc.misses(job, **where)
    each_nvrtc.hits(job, **where)
    assert box.counts() == (1, 1, 0, 0)
    box.write("config.h", HEADER % 3)
    each_nvrtc.misses(job, **where)


def test_a_compile_that_would_fail_for_the_skipped_header_succeeds(each_nvrtc, box):
    job = climbing(box)
    box.write("w/config.h", "#pragma once\n")
    assert not each_nvrtc.misses(job, cwd=box.work / "w/x/y/z")["code"]


def test_a_header_that_is_a_pipe_is_opened_once(nvrtc, box):
    (box.work / "w").mkdir()
    os.mkfifo(box.work / "pipe.h")
    box.start("sh", "-c", "echo '#define VALUE 1' > pipe.h")
    report = nvrtc.cached(including("../pipe.h"), cwd=box.work / "w")
    assert report["seen"][0]["code"] and box.counts() == (0, 0, 1, 0)


def test_a_precompiled_header_does_not_keep_the_mistake(nvrtc, box):
    job, cwd = climbing(box, "--pch"), box.work / "w/x/y/z"
    jobs = job, job | {"name": "j.cu"}
    expected = [seen["PTX"] for seen in nvrtc.bare(*jobs, cwd=cwd)]
    for _ in range(2):
        assert [seen["PTX"] for seen in nvrtc.cached(*jobs, cwd=cwd)["seen"]] == expected


@pytest.mark.parametrize("env", [{}, RELOCATE], ids=["default", "relocate"])
def test_warm_rebuilds_such_an_entry(nvrtc, box, env):
    job, where = climbing(box), {"cwd": box.work / "w/x/y/z", "env": env}
    nvrtc.misses(job, **where)
    drop_results(box)
    assert warm(box) == (1, 0, [])
    nvrtc.hits(job, **where)


def test_namesakes_above_two_include_folders_stay_apart(each_nvrtc, box):
    for name in "ab":
        box.write(f"{name}/inc/{name}.h", '#include "../config.h"\n')
        box.write(f"{name}/config.h", f"#pragma once\n#define HAS_{name}\n")
    source = "#include <a.h>\n#include <b.h>\n#ifdef HAS_b\n" + KERNEL + "#endif\n"
    job = program(source, ["-DVALUE=1", *(f"-I{box.work}/{name}/inc" for name in "ab")])
    each_nvrtc.misses(job, env=RELOCATE)


@pytest.mark.parametrize(
    "first", ['"../src/config.h"', "<library.h>", '"./../src//config.h"', "<../src/config.h>"]
)
def test_a_header_is_not_taken_for_one_in_a_folder_named_like_a_stand_in(each_nvrtc, box, first):
    for folder, value in (("src", 1), ("kernels", 2)):
        box.write(f"{folder}/config.h", f"#pragma once\n#undef VALUE\n#define VALUE {value}\n")
    box.write("inc/library.h", '#include "../src/config.h"\n')
    job = program(f'#include {first}\n#include "config.h"\n{KERNEL}', [f"-I{box.work}/inc"])
    each_nvrtc.misses(job | {"name": f"{box.work}/kernels/k.cu"}, env=RELOCATE)


def test_namesakes_that_nvrtc_tells_apart_are_relocated(nvrtc, box):
    def job(name):
        box.write(f"{name}/config.h", "#pragma once\n")
        box.write(f"{name}/inc/config.h", "#pragma once\n#define VALUE 1\n")
        source = '#include "../config.h"\n#include <config.h>\n' + KERNEL
        (box.work / name / "src").mkdir()
        return program(source, [f"-I{box.work}/{name}/inc"]) | {"name": f"{box.work}/{name}/src/k"}

    nvrtc.misses(job("one"), env=RELOCATE)
    nvrtc.hits(job("two"), env=RELOCATE)
