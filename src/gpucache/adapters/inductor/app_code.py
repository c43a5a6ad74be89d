"""Finds the app's code that torch runs as it compiles a graph, and that torch's own key leaves out.

That is an op's fake, backward, composite and other traced functions however they were registered,
decompositions, lowerings, tensor subclasses, and the libraries of ops that are traced in C++."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .. import bridge
from ..faults import Bypass
from ..seams import value_at
from . import registrations
from .fingerprint import Fingerprint
from .installation import torch
from .objects import is_public_function, op_name

# torch's own ops, which any graph may come to hold as it is decomposed.
_CORE_OPS = ("aten::", "prims::", registrations.EVERY_OP)
# Tables from an op to a function. Each release has only some of them.
_TABLES = (
    "torch._decomp:decomposition_table",
    "torch._decomp:pre_autograd_decomposition_table",
    "torch._decomp:meta_table",
    "torch._inductor.decomposition:decompositions",
    "torch._inductor.lowering:lowerings",
    "torch._inductor.lowering:user_lowerings",
    "torch._inductor.lowering:_maybe_layout_constraints",
    "torch._subclasses.fake_impls:op_implementations_dict",
    "torch.distributed.tensor:DTensor._op_dispatcher.sharding_propagator.op_strategy_funcs",
)
_CPP_KERNEL = re.compile(
    r"^(\w+)(?:\[alias\])?: .*?registered at (\S+\.(?:cpp|cc|cxx|cu|h|hpp)):", re.M
)
_TORCH_SOURCES = ("/aten/src/", "/torch/csrc/")
# The functions that are known to hold none of the app's code, by their ids.
_torch_functions: dict[int, Any] = {}


def values_of(graph: Any, inputs: Any) -> Iterator[Any]:
    """Yields a graph's inputs, and the example value of each of its nodes."""
    pending = [*inputs, *(n.meta.get("val", n.meta.get("example_value")) for n in nodes_of(graph))]
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, torch().Tensor):
            yield value
            if hasattr(value, "__tensor_flatten__"):
                pending += [getattr(value, name) for name in value.__tensor_flatten__()[0]]


def nodes_of(graph: Any) -> Iterator[Any]:
    for module in graph.modules():
        if isinstance(module, torch().fx.GraphModule):
            yield from module.graph.nodes


class AppCode:
    """`digests` is empty for a graph that involves none of the app's code."""

    def __init__(self, graph: Any, tensors: list[Any]) -> None:
        if not registrations.is_recording:
            raise Bypass("framework-unrecognised", "torch.library was not followed")
        self._ops: set[str] = set()
        others: dict[int, Any] = {id(type(tensor)): type(tensor) for tensor in tensors}
        for node in nodes_of(graph):
            self._ops.update(filter(None, map(op_name, (node.target, *node.args))))
            if callable(node.target) and not op_name(node.target):
                others[id(node.target)] = node.target
        self._others = list(others.values())
        self._extensions: list[str] | None = None
        self.digests = self._take_digests()

    def has_changed(self) -> bool:
        """Returns whether the compile ran other code than was keyed, such as a late import."""
        return self._take_digests() != self.digests

    def _take_digests(self) -> dict[str, str]:
        tables = _tables()
        digests: dict[str, str] = {}
        core = (op for op in (*tables, *registrations.ops()) if op.startswith(_CORE_OPS))
        pending, done = {*self._ops, *core}, set[str]()
        for root in (*self._others, *_passes()):
            if not _has_no_app_code(root) and (found := Fingerprint([root])).has_app_code:
                name = getattr(root, "__qualname__", type(root).__qualname__)
                digests[name] = digests.get(name, "") + found.digest
                pending |= found.ops
        while pending := pending - done:
            done.add(op := pending.pop())
            registered = [*registrations.kernels_of(op), *tables.get(op, ())]
            facts: list[Any] = []
            chosen = []
            if op.startswith(_CORE_OPS):
                registered = [pair for pair in registered if not _has_no_app_code(pair[1])]
            else:
                registered += _other_functions(op)
                chosen = [function for _, function in registered if is_public_function(function)]
                facts = self._facts(op)
            if not (registered or facts):
                continue
            found = Fingerprint((function for _, function in registered), chosen)
            if found.has_app_code or any(fact[0] == "extensions" for fact in facts):
                # A lowering that torch adds for itself during the compile must not count.
                keys = [key for key, function in registered if not _has_no_app_code(function)]
                digests[op] = f"{found.digest} {keys} {facts}"
                pending |= found.ops
        return dict(sorted(digests.items()))

    def _facts(self, op: str) -> list[tuple[str, Any]]:
        facts: list[tuple[str, Any]] = []
        for overload in _overloads(op):
            facts.append((str(overload._schema), sorted(map(str, overload.tags))))
            if _is_traced_in_cpp(overload):
                if self._extensions is None:
                    self._extensions = _extension_ids()
                facts.append(("extensions", self._extensions))
        return facts


def _has_no_app_code(function: Any) -> bool:
    if id(function) not in _torch_functions:
        if Fingerprint([function]).has_app_code:
            return False
        _torch_functions[id(function)] = function
    return True


def _tables() -> dict[str, list[tuple[str, Any]]]:
    by_op = defaultdict(list)
    for place in _TABLES:
        for op, function in list(dict(value_at(place) or {}).items()):
            if not _has_no_app_code(function) and (name := op_name(op)):
                by_op[name].append((f"{place.partition(':')[2]} {op}", function))
    return by_op


def _passes() -> Iterator[Any]:
    """Yields the app's graph passes that have no uuid(), which is all that torch keys one by."""
    config = torch()._inductor.config
    for name in ("pre_grad_custom_pass", "_pre_fusion_custom_pass", "_post_fusion_custom_pass"):
        if (value := getattr(config, name, None)) and not hasattr(value, "uuid"):
            yield value


def _overloads(op: str) -> list[Any]:
    namespace, name = op.split("::")
    packet = getattr(getattr(torch().ops, namespace), name)
    return [getattr(packet, overload) for overload in packet.overloads()]


def _other_functions(op: str) -> Iterator[tuple[str, Any]]:
    """Yields the functions that torch keeps in Python: fakes, dispatch rules and `py_impl`s."""
    registry = sys.modules["torch._library.simple_registry"].singleton
    for overload in _overloads(op):
        yield "registry", registry.find(overload.name())
        for table in (overload.py_kernels, overload.python_key_table, overload.functorch_table):
            yield from ((str(key), function) for key, function in table.items())


def _is_traced_in_cpp(overload: Any) -> bool:
    return any(
        key not in (*registrations.BACKEND_KEYS, "debug")
        and not any(folder in source for folder in _TORCH_SOURCES)
        for key, source in _CPP_KERNEL.findall(torch()._C._dispatch_dump(overload.name()))
    )


def _extension_ids() -> list[str]:
    """Identifies every loaded extension, since torch does not say which one registered a kernel."""
    own = os.path.realpath(os.path.dirname(torch().__file__)) + "/"
    users = {path for name in ("libtorch_cpu.so", "libc10.so") for path in bridge.users_of(name)}
    paths = (os.path.realpath(path or "/proc/self/exe") for path in users)
    return sorted(bridge.library_id(path) for path in paths if not path.startswith(own))
