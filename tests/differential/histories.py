"""Strategies for a history: a project's files, a few jobs, and the edits between its runs.

The choices are few on purpose, so that runs often differ in one thing only, or in none."""

from hypothesis import strategies as st

from support import driver, nvjitlink, nvrtc, nvvm

HEADERS = ["a.h", "b.h", "sub/a.h"]
FOLDERS = [".", "one", "two", "other"]
PTX_FILES = ["x.ptx", "y.ptx", "z.ptx"]


def some(*choices, most=2):
    return st.lists(st.sampled_from(choices), max_size=most)


def calls(*snippets):
    """Python for a client to run, which adds the answer of each call to what it saw."""
    template = "seen.setdefault('calls', []).append([{}])\n"
    return some(*snippets).map(lambda chosen: "".join(map(template.format, chosen)))


def _directives(names):
    forms = [
        '#include "{}"\n',
        "#include <{}>\n",
        '#if __has_include("{}")\n__device__ int JOIN(found, __COUNTER__);\n#endif\n',
    ]
    return some(*(form.format(name) for form in forms for name in names)).map("".join)


# Each shows in the output. The depth is bounded by including only later names.
def _header(name):
    later = HEADERS[HEADERS.index(name) + 1 :]
    body = st.sampled_from(
        [f"__device__ int JOIN(v, __COUNTER__) = {n};\n" for n in range(3)] * 2
        + ["#warning old\n", "", "__device__ char JOIN(f, __COUNTER__)[] = __FILE__;\n", "#error\n"]
    )
    once = st.sampled_from(["", "#pragma once\n"])
    return st.tuples(once, _directives(later) if later else st.just(""), body).map("".join)


def _ptx(name):
    kernel = name[0]
    texts = [nvjitlink.ptx(kernel, value) for value in (1, 2, 3)]
    return st.sampled_from([*texts, *texts, nvjitlink.ptx(kernel, calls="absent"), "junk"])


def _edits(paths, text, *others):
    path = st.sampled_from(paths)
    write = path.flatmap(lambda name: st.tuples(st.just("write"), st.just(name), text(name)))
    return write | st.tuples(st.sampled_from(others), path, st.sampled_from(["two", "two", "one"]))


HEADER_PATHS = [f"{folder}/{name}" for folder in FOLDERS for name in HEADERS]


def _header_at(path):
    return _header(path.split("/", 1)[1])


@st.composite
def _nvrtc_job(draw):
    source = "#define JOIN2(a, b) a##b\n#define JOIN(a, b) JOIN2(a, b)\n"
    source += f'#include "{draw(st.sampled_from(HEADERS))}"\n' + draw(_directives(HEADERS))
    source += "template <int N> __global__ void t(int *y) { *y = N; }\n" + nvrtc.KERNEL
    options = ["-DVALUE=1", *draw(st.permutations(["-Ione", "-I{root}/two"]))]
    options += draw(
        some(
            *("-UVALUE", "-G", "-lineinfo", "-rdc=true", "-dlto", "-std=c++20", "-w", "-Iother"),
            *("--ptxas-options=-v", "--no-source-include", "--pre-include=b.h", "--no-cache"),
            *("--minimal", "--no-such-option"),
        )
    )
    return nvrtc.program(
        source,
        options,
        name=draw(st.sampled_from(["k.cu", "one/k.cu", "{root}/k.cu", None])),
        headers=draw(st.sampled_from([{}, {}, {"b.h": "__device__ int JOIN(m, __COUNTER__);"}])),
        expressions=draw(some("t<1>", "t<2>", "&k")),
        before=draw(calls("outputs(handle)", "lowered(handle, 't<1>')[0]")),
        after=draw(
            calls(
                "outputs(handle)",
                "lowered(handle, 't<3>')[0]",
                "lib.nvrtcAddNameExpression(handle, b't<3>')",
                "lib.nvrtcGetPTXSize(handle, None)",
                "lib.nvrtcGetCUBIN(handle, None)",
                "compile_with(handle, options) if not seen['add'] else None",
            )
        ),
    )


@st.composite
def _nvjitlink_job(draw):
    paths = draw(st.lists(st.sampled_from(PTX_FILES), min_size=1, max_size=3, unique=True))
    job = nvjitlink.link(
        options=draw(some("-O3", "-lineinfo", "-maxrregcount=32", "-Xptxas=-v", "-no-cache")),
        between=draw(calls("outputs(handle)['ErrorLog']", "outputs(handle)['InfoLog']")),
        after=draw(calls("outputs(handle)", "lib.nvJitLinkGetLinkedCubinSize(handle, None)")),
    )
    ways = st.sampled_from(["data", "file"])
    return job | {"inputs": [["ptx", f"{{root}}/{path}", draw(ways)] for path in paths]}


@st.composite
def _nvvm_job(draw):
    return nvvm.program(
        draw(st.sampled_from([nvvm.module(1), nvvm.module(2), nvvm.module(3), "junk"])),
        options=draw(some("-opt=0", "-ftz=1", "-fma=0", "-gen-lto", "-no-such-option")),
        lazy=draw(some(str(nvvm.LIBDEVICE), most=1)),
        verify=draw(st.booleans()),
        after=draw(
            calls(
                "outputs(handle)",
                "lib.nvvmCompileProgram(handle, 0, None), outputs(handle)",
                "lib.nvvmVerifyProgram(handle, 0, None), outputs(handle)",
            )
        ),
    )


def _history(job, files, edit, surroundings):
    run = st.fixed_dictionaries(
        {
            "edits": st.lists(edit, max_size=2) if edit is not None else st.just([]),
            "cwd": st.sampled_from([".", ".", "other"]),
            "env": st.sampled_from([{}, {}, *surroundings]),
        }
    )
    return st.fixed_dictionaries(
        {
            "files": st.fixed_dictionaries(files),
            "jobs": st.lists(job, min_size=1, max_size=3),
            "runs": st.lists(run, min_size=3, max_size=4),
        }
    )


NVRTC = _history(
    _nvrtc_job(),
    {f"two/{name}": _header(name) for name in HEADERS},
    _edits(
        HEADER_PATHS + [f"two/{name}" for name in HEADERS] * 3,
        _header_at,
        "remove",
        "touch",
        "link",
        "symlink",
    ),
    [{"NVRTC_APPEND_FLAGS": "-lineinfo"}, {"GPUCACHE_READ_ONLY": "1"}],
)
NVJITLINK = _history(
    _nvjitlink_job(),
    {name: _ptx(name) for name in PTX_FILES},
    _edits(PTX_FILES, _ptx, "touch"),
    [{"GPUCACHE_READ_ONLY": "1"}, {"GPUCACHE_MAX_FILES": "3"}],
)
NVVM = _history(_nvvm_job(), {}, None, [{"GPUCACHE_READ_ONLY": "1"}, {"GPUCACHE_MAX_FILES": "3"}])
DRIVER = _history(
    st.sampled_from([driver.module("a"), driver.module("b"), {"ptx": "junk"}]),
    {},
    None,
    [{"FAKE_TARGET": "sm_80"}, {"CUDA_CACHE_PATH": "elsewhere"}, {"GPUCACHE_READ_ONLY": "1"}],
)
