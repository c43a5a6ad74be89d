"""Compiles kernels that each reach the number in the first argument by another route. Triton's own
key is the same for most of them, whatever the number."""

import dataclasses
import enum
import json
import os
import pathlib
import re
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

os.environ["NUMBER"] = sys.argv[1]
pathlib.Path("cfg.py").write_text(f"""import triton, triton.language as tl
PLAIN = {sys.argv[1]}
SCALE = tl.constexpr(PLAIN)
class Sizes:
    BLOCK = SCALE
@triton.jit
def act():
    return {sys.argv[1]}
ACTS = tl.constexpr((act,))
""")
sys.path.insert(0, "")
cfg = __import__("cfg")
SCALE = cfg.SCALE
constexpr_function = getattr(triton, "constexpr_function", None) or tl.constexpr_function


class Mode(enum.Enum):
    ONLY = cfg.PLAIN


@dataclasses.dataclass(frozen=True)
class Settings:
    number: int = dataclasses.field(repr=False)
    mode: Mode = dataclasses.field(repr=False, default=Mode.ONLY)


@triton.jit
def with_default(value: tl.constexpr = SCALE):
    return value


@constexpr_function
def computed():
    return max(cfg.PLAIN for _ in range(2))


@constexpr_function
def from_variable():
    return int(os.environ["NUMBER"])


@triton.jit
def attributes(y):
    tl.store(y, cfg.SCALE)


@triton.jit
def class_attribute(y):
    tl.store(y, cfg.Sizes.BLOCK)


@triton.jit
def default(y):
    tl.store(y, with_default())


@triton.jit
def global_function(y):
    tl.store(y, cfg.ACTS[0]())


@triton.jit
def python_function(y):
    tl.store(y, computed())


@triton.jit
def in_tuple(y, GIVEN: tl.constexpr):
    tl.store(y, GIVEN[0]())


@triton.jit
def field(y, GIVEN: tl.constexpr):
    tl.store(y, GIVEN.number)


@triton.jit
def whole_module(y):
    tl.store(y, getattr(cfg, "SCALE"))  # noqa: B009


@triton.jit
def variable(y):
    tl.store(y, from_variable())


def build(kernel, **given):
    signature = {"y": "*i32", **dict.fromkeys(given, "constexpr")}
    source = triton.compiler.ASTSource(kernel, signature, given)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32))
    return int(re.search(r"arith.constant (\d+)", compiled.asm["ttir"])[1])


plain = attributes, class_attribute, default, global_function, python_function
numbers = [
    *map(build, plain),
    build(in_tuple, GIVEN=(cfg.act,)),
    build(field, GIVEN=Settings(cfg.PLAIN)),
    *map(build, (whole_module, variable)),
]
print(json.dumps(numbers))
