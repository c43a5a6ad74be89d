"""Real build tools gain from the cache, and find nothing to do afterwards."""

import shutil
import sys
from pathlib import Path

from support.box import finish
from support.nvcc import CUDA_13, LIGHT, NVCC, TOOLS, WITH_CUDA

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.18)
project(sample CXX CUDA)
add_library(sample STATIC k.cu f.cpp)
target_include_directories(sample PRIVATE inc ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
"""
SETUP_PY = """import subprocess
from setuptools import Extension, setup
subprocess.run({nvcc}, check=True)
setup(name="sample", ext_modules=[Extension("sample", ["f.cpp"], include_dirs={includes})])
"""
# This PyTorch has no CUDA: it must be told of the toolkit, and its own CUDA libraries are empty.
LOAD_INLINE = """import ctypes, os
from torch.utils import cpp_extension
cpp_extension.CUDA_HOME = os.environ["CUDA_HOME"]
library = cpp_extension.load_inline(
    "sample",
    'extern "C" int size(); extern "C" int answer() { return 40 + size(); }',
    '__global__ void k(int *y) { *y = 1; } extern "C" int size() { return sizeof(char2); }',
    extra_ldflags=["-L" + os.getcwd()],
    is_python_module=False,
    no_implicit_headers=True,
)
print(ctypes.CDLL(library).answer())
"""


def outcomes(box):
    by_api = box.stats("--last")["by_api"].items()
    return {api: (counts["hits"], counts["misses"], counts["bypassed"]) for api, counts in by_api}


MISSED, HIT = ({"nvcc": counts, "host-cc": counts} for counts in [(0, 1, 0), (1, 0, 0)])


def test_cmake_and_ninja(box, compiles):
    box.write("CMakeLists.txt", CMAKE_LISTS)
    settings = [f"-DCMAKE_CUDA_COMPILER={NVCC[12]}", "-DCMAKE_CUDA_ARCHITECTURES=80"]
    box.run("cmake", "-GNinja", "-Bbuild", *settings)
    for expected in (MISSED, HIT):
        box.call("ninja", "-Cbuild", "clean")
        box.run("ninja", "-Cbuild")
        assert outcomes(box) == expected
    assert "no work to do" in box.call("ninja", "-Cbuild").stdout
    box.write("inc/value.h", "#define VALUE 2\n")
    assert box.call("ninja", "-Cbuild", "-n").stdout.count("Building") == 2


def test_make(box, compiles, nvcc):
    rules = f"k.cubin: k.cu\n\t{NVCC[13]} $(FLAGS) -MMD -cubin $< -o $@\n"
    rules += f"f.o: f.cpp\n\tg++ {WITH_CUDA} -Iinc -MMD -c $<\n-include *.d\n"
    flags = " ".join(f"'{word}'" for word in nvcc[1:])
    box.write("Makefile", f"FLAGS = {flags}\nall: k.cubin f.o\n{rules}")
    for expected in (MISSED, HIT):
        box.call("rm", "-f", "k.cubin", "f.o", "k.d", "f.d")
        box.run("make", "-j2")
        assert outcomes(box) == expected
    box.call("make", "--question")
    box.write("inc/value.h", "#define VALUE 2\n")
    assert box.call("make", "--dry-run").stdout.count("-MMD") == 2


def test_pip_install(box, compiles, nvcc):
    command = [*map(str, nvcc), "-ptx", "k.cu"]
    box.write("setup.py", SETUP_PY.format(nvcc=command, includes=["inc", f"{CUDA_13}/include"]))
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "."]
    for target in ("first", "second"):
        shutil.rmtree(box.work / "build", ignore_errors=True)
        box.run(*pip, "--disable-pip-version-check", "--target", box.root / target)
    counts = outcomes(box)
    assert counts["host-cc"] == (1, 0, 0) and counts["nvcc"][0] and not any(counts["nvcc"][1:])
    assert list((box.root / "second").glob("sample*.so"))


def test_pytorch_load_inline_on_a_wiped_home(box):
    for name in ("c10_cuda", "torch_cuda"):
        box.call("cc", "-shared", "-xc", "/dev/null", "-o", f"lib{name}.so")
    toolkit = TOOLS.parent
    env = {"CUDA_HOME": toolkit, "TORCH_CUDA_ARCH_LIST": "8.0", "LD_LIBRARY_PATH": toolkit / "lib"}
    python = Path(sys.prefix, "frameworks/bin/python")
    for expected in (MISSED, HIT):
        shutil.rmtree(box.home)
        box.home.mkdir()
        assert box.run(python, box.write("app.py", LOAD_INLINE), env=env).stdout == "42\n"
        assert outcomes(box).items() >= expected.items()
    [build] = box.home.rglob("build.ninja")
    assert "no work to do" in box.call("ninja", "-C", build.parent).stdout


def test_behind_ccache(box, compiles):
    command = [TOOLS / "ccache", NVCC[13], "-Iinc", "-c", "k.cu"]
    objects = []
    for value in (1, 1, 2):
        box.write("inc/value.h", f"#define VALUE {value}\n")
        # With a new cache of its own each time, it runs nvcc.
        env = {"CCACHE_DIR": box.root / f"ccache{len(objects)}"}
        objects.append(compiles.observe(command, env=env)[0].files["k.o"])
    assert objects[0] == objects[1] != objects[2] and box.counts() == (1, 2, 0, 0)


def test_ccache_is_given_no_stand_in(box, compiles):
    source = box.write("file.cpp", "const char *file = __FILE__;\n")
    command = [TOOLS / "ccache", "g++", WITH_CUDA, "-c", source]
    env = {"CCACHE_DIR": box.root / "ccache"}
    compiles.observe(command, env=env | {"GPUCACHE_RELOCATE": "1"})
    assert box.counts() == (0, 1, 0, 0)
    assert bytes(source) in compiles.bare(*command, env=env).files["file.o"][0]


def test_with_ccache_as_the_host_compiler(box, compiles, nvcc):
    (box.work / "bin").mkdir()
    (box.work / "bin/gcc").symlink_to(TOOLS / "ccache")
    command, env = [*nvcc, "-ptx", "k.cu"], {"PATH": f"{box.work}/bin:{box.env['PATH']}"}
    assert compiles.bypasses("untracked-child", *command, env=env) == compiles.bare(*command)


def test_behind_sccache(box, compiles):
    env = {"SCCACHE_SERVER_UDS": box.root / "s", "SCCACHE_DIR": box.root / "sccache"}
    command = [NVCC[12], *LIGHT, "-Iinc", "-cubin", "k.cu", "-o", "k.cubin"]
    try:
        for value in (1, 2):
            box.write("inc/value.h", f"#define VALUE {value}\n")
            seen = compiles.observe([TOOLS / "sccache", *command], env=env)[0]
            assert seen.files["k.cubin"][0] == compiles.bare(*command).files["k.cubin"][0]
    finally:
        finish(box.start(TOOLS / "sccache", "--stop-server", env=env), code=None)
