"""Compiles Triton kernels for a stated target. Each argument is Python to run, in turn."""

import hashlib
import json
import os
import sys
import time
import types

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

TARGET = GPUTarget("cuda", 90, 32)
VALUE = tl.constexpr(int(os.environ.get("VALUE", "1")))
seen = {"compiled": 0, "built": 0, "timed": 0}


def count(cache_hit, **_):
    seen["compiled"] += not cache_hit


triton.knobs.compilation.listener = count
sys.addaudithook(
    lambda event, args: (
        event == "subprocess.Popen"
        and "-shared" in args[1]
        and seen.update(built=seen["built"] + 1)
    )
)


@triton.jit
def fill(y, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), VALUE)


@triton.jit
def helper():
    return 1


def kernel(block=16, kind="*fp32", **options):
    source = triton.compiler.ASTSource(fill, {"y": kind, "BLOCK": "constexpr"}, {"BLOCK": block})
    compiled = triton.compile(source, TARGET, options)
    seen["cubin"] = hashlib.sha256(compiled.asm["cubin"]).hexdigest()
    seen["ptx"] = hashlib.sha256(compiled.asm["ptx"].encode()).hexdigest()


def launcher(answer=42):
    source = f"""#include <Python.h>
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "sample"}};
PyMODINIT_FUNC PyInit_sample(void) {{
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "answer", {answer});
    return module;
}}"""
    from triton.runtime.build import compile_module_from_src

    seen["answer"] = compile_module_from_src(source, "sample").answer


class Tensor:
    def __init__(self, dtype):
        self.dtype, self.zeroed = dtype, 0

    def zero_(self):
        self.zeroed += 1


def tune(best, dtype=tl.float32, extra=None, **options):
    """Autotunes with no GPU: launches are skipped, and the block of size `best` is the quickest."""
    properties = types.SimpleNamespace(get_device_properties=lambda _: {"multiprocessor_count": 9})
    triton.runtime.driver.set_active(
        types.SimpleNamespace(
            get_current_target=lambda: TARGET, get_current_device=lambda: 0, utils=properties
        )
    )
    launched = []
    fill.run = lambda *_, BLOCK, **__: launched.append(BLOCK)

    def benchmark(launch, quantiles):
        seen["timed"] += 1
        launch()
        return [1.0 + (launched[-1] != best)] * len(quantiles)

    configs = [triton.Config({"BLOCK": size, "EXTRA": extra}) for size in (16, 32, 64)]
    tuned = triton.autotune(configs, [], reset_to_zero=["y"], do_bench=benchmark, **options)(fill)
    tuned[(1,)](y := Tensor(dtype))
    seen.update(block=launched[-1], zeroed=y.zeroed > 0)


def stall():
    """Makes the next compile stop half-way, until the file `go` exists."""
    backend = type(triton.compiler.make_backend(TARGET))
    real = backend.make_cubin

    def make_cubin(*args):
        open("stalled", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
        return real(*args)

    backend.make_cubin = make_cubin


for step in sys.argv[1:]:
    exec(step)
print(json.dumps(seen))
