"""Runs kernels that each reach the number in the first argument, 2 or 3, by another route. Warp's
own hash is the same for both."""

import json
import pathlib
import sys

import warp as wp

NUMBER = int(sys.argv[1])
CLOSE, BIG = 1 + NUMBER * 2.0**-40, NUMBER << 32
PICK = wp.min if NUMBER == 2 else wp.max
HEADER = pathlib.Path(sys.argv[2])
HEADER.write_text(f"#define NUMBER {NUMBER}\n")
wp.config.quiet = True
kernel = wp.kernel(module="unique", enable_backward=False)


@wp.func
def with_default(value: int = NUMBER):
    return value


@wp.func_native(f'#include "{HEADER}"\nreturn NUMBER;')
def from_header() -> int: ...


@kernel
def double(y: wp.array(dtype=int)):
    y[0] = int((wp.float64(CLOSE) - wp.float64(1)) * wp.float64(1099511627776.0))


@kernel
def long(y: wp.array(dtype=int)):
    y[0] = int(wp.int64(BIG) >> wp.int64(32))


@kernel
def default(y: wp.array(dtype=int)):
    y[0] = with_default()


@kernel
def alias(y: wp.array(dtype=int)):
    y[0] = PICK(2, 3)


@kernel
def snippet(y: wp.array(dtype=int)):
    y[0] = from_header()


def run(kernel):
    y = wp.zeros(1, dtype=int, device="cpu")
    wp.launch(kernel, 1, [y], device="cpu")
    return int(y.numpy()[0])


print(json.dumps([run(kernel) for kernel in (double, long, default, alias, snippet)]))
