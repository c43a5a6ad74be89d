"""A hit gives the caller all that the real run gives."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import time
from contextlib import suppress

import pytest

from support.box import finish
from support.nvcc import KERNEL, LIGHT, NVCC, UNUSED, WITH_CUDA


@pytest.mark.parametrize("release", NVCC)
@pytest.mark.parametrize(
    "options",
    [
        "--cubin --resource-usage -Xptxas -O1",
        "-ptx -MMD -odir out",
        "-fatbin -gencode arch=compute_90,code=sm_90 --threads 2 -o=out/all.bin",
    ],
)
def test_device_code(box, compiles, release, options):
    box.write("k.cu", "#include <value.h>\n" + KERNEL + UNUSED)
    (box.work / "out").mkdir()
    command = [NVCC[release], *LIGHT, "-I", "inc", *options.split(), "k.cu"]
    if "--resource-usage" in options:  # which may print a running time
        assert compiles.misses(*command) == compiles.hits(*command)
    else:
        assert "unused" in compiles.misses_then_hits(*command).stderr


@pytest.mark.quick
@pytest.mark.parametrize(
    ("release", "options"),
    [(12, "-dc -MD"), (13, "-c --generate-dependencies-with-compile --dependency-output k.d")],
)
def test_an_object_and_its_depfile(box, compiles, release, options):
    command = [NVCC[release], "-Iinc", *options.split(), "-Xcompiler", "-fPIC", "k.cu"]
    assert compiles.misses_then_hits(*command).files.keys() == {"k.o", "k.d"}
    if release == 13:
        box.gpucache("run", "--check", *command)
        assert box.stats("--last")["reasons"]["hits"] == {"checked": 1}


def test_nvcc_is_caught_however_it_was_found(box, compiles, nvcc):
    box.write("bin/wrapper", f'#!/bin/sh\nexec {NVCC[13]} "$@"\n').chmod(0o755)
    compiles.misses(*nvcc, "-ptx", "k.cu")
    compiles.hits("bin/wrapper", *nvcc[1:], "-ptx", "k.cu")
    on_path = {"PATH": f"{NVCC[13].parent}:{box.env['PATH']}"}
    compiles.misses_then_hits("nvcc", *nvcc[1:], "-ptx", "k.cu", env=on_path)


def test_gcc_with_a_warning_and_a_depfile(box, compiles, gxx):
    box.write("inc/value.h", "#warning old\n#define VALUE 1\n")
    seen = compiles.misses_then_hits(*gxx, "-g", "-MMD", "-MF", "f.o.d", "-of.o", umask=0o027)
    assert "#warning old" in seen.stderr and seen.files.keys() == {"f.o", "f.o.d"}


def test_clangs_precompiled_header_is_cached_only_without_its_inputs_mtimes(compiles, gxx):
    command = ["clang++", *gxx[1:-1], "-Xclang", "-emit-pch", "-x", "c++-header", "f.cpp"]
    compiles.bypasses("unsupported-command", *command, "-o", "f.pch")
    command += ["-Xclang", "-fno-pch-timestamp", "-o", "f.pch"]
    assert compiles.observe(command)[0] == compiles.hits(*command) == compiles.bare(*command)


def test_clang(box, compiles, gxx):
    command = ["clang++", *gxx[1:], "-MD"]
    bare = compiles.bare(*command)
    assert [compiles.observe(command)[0] for _ in range(2)] == [bare, bare]
    assert box.counts() == (1, 1, 0, 0)
    box.write("inc/value.h", "#define VALUE 2\n")
    assert compiles.observe(command)[0] == compiles.bare(*command) != bare


def test_outputs_are_new_and_reach_a_descriptor_that_was_open(box, compiles, nvcc):
    command = [*nvcc, "-cubin", "k.cu"]
    expected = compiles.misses(*command).files["k.cubin"][0]
    output = box.write("k.cubin", "an earlier and longer kernel" * 1000)
    os.utime(output, (1, 1))
    with open(output, "rb") as held:
        compiles.hits(*command)
        assert held.read() == expected
    assert output.stat().st_mtime > time.time() - 100


def test_an_earlier_object_is_replaced_and_its_other_links_are_kept(box, compiles, gxx):
    expected = compiles.misses(*gxx).files["f.o"][0]
    os.link(box.write("f.o", "earlier"), box.work / "copy")
    compiles.hits(*gxx)
    assert (box.work / "f.o").read_bytes() == expected
    assert (box.work / "copy").read_text() == "earlier"


def test_messages_reach_the_same_streams(box, compiles, gxx):
    box.write("f.cpp", '#warning first\nasm(".print \\"second\\"\\n.warning \\"third\\"");')
    for options in ({"stderr": subprocess.STDOUT}, {}):
        command = [*gxx, "-fdiagnostics-plain-output", "-pipe"]
        bare = compiles.bare(*command, **options)
        assert "second" in bare.stdout
        assert [compiles.observe(command, **options)[0] for _ in range(2)] == [bare, bare]
    assert box.counts() == (2, 2, 0, 0)


def on_terminal(start, *command):
    master, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process = start(*command, stdout=terminal, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(master, 4096):
            shown += chunk
    os.close(master)
    finish(process)
    return shown


@pytest.mark.parametrize("compiler", ["nvcc", "gxx"])
def test_colours_stay_on_a_terminal_and_off_a_pipe(box, compiles, request, compiler):
    box.write("inc/value.h", "#warning old\n#define VALUE 1\n")
    command = request.getfixturevalue(compiler) + ["-ptx", "k.cu"] * (compiler == "nvcc")
    assert "\x1b[" not in compiles.misses(*command).stderr
    bare = on_terminal(box.start, *command)
    assert b"\x1b[" in bare
    assert [on_terminal(box.start_cached, *command) for _ in range(2)] == [bare, bare]
    assert box.counts() == (1, 2, 0, 0)


def test_a_silent_compile_hits_on_any_terminal_and_in_any_language(box, compiles, gxx):
    compiles.misses(*gxx, env={"LANG": "de_DE.UTF-8"})
    assert on_terminal(box.start_cached, *gxx) == b"" and box.counts() == (1, 1, 0, 0)


@pytest.mark.parametrize(
    "command",
    [
        ["g++", "-Iinc", "-c", "f.cpp"],
        ["g++", WITH_CUDA, "-Iinc", "-shared", "f.cpp"],
        ["g++", WITH_CUDA, "-Iinc", "-c", "-E", "f.cpp"],
        [NVCC[13], "--version"],
        [NVCC[13], *LIGHT, "-Iinc", "-E", "k.cu"],
        [NVCC[13], "-Iinc", "-c", "--dryrun", "k.cu"],
    ],
)
def test_other_work_is_left_alone(box, compiles, command):
    assert compiles.observe(command)[0].code == 0 and box.counts() == (0, 0, 0, 0)


def test_disable_apis(box, compiles, gxx):
    # nvcc runs gcc with CUDA's headers, which must not count as a compile of its own.
    box.run(NVCC[13], "-Iinc", "-c", "f.cpp", env={"GPUCACHE_DISABLE_APIS": "nvcc"})
    box.run(*gxx, env={"GPUCACHE_DISABLE_APIS": "host-cc"})
    assert box.counts() == (0, 0, 0, 0)
    box.run(*gxx, env={"GPUCACHE_DISABLE_APIS": "nvcc"})
    assert box.counts() == (0, 1, 0, 0)
