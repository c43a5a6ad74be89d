"""Under `relocate`, a tree hits from any path. By default, only where none can matter."""

import os
import sys

import pytest

from support import nvidia
from support.box import finish
from support.nvjitlink import NvJitLink, link, ptx
from support.nvrtc import KERNEL, including
from support.warm import drop_results, warm

RELOCATE = {"GPUCACHE_RELOCATE": "1"}
HEADER = "#warning old\n__device__ __noinline__ int f() { return %s; }\n#define VALUE f()\n"


def tree(box, name, *options, value="1"):
    """Returns a job that has a header beside its source and one in an include folder."""
    root = box.work / name
    os.utime(box.write(f"{name}/inc/a.h", HEADER % value), (0, len(name)))
    box.write(f"{name}/src/b.h", "#include <a.h>\n")
    job = including("b.h", options=[f"-I{root}/early", "-I", root / "inc", *options])
    return job | {"name": str(box.write(f"{name}/src/k.cu", job["source"]))}


def test_another_tree_hits_but_edited_and_shadowing_headers_miss(each_nvrtc, box):
    first = each_nvrtc.misses(tree(box, "one"), env=RELOCATE)
    job = tree(box, "second tree")
    assert "second tree/inc/a.h" in each_nvrtc.hits(job, env=RELOCATE)["ProgramLog"][3]
    box.write("second tree/early/a.h", "#define VALUE 2\n")
    assert each_nvrtc.misses(job, env=RELOCATE)["PTX"] != first["PTX"]
    assert f"`a.h` appeared (in {box.work}/second tree/early)" in box.gpucache("explain").stdout
    each_nvrtc.misses(tree(box, "third", value="3"), env=RELOCATE)
    assert each_nvrtc.misses(tree(box, "broken", value="oops"), env=RELOCATE)["code"]


@pytest.mark.parametrize("option", ["-dlto", "-lineinfo", "-G"])
def test_a_result_depends_on_content_alone(each_nvrtc, box, option):
    def run(name, **env):
        job, folder = tree(box, name, option, value="sizeof(__FILE__)"), box.work / name
        report = each_nvrtc.cached(job, cwd=folder, env={**RELOCATE, "PWD": folder, **env})
        seen = report["seen"][0]
        assert f"{folder}/inc/a.h(1)" in seen.pop("ProgramLog")[3] and not seen["code"]
        return seen, report["compiled"]

    first, _ = run("one")
    assert run("second") == (first, False)
    assert run("the-third", GPUCACHE_RECACHE="1") == (first, True)


def test_a_relative_name_hits_from_another_directory(nvrtc, box):
    job = tree(box, "one", "-dlto")
    nvrtc.cached(job | {"name": "one/src/k.cu"}, env=RELOCATE)
    report = nvrtc.cached(job | {"name": "../src/k.cu"}, cwd=box.work / "one/inc", env=RELOCATE)
    assert not report["compiled"]


def test_cupy_with_its_headers_at_another_path(box):
    script = """import sys
from cupy.cuda import compiler
compiler._get_arch_for_options_for_nvrtc = lambda arch: ("-arch=sm_80", "cubin")  # needs a GPU
compiler._compile_with_cache_cuda(sys.argv[1], (sys.argv[2],), "80", to_ltoir=True)"""
    for name in ("one", "two"):
        folder = box.write(f"{name}/a.h", "#define VALUE 1\n").parent
        app = sys.executable, "-c", script, "#include <a.h>\n" + KERNEL, f"-I{folder}"
        box.run("--relocate", *app)
    assert box.counts() == (2, 2, 0, 0)


def test_warm_replays_a_relocated_recipe(nvrtc, box):
    nvrtc.cached(tree(box, "one"), env=RELOCATE)
    assert warm(box) == (0, 1, [])
    drop_results(box)
    assert warm(box) == (1, 0, [])
    nvrtc.hits(tree(box, "two"), env=RELOCATE)


def test_line_tables_with_absolute_paths_need_no_directory(each_nvrtc, box):
    job = tree(box, "one", "-lineinfo")
    each_nvrtc.misses(job)
    each_nvrtc.hits(job, cwd=box.home)
    box.write("one/src/b.h", '#include <a.h>\n#line 1 "generated.h"\n' + KERNEL.replace(" k", " j"))
    each_nvrtc.misses(job)
    each_nvrtc.misses(job, cwd=box.home)
    each_nvrtc.hits(job, cwd=box.home)


def test_a_program_made_as_cudnn_does_is_told_no_directory(box):
    script = """import ctypes, sys
lib, handle, size = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_size_t()
assert not lib.__nvrtcCPEx(ctypes.byref(handle), sys.argv[2].encode(), b"k.cu", 0, *[None] * 5)
assert not lib.nvrtcCompileProgram(handle, 2, (ctypes.c_char_p * 2)(b"-DVALUE=1", b"-lineinfo"))
lib.nvrtcGetPTXSize(handle, ctypes.byref(size))
lib.nvrtcGetPTX(handle, text := ctypes.create_string_buffer(size.value))
print(text.value.decode())"""
    command = sys.executable, "-c", script, nvidia.NVRTC[13], KERNEL
    assert f'"{box.work}/k.cu"' in finish(box.start_cached(*command)).stdout
    relocated = box.run("--relocate", *command, env={"PWD": box.work}).stdout
    assert '"/proc/self/cwd/k.cu"' in relocated


@pytest.mark.parametrize("way", ["named data", "file"])
def test_a_link_hits_and_its_errors_name_the_apps_files(box, way):
    linker = NvJitLink(box)
    linker.misses(link(box.write("one/k.ptx", ptx()), way=way), env=RELOCATE)
    linker.hits(link(box.write("two/k.ptx", ptx()), way=way), env=RELOCATE)
    job = link(box.write("three/k.ptx", ptx(calls="absent")), way=way)
    seen = linker.cached(job, env=RELOCATE)["seen"]
    assert seen == linker.bare(job) and "three/k.ptx" in str(seen)
