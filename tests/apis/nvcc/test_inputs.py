"""Whatever the compile's processes used is checked at a look-up, or causes a bypass."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.box import finish
from support.nvcc import KERNEL, NVCC, WITH_CUDA


def miss_reason(box):
    [reason] = box.stats("--last")["reasons"]["misses"]
    return reason


def test_headers(box, compiles, nvcc):
    command = [nvcc[0], "-Ifirst", *nvcc[1:], "-cubin", "k.cu"]
    original = compiles.misses(*command)
    for name, reason in [("inc", "file-changed"), ("first", "file-appeared")]:
        box.write(f"{name}/value.h", f"#define VALUE {len(name)}\n")
        assert compiles.misses(*command) == compiles.bare(*command) != original
        assert miss_reason(box) == reason
    shutil.rmtree(box.work / "first")
    box.write("inc/value.h", "#define VALUE 1\n")
    assert compiles.hits(*command) == original


def test_a_file_that_no_depfile_lists(box, compiles, gxx):
    box.write("f.cpp", 'asm(".incbin \\"data\\"");')
    for text in ("one", "two"):
        box.write("data", text)
        assert text.encode() in compiles.misses(*gxx, "-MD").files["f.o"][0]


@pytest.mark.parametrize("option", ["-DVALUE=$OTHER", "--options-file=options"])
def test_variables_and_option_files(box, compiles, nvcc, option):
    box.write("inc/value.h", "")
    command = [*nvcc, "-Xcompiler" * ("$" in option), option, "-ptx", "k.cu"]
    command = list(filter(None, command))
    seen = []
    for value in (2, 3):
        box.write("options", f"-DVALUE={value}")
        seen.append(compiles.misses(*command, env={"OTHER": value}))
    assert seen[0] != seen[1]
    flags = {"OTHER": 3, "NVCC_APPEND_FLAGS": "-lineinfo"}
    assert compiles.misses(*command, env=flags) != seen[1]
    assert miss_reason(box) == "variable-changed"


def test_variables_that_only_say_where_to_work_do_not_count(box, compiles):
    command = [NVCC[12], "-Iinc", "-c", "k.cu"]
    first = box.root / "first"
    first.mkdir()
    finish(box.start_cached(*command, env={"TMPDIR": f"{first}/", "PWD": first, "OLDPWD": first}))
    first.rmdir()
    others = {"PATH": f"/nowhere:{box.env['PATH']}", "LD_LIBRARY_PATH": "/nowhere"}
    compiles.hits(*command, env={**others, "MAKEFLAGS": "-j9", "HOME": "/", "TERM": "dumb"})


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_another_host_compiler_on_the_path(box, compiles, nvcc, shell):
    box.write("inc/value.h", "#ifndef VALUE\n#define VALUE 1\n#endif\n")
    command, path = [*nvcc, "-ptx", "k.cu"], {"PATH": f"{box.work}/bin:{box.env['PATH']}"}
    original = compiles.misses(*command)
    script = f'#!/bin/{shell}\nexec {shutil.which("gcc")} -DVALUE=${{NUMBER}} "$@"\n'
    box.write("bin/gcc", script).chmod(0o755)
    assert compiles.misses_then_hits(*command, env={**path, "NUMBER": 2}) != original
    assert compiles.misses(*command, env={**path, "NUMBER": 3}) != original
    assert compiles.hits(*command) == original


def test_a_program_or_library_that_was_replaced(box, compiles, gxx):
    (box.work / "bin").mkdir()
    assembler = Path(shutil.copy(shutil.which("as"), box.work / "bin"))
    compiles.misses(*gxx, "-Bbin")
    # Another build of it.
    box.call("objcopy", "--remove-section=.note.gnu.build-id", assembler)
    compiles.misses(*gxx, "-Bbin")
    assert "program bin/as" in compiles.why()
    [library] = [w for w in box.call("ldd", assembler).stdout.split() if "/libbfd" in w]
    shutil.copy(library, box.work / "bin")
    compiles.misses(*gxx, "-Bbin", env={"LD_LIBRARY_PATH": box.work / "bin"})
    assert "LD_LIBRARY_PATH search for libbfd" in compiles.why()


def test_a_link_that_now_leads_to_equal_headers_elsewhere(box, compiles):
    link = box.work / "a-link-with-a-long-name"
    command = ["g++", WITH_CUDA, "-isystem", link, "-MD", "-c", "f.cpp"]
    for target in ("one", "two"):
        shutil.copytree(box.work / "inc", box.work / target)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        assert f"{target}/value.h".encode() in compiles.misses(*command).files["f.d"][0]


def test_the_real_path_of_a_source_which_is_in_its_internal_names(box, compiles, nvcc):
    source = "namespace { __attribute__((device)) int n; }\n__global__ void k() { n++; }"
    seen = []
    for target in ("one/k.cu", "two/k.cu"):
        (box.work / "k.cu").unlink()
        (box.work / "k.cu").symlink_to(box.write(target, source))
        seen.append(compiles.misses(*nvcc, "-ptx", "k.cu"))
    assert seen[0] != seen[1]


def test_a_specs_file_as_conda_has(box, compiles, gxx):
    box.write("lib/specs", box.call("g++", "-dumpspecs").stdout)
    compiles.misses_then_hits(*gxx, "-Blib")


def test_the_working_directory(box, compiles, gxx):
    compiles.misses(*gxx, "-g")
    other = shutil.copytree(box.work, box.root / "other")
    assert (
        str(other).encode() in compiles.misses(*gxx, "-g", cwd=other, folder=other).files["f.o"][0]
    )


def from_two_directories(box, compiles, command, **options):
    """Both runs must give what the bare one does. Returns whether the second was a hit."""
    for name in ("first", "second"):
        folder = box.work / name
        folder.mkdir(exist_ok=True)
        where = {"cwd": folder, "folder": folder, **options}
        assert compiles.observe(command, **where)[0] == compiles.bare(*command, **where)
    assert box.counts("--last") in [(1, 0, 0, 0), (0, 1, 0, 0)], compiles.why()
    return box.counts("--last")[0] == 1


@pytest.mark.parametrize(
    ("compiler", "options", "hits"),
    [
        ("nvcc", "-cubin -lineinfo -MD", True),
        ("nvcc", "-ptx -G", False),
        ("nvcc", "-ptx -lineinfo -DRENAME", False),
        ("nvcc", "-fatbin -lineinfo -DRENAME -Xfatbin -compress-all", False),
        ("g++", "-c -O2 -MD", True),
        ("g++", "-c @debug", False),
        ("g++", "-c -pipe -Bbin", False),
        ("clang++", "-c -O2 -MD", True),
        ("clang++", "-c @debug", False),
    ],
)
def test_with_absolute_paths_the_directory_counts_only_if_it_reaches_the_output(
    box, compiles, nvcc, compiler, options, hits
):
    box.write("inc/value.h", "#define VALUE 1\n")
    box.write("k.cu", '#include <value.h>\n#ifdef RENAME\n#line 1 "other.cu"\n#endif\n' + KERNEL)
    # Compressed, so that the directory is not there to be seen.
    debug = box.write("debug", "-g -gz")
    script = f'#!/bin/sh\nexec {shutil.which("as")} -g --compress-debug-sections "$@"\n'
    box.write("bin/as", script).chmod(0o755)
    options = options.replace("@debug", f"@{debug}").replace("-Bbin", f"-B{box.work}/bin")
    start = [*nvcc[:-1], box.work / "k.cu"] if compiler == "nvcc" else [compiler, WITH_CUDA]
    source = [] if compiler == "nvcc" else [box.work / "f.cpp"]
    command = [*start, *source, f"-I{box.work}/inc", *options.split()]
    assert from_two_directories(box, compiles, command) == hits


def test_an_object_from_nvcc_hits_from_another_directory(box, compiles):
    command = [NVCC[13], f"-I{box.work}/inc", "-c", box.work / "k.cu"]
    assert from_two_directories(box, compiles, command)


@pytest.mark.parametrize("how", ["option", "variable"])
def test_an_include_folder_that_was_skipped_for_being_the_directory(box, compiles, nvcc, how):
    box.write("first/value.h", "#define VALUE 1\n")
    box.write("second/value.h", "#define VALUE 2\n")
    source = shutil.copy(box.work / "k.cu", tempfile.mkdtemp(dir=compiles.temp))
    command = [*nvcc[:-1], "-isystem", box.work / "first", "-ptx", source]
    command += ["-I."] * (how == "option")
    env = {"CPATH": "/nowhere:"} if how == "variable" else {}
    assert not from_two_directories(box, compiles, command, env=env)


def test_what_the_shell_expands_in_an_option(box, compiles, nvcc):
    command = [*nvcc[:-1], "-Xcompiler", "-I ~", "-ptx", "k.cu"]
    box.write("other/value.h", "#define VALUE 2\n")
    homes = [{"HOME": box.work / name} for name in ("inc", "other")]
    assert compiles.misses(*command, env=homes[0]) != compiles.misses(*command, env=homes[1])
    box.write("a.h", "")
    compiles.bypasses("untracked-input", *nvcc, "-Xcompiler", "-include *.h", "-ptx", "k.cu")


def test_line_tables_that_hold_a_files_date(box, compiles, nvcc):
    command = [NVCC[12], *nvcc[1:], "-lineinfo", "-cubin", "k.cu"]
    original = compiles.misses(*command)
    os.utime(box.work / "k.cu", (10**9, 10**9))
    assert compiles.misses(*command) == compiles.bare(*command) != original


@pytest.mark.parametrize("macro", ["__TIME__", "__TIMESTAMP__", "JOIN(JOIN(__D, AT), E__)"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_time_macros(box, compiles, gxx, compiler, macro):
    paste = "#define PASTE(a, b) a##b\n#define JOIN(a, b) PASTE(a, b)\n"
    box.write("f.cpp", f"{paste}const char *when = {macro};")
    compiles.bypasses("time-macro", compiler, *gxx[1:])


def test_time_macros_under_nvcc_unless_the_date_is_fixed(box, compiles, nvcc):
    box.write("inc/value.h", "#define VALUE __DATE__[0]\n")
    compiles.bypasses("time-macro", *nvcc, "-ptx", "k.cu")
    compiles.misses_then_hits(*nvcc, "-ptx", "k.cu", env={"SOURCE_DATE_EPOCH": 1})


@pytest.mark.parametrize(
    ("reason", "options", "env"),
    [
        ("native-target", ["-arch", "native"], {}),
        ("native-target", [], {"NVCC_APPEND_FLAGS": "-Xcompiler -mtune=native"}),
        ("unsupported-command", ["--keep"], {}),
        ("unsupported-command", ["-o", "/dev/null"], {}),
        ("writes-files", [], {"NVCC_APPEND_FLAGS": "--keep"}),
        ("compile-failed", ["-DVALUE=", "-Werror", "all-warnings"], {}),
    ],
)
def test_nvcc_commands_that_are_bypassed(compiles, nvcc, reason, options, env):
    command = [*nvcc, *options, "-ptx", "k.cu"]
    seen, bare = compiles.bypasses(reason, *command, env=env), compiles.bare(*command, env=env)
    assert seen[:3] == bare[:3] and seen.files.keys() == bare.files.keys()


@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("native-target", ["-mcpu=native"]),
        ("native-target", ["@options"]),
        ("unsupported-command", ["g.cpp"]),
        ("writes-files", ["-Wp,-MD,elsewhere.d"]),
        ("writes-files", ["--coverage"]),
        ("untracked-child", ["-wrapper", "env"]),
        ("untracked-child", ["-Bstatic/"]),
        ("untracked-input", ["-include", "/dev/stdin"]),
    ],
)
def test_host_commands_that_are_bypassed(box, compiles, gxx, reason, options):
    box.write("options", "-mtune=native"), box.write("g.cpp", "")
    if "-Bstatic/" in options:
        source = '#include <unistd.h>\nint main(int n, char **w) { return execvp("as", w); }'
        box.call("cc", "-static", box.write("static/as.c", source), "-o", "static/as")
    command = [*gxx, *options]
    seen = compiles.bypasses(reason, *command, stdin=subprocess.PIPE)
    assert seen.code == 0 and "f.o" in seen.files


def test_a_source_on_stdin(box, compiles, nvcc):
    with open(box.work / "k.cu") as source:
        command = [*nvcc, "-ptx", "-x", "cu", "-", "-o", "k.ptx"]
        assert compiles.bypasses("untracked-input", *command, stdin=source).files


def test_a_header_that_changes_during_the_compile(box, compiles, gxx):
    script = f'#!/bin/sh\necho >&2\nread line\nexec {shutil.which("as")} "$@"\n'
    box.write("bin/as", script).chmod(0o755)
    process = box.start_cached(*gxx, "-Bbin", stdin=subprocess.PIPE)
    process.stderr.readline()
    box.write("inc/value.h", "#define VALUE 2\n")
    finish(process)
    assert box.stats()["reasons"]["bypassed"] == {"input-changed": 1}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("given", ["an option", "CPATH", "PWD"])
def test_an_include_folder_that_links_to_the_working_directory(box, compiles, compiler, given):
    """The compiler drops it as a duplicate, and so never looks inside."""
    box.write("v2/value.h", "#define VALUE 2\n")
    first, link = box.work / "v1", box.work / "current"
    first.mkdir()
    folders = [first, link, box.work / "inc"]
    env = {"CPATH": ":".join(map(str, folders))} if given == "CPATH" else {}
    options = [] if env else [f"-I{folder}" for folder in folders]
    command = compiler, WITH_CUDA, *options, "-c", box.work / "f.cpp", "-o", box.work / "f.o"
    for target in ("v1", "v2"):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        cwd = link if given == "PWD" else first
        where = {"cwd": cwd, "env": env | {"PWD": cwd}}
        assert compiles.observe(command, **where)[0] == compiles.bare(*command, **where)
    assert box.counts() == (0, 2, 0, 0)
