"""Under `relocate`, another checkout of a project hits."""

import os
import re
import shutil

import pytest

from support.box import finish
from support.nvcc import FUNCTION, KERNEL, LIGHT, NVCC, UNUSED, WITH_CUDA

RELOCATE = {"GPUCACHE_RELOCATE": "1"}


def checkout(box, name):
    root = box.work / name
    box.write(f"{name}/inc/value.h", "#warning old\n#define VALUE 1\n")
    box.write(f"{name}/src/beside.h", "#include <value.h>\n")
    box.write(f"{name}/src/f.cpp", '#include "beside.h"\n' + FUNCTION)
    os.utime(
        box.write(f"{name}/src/k.cu", '#include "beside.h"\n' + KERNEL + UNUSED), (0, len(name))
    )
    (root / "build").mkdir()
    return root


def words(seen, name):
    return seen.files[name][0].replace(b"\\\n", b"").split()


@pytest.mark.parametrize("style", ["absolute", "relative"])
@pytest.mark.parametrize("compiler", ["nvcc", "g++", "clang++"])
def test_another_checkout_hits_with_its_own_messages_and_depfile(box, compiles, compiler, style):
    def run(root, hits):
        top = root if style == "absolute" else ".."
        if compiler == "nvcc":
            command = [NVCC[12], *LIGHT, "-G", "-cubin", f"{top}/src/k.cu"]
        else:
            command = [compiler, WITH_CUDA, "-g", "-c", f"{top}/src/f.cpp"]
        command += [
            f"-I{top}/early",
            f"-I{top}/inc",
            "-MD",
            "-MF",
            "out.d",
            "-o",
            f"{top}/build/out",
        ]
        where = {"cwd": root / "build", "folder": root / "build"}
        seen = compiles.observe(command, env=RELOCATE, **where)[0]
        assert box.counts("--last") == (hits, 1 - hits, 0, 0), compiles.why()
        bare = compiles.bare(*command, **where)
        assert seen.stderr == bare.stderr and words(seen, "out.d") == words(bare, "out.d")
        return seen.files["out"]

    first, second = run(checkout(box, "one"), hits=0), checkout(box, "second")
    assert run(second, hits=1) == first and bytes(box.work) not in first[0]
    if compiler == "g++":
        box.write("second/inc/value.h", "#define VALUE 2\n")
        assert run(second, hits=0) != first
        box.write("second/early/value.h", "#define VALUE 3\n")
        run(second, hits=0)


@pytest.mark.parametrize(
    ("text", "hits"),
    [('-I{0}/early -isystem "{0}/inc"\n', 1), ('-I"{0}/inc" -I"/a -I/b"', 0), ("-I{0}/inc -w", 0)],
)
def test_include_folders_in_an_options_file_as_cmake_writes(box, compiles, text, hits):
    for name in ("one", "second"):
        root = checkout(box, name)
        (root / "build/includes.rsp").write_text(text.format(root))
        command = [NVCC[13], *LIGHT, "--options-file", "includes.rsp", "-MD", "-ptx", "../src/k.cu"]
        where = {"cwd": root / "build", "folder": root / "build"}
        assert compiles.observe(command, env=RELOCATE, **where)[0] == compiles.bare(
            *command, **where
        )
    assert box.counts() == (hits, 2 - hits, 0, 0), compiles.why()


def test_include_folders_that_were_one_and_now_are_two(box, compiles):
    box.write("other/value.h", "#define VALUE 2\n")
    (box.work / "empty").mkdir()
    (box.work / "link").symlink_to("empty")
    command = [
        "g++",
        WITH_CUDA,
        f"-I{box.work}/empty",
        f"-I{box.work}/link",
        "-Iinc",
        "-c",
        "f.cpp",
    ]
    first = compiles.misses(*command, env=RELOCATE)
    (box.work / "link").unlink()
    (box.work / "link").symlink_to("other")
    assert compiles.misses(*command, env=RELOCATE) == compiles.bare(*command) != first


def test_a_build_that_needs_its_real_paths_still_works(box, compiles):
    source = box.write("real.cpp", "static_assert(__FILE__[1] != 'p' || __FILE__[5] != '/');\n")
    command = ["g++", WITH_CUDA, "-c", source]
    seen = compiles.bypasses("compile-failed", *command, env=RELOCATE)
    assert seen.code == 0 and seen == compiles.bare(*command)


@pytest.mark.parametrize("in_file", [False, True])
def test_profiles_are_written_and_found_at_their_real_paths(box, compiles, in_file):
    box.write("main.c", "int main(int count) { return count > 5; }")

    def command(option):
        option = f"{option}={box.work}/profiles"
        return "gcc", WITH_CUDA, f"@{box.write('options', option)}" if in_file else option, "-c"

    box.run("--relocate", *command("-fprofile-generate"), "main.c")
    box.call("gcc", "-fprofile-generate", "main.o", "-o", "main")
    box.call("./main")
    assert box.run("--relocate", *command("-fprofile-use"), "main.c").stderr == ""


@pytest.mark.parametrize("victim", ["$PPID", "0"])
def test_a_killed_compile_leaves_no_stand_in_for_make_to_stop_at(box, compiles, gxx, victim):
    box.write("bin/as", f"#!/bin/sh\nkill -TERM {victim}\n").chmod(0o755)
    command = [*gxx, "-Bbin", f"-I{box.work}/early", "-MMD"]
    box.write("early/other.h", ""), box.write("f.cpp", "#include <other.h>\n")
    bare = compiles.bare(*command, start_new_session=True)
    process = box.start_cached(*command, env=RELOCATE, start_new_session=True)
    assert finish(process, code=None).returncode == bare.code != 0
    assert (box.work / "f.d").read_bytes().replace(b"\\\n", b"").split() == words(bare, "f.d")


def test_units_with_one_name_link_together(box):
    def compile_in(folder, text):
        box.write(f"{folder}/u.cu", "namespace { __global__ void k() {} }\n" + text)
        command = NVCC[13], "-arch=sm_80", "-w", "-dc", "u.cu"
        box.run("--relocate", *command, cwd=box.work / folder)
        return f"{folder}/u.o"

    # Only the hash of its path and the process id name such a unit, and c is a copy of b.
    objects = [compile_in("a", "// other"), compile_in("b", ""), compile_in("c", "")]
    box.call("ld", "-r", *objects, "-o", "all.o")
    box.call(NVCC[13], "-arch=sm_80", "-dlink", "--cudadevrt=none", *objects, "-o", "device.o")
    hashes = re.findall(r"__fatbinwrap_([0-9a-f]+)_", box.call("nm", *objects[:2]).stdout)
    assert len(set(hashes)) == 2
    for folder in ("one", "two"):
        compile_in(folder, "int f() { return 1; }")
    assert box.counts() == (1, 4, 0, 0)


def test_two_worktrees_of_a_cmake_project(box):
    lines = [
        "cmake_minimum_required(VERSION 3.20)",
        "set(CMAKE_CXX_COMPILER_FORCED TRUE)",
        "project(p CXX)",
        "add_library(f src/f.cpp)",
        f"target_include_directories(f SYSTEM PRIVATE inc {WITH_CUDA[2:]})",
    ]
    for root in (checkout(box, "one"), checkout(box, "second")):
        (root / "CMakeLists.txt").write_text("\n".join(lines))
        box.call("cmake", "-GNinja", "-DCMAKE_BUILD_TYPE=Debug", "-B", "build", cwd=root)
        box.run("--relocate", "ninja", "-C", "build", cwd=root)
    assert box.counts() == (1, 1, 0, 0)
    shutil.rmtree(box.work / "one")
    assert "no work" in box.call("ninja", "-C", root / "build").stdout
    box.write("second/inc/value.h", "#define VALUE 2\n")
    assert "f.cpp" in box.call("ninja", "-n", "-C", root / "build").stdout


def test_explain_names_the_paths_as_the_cause(box, compiles):
    for root in (checkout(box, "one"), checkout(box, "two")):
        compiles.misses(
            "g++", WITH_CUDA, "-isystem", root / "inc", "-c", root / "src/f.cpp", cwd=root
        )
    assert "1 miss differed only in paths" in compiles.why()


@pytest.mark.parametrize("variable", ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"])
def test_a_depfile_that_gcc_appends_to_gets_no_stand_in(box, compiles, variable):
    command = "g++", WITH_CUDA, "-c", box.work / "f.cpp", f"-I{box.work}/inc"
    env = RELOCATE | {variable: "f.d"}
    assert compiles.observe(command, env=env)[0] == compiles.bare(*command, env=env)
