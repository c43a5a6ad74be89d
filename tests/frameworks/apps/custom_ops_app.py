"""Defines an op in each way that torch has. Their traced code raises a matrix to the power $POWER.

Each op gets the power from another place. The app prints which compiled results differ from the
eager ones, and which ops torch had to trace."""

import collections
import dataclasses
import enum
import functools
import importlib
import json
import logging
import os
import pathlib
import re
import sys
import threading
import types
import typing

import numpy
import torch
import torch._inductor.lowering
import triton
import triton.language as tl
from torch._dynamo.utils import counters
from torch.library import Library

torch._inductor.config.cpp.vec_isa_ok = False
POWER = int(os.environ["POWER"])
SOURCE = f"def power(g):\n    return {' @ '.join('g' * POWER)}\n"
for module in ("helper", "late_helper"):
    pathlib.Path(f"{module}.py").write_text(SOURCE)
sys.path.insert(0, ".")
sys.dont_write_bytecode = True
import helper  # noqa: E402

library, cases = Library("app", "FRAGMENT"), {}
VARIABLE, settings = "POWER", types.ModuleType("settings")
exec(
    "import os\ndef __getattr__(name): return {'n': int(os.environ['POWER'])}.get(name)",
    vars(settings),
)
exec(SOURCE, cell := {"__name__": "__main__"})


def power(g, n):
    return functools.reduce(torch.mm, [g] * n)


def with_backward(name, backward):
    @torch.library.custom_op(f"app::{name}", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    op.register_fake(torch.empty_like)
    op.register_autograd(backward)
    cases[name] = op
    return op


def closure(n):
    return lambda ctx, g: power(g, n)


class Settings:
    def __init__(self):
        self.n = POWER

    def backward(self, ctx, g):
        return power(g, self.n)


def importing(ctx, g):
    from late_helper import power

    return power(g)


with_backward("notebook_cell", lambda ctx, g: cell["power"](g))
with_backward("other_module", lambda ctx, g: helper.power(g))
with_backward("global_value", lambda ctx, g: power(g, POWER))
with_backward("variable", lambda ctx, g: power(g, int(os.environ["POWER"])))
with_backward("named_variable", lambda ctx, g: power(g, int(os.getenv(VARIABLE))))
with_backward("lazy_attribute", lambda ctx, g: power(g, settings.n))
with_backward("import_module", lambda ctx, g: importlib.import_module("helper").power(g))
with_backward("closure", closure(POWER))
with_backward("partial", functools.partial(lambda n, ctx, g: power(g, n), POWER))
with_backward("method", Settings().backward)
with_backward("late_import", importing)


def get_helper():
    return helper


def run(backend, g):
    return backend.power(g)


class Metaclass(type):
    __call__ = staticmethod(helper.power)


class Called(metaclass=Metaclass):
    pass


class Partial:
    def raised(self, g, n):
        return power(g, n)

    bound = functools.partialmethod(raised, n=POWER)


class Layer(torch.nn.Module):
    def forward(self, g):
        return helper.power(g)

    def __repr__(self):
        wrong.append("the app's __repr__ ran")
        return "Layer"


orders = types.ModuleType("orders")
orders.first = POWER
extensions, sys.argv = sys.argv[1:], ["app", str(POWER)]
torch.nn.functional.softsign = torch.Tensor.raised = helper.power
layers = torch.nn.Sequential(Layer())
tables = collections.ChainMap(types.MappingProxyType({"power": helper.power}))
defaults = collections.defaultdict(lambda: POWER)
scripted, symbolic = torch.jit.script(helper.power), torch.fx.symbolic_trace(helper.power)
mapped = torch.vmap(lambda row: row, out_dims=POWER - 2)
environment, PREFIX = os.environ, "POW"
with_backward("module_returned", lambda ctx, g: get_helper().power(g))
with_backward("module_as_argument", lambda ctx, g: run(helper, g))
with_backward("computed_name", lambda ctx, g: power(g, getattr(orders, "FIRST".lower())))
with_backward("library_container", lambda ctx, g: layers(g))
with_backward("mappings", lambda ctx, g: tables["power"](g))
with_backward("default_factory", lambda ctx, g: power(g, defaults.default_factory()))
with_backward("partialmethod", lambda ctx, g: Partial().bound(g))
with_backward("metaclass", lambda ctx, g: Called(g))
with_backward("patched_function", lambda ctx, g: torch.nn.functional.softsign(g))
with_backward("patched_method", lambda ctx, g: g.raised())
with_backward("wrappers_argument", lambda ctx, g: mapped(g) @ g)
with_backward("argument", lambda ctx, g: power(g, int(sys.argv[1])))
with_backward("unknown_script", lambda ctx, g: scripted(g))
with_backward("unknown_graph", lambda ctx, g: symbolic(g))
with_backward("unknown_variable", lambda ctx, g: power(g, int(os.environ[f"{PREFIX}ER"])))
with_backward("unknown_alias", lambda ctx, g: power(g, int(environment[PREFIX + "ER"])))


@dataclasses.dataclass
class Options(typing.Generic[typing.AnyStr]):
    mode: enum.Enum = enum.IntEnum("Mode", "FAST EXACT").FAST
    sizes: list = dataclasses.field(default_factory=list)


@triton.autotune([triton.Config({"BLOCK": 64})], key=[])
@triton.heuristics({"EVEN": lambda arguments: True})
@triton.jit
def kernel(x, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 0)


# What ordinary ops refer to. None of it may cost a hit.
ORDINARY = (
    (Options(), collections.namedtuple("Pair", "a b")(1, 2), object(), slice(2), {int, float}),
    (logging.getLogger("app"), threading.Lock(), re.compile("a"), pathlib.Path("a"), int | None),
    (torch.device("cpu"), torch.Size([2]), torch.channels_last, torch.finfo(), torch.__version__),
    (torch.nn.attention.SDPBackend.MATH, torch.Tensor.add, torch.sin, torch.is_grad_enabled),
    (functools.cache(power), torch.no_grad()(power), torch.autocast("cpu")(power), library),
    (numpy.ones(2), numpy.float32(1), numpy.sqrt, kernel, tl.float32, tl.constexpr(1)),
)


def ordinary(ctx, g):
    assert ORDINARY and "UNSET" not in os.environ and not getattr(ctx, "unset", None)
    return power(g, int(os.environ.get("POWER", str(triton.cdiv(4, 2)))))


with_backward("ordinary", ordinary)


def define(name):
    library.define(f"{name}(Tensor x) -> Tensor")
    cases[name] = getattr(torch.ops.app, name)
    return name


library.impl(define("composite"), lambda x: helper.power(x), "CompositeImplicitAutograd")
for name, kernel in {
    "torchs_function": torch.linalg.matrix_exp if POWER == 2 else torch.t,
    "torchs_partial": functools.partial(torch.linalg.matrix_power, n=POWER),
}.items():
    library.impl(define(name), kernel, "CompositeImplicitAutograd")
with_backward("through_another_op", lambda ctx, g: torch.ops.app.composite(g))

library.impl(define("register_autograd"), torch.clone, "CPU")
torch.library.register_fake("app::register_autograd", lambda x: torch.empty_like(x))
torch.library.register_autograd("app::register_autograd", closure(POWER))


class Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x @ x

    @staticmethod
    def backward(ctx, g):
        return power(g, POWER)


library.impl(define("autograd_kernel"), Function.apply, "Autograd")

library.impl(define("py_impl"), lambda x: power(x, POWER), "CompositeImplicitAutograd")
torch.ops.app.py_impl.default.py_impl(torch._C.DispatchKey.Autograd)(lambda x: power(x, POWER))


def opaque(name, kernel):
    """An op with no gradient, whose real kernel is in no key."""
    library.impl(define(name), kernel, "CPU")
    return getattr(torch.ops.app, name).default


opaque("fake", lambda x: x.repeat(POWER, 1))
torch.library.register_fake("app::fake", lambda x: x.new_empty(2 * POWER, 2))
cases["fake"] = lambda x: torch.ops.app.fake(x).t() @ torch.ops.app.fake(x)

op = opaque("decomposition", lambda x: power(x, POWER))
torch.library.register_fake(op, lambda x: torch.empty_like(x))
torch._inductor.decomposition.register_decomposition(op)(lambda x: helper.power(x))

op = opaque("lowering", lambda x: power(x, POWER))
torch.library.register_fake(op, lambda x: torch.empty_like(x))
torch._inductor.lowering.register_lowering(op)(
    lambda x: functools.reduce(
        torch._inductor.lowering.lowerings[torch.ops.aten.mm.default], [x] * POWER
    )
)


class Wrapper(torch.Tensor):
    """A tensor subclass whose matrix product is a power."""

    def __new__(cls, inner):
        return cls._make_wrapper_subclass(cls, inner.shape)

    def __init__(self, inner):
        self.inner = inner

    def __tensor_flatten__(self):
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Wrapper(inner["inner"])

    def __repr__(self):
        return "Wrapper"

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        if function is torch.ops.aten.mm.default:
            return helper.power(args[0].inner)
        return Wrapper(function(args[0].inner, *args[1:], **(kwargs or {})))


cases["subclass"] = lambda x: torch.mm(x, x)
if extensions:
    torch.ops.load_library(*extensions)
    cases["cpp_composite"] = torch.ops.native.composite


def result(function, name):
    x = torch.full((2, 2), 3.0)
    if name in ("fake", "decomposition", "lowering", "subclass"):
        return function(Wrapper(x) if name == "subclass" else x).tolist()
    y = function(x.requires_grad_())
    return y.tolist(), torch.autograd.grad(y, x, torch.tensor([[5.0, 1], [2, 3]]))[0].tolist()


def calling(function):
    return lambda x: function(x)


wrong, traced = [], []
for name, function in cases.items():
    torch._dynamo.reset()
    hits = counters["aot_autograd"]["autograd_cache_hit"]
    try:
        is_right = result(torch.compile(calling(function)), name) == result(function, name)
    except AssertionError:  # Inductor checks an op's output against the size that it traced
        is_right = False
    wrong += [name] * (not is_right)
    traced += [name] * (counters["aot_autograd"]["autograd_cache_hit"] == hits)
print(json.dumps({"wrong": wrong, "traced": traced, "all": list(cases)}))
