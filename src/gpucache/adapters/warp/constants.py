"""Takes a digest of the values that a module's code names. Warp's own hash narrows numbers to 32
bits, and leaves out their types, default arguments, and aliases of built-in functions."""

import functools
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..python_code import names_in
from ..seams import Patches
from .installation import warp

patches = Patches()
_CONTEXT = "warp._src.context"
patches.need(
    *(f"{_CONTEXT}:ModuleHasher.hash_{name}" for name in ("adjoint", "function")),
    f"{_CONTEXT}:ModuleHasher.get_constant_bytes",
    f"{_CONTEXT}:_codegen_lock",
    "warp._src.codegen:Adjoint.resolve_external_reference",
    "warp._src.types:get_type_code",
)


def digests(kernels: dict[bytes, Any]) -> list[bytes]:
    """Returns one for each kernel, in the order of the keys, which are Warp's hashes."""
    context = sys.modules[_CONTEXT]
    with context._codegen_lock:
        hasher = _exact_hasher(context.ModuleHasher)([], {})
        return [hasher.hash_adjoint(kernels[key].adj) for key in sorted(kernels)]


@functools.cache
def _exact_hasher(base: Any) -> Any:
    """Warp's own hasher stays as it is, so that its files keep the names that they have bare."""

    class ExactHasher(base):  # type: ignore[misc]
        def get_constant_bytes(self, value: Any) -> bytes:
            return bytes(super().get_constant_bytes(value)) + self._exact(value).encode()

        def hash_adjoint(self, adj: Any) -> bytes:
            values = adj.func.__defaults__, list((adj.func.__kwdefaults__ or {}).values())
            text = self._exact([*values, *_named_values(adj)])
            return hashlib.sha256(super().hash_adjoint(adj) + text.encode()).digest()

        def _exact(self, value: Any) -> str:
            types = warp()._src.types
            if isinstance(value, int | float | str):
                return f"{type(value).__name__} {value!a}"
            if isinstance(value, tuple | list):
                return f"({','.join(map(self._exact, value))})"
            if isinstance(value, warp().Function):
                is_followed = not (value.is_builtin() or value in self.functions_in_progress)
                return str(self.hash_function(value).hex() if is_followed else value.key)
            with suppress(TypeError):  # what has no code is not compiled in
                if isinstance(value, type | warp()._src.codegen.Struct):
                    return str(types.get_type_code(value))
                if types.is_value(value):
                    data = super().get_constant_bytes(value).hex()
                    number = getattr(value, "value", "")
                    return f"{types.get_type_code(type(value))} {data} {number!a}"
            return ""

    return ExactHasher


def _named_values(adj: Any) -> Iterator[Any]:
    """Yields the values of the dotted names in a function's body, but for its locals."""
    paths, assigned = names_in(adj.tree.body[0].body)
    for root, *attributes in paths:
        if root not in assigned and root not in adj.arg_types:
            value = adj.resolve_external_reference(root)
            for name in attributes:
                value = getattr(value, name, value)
            yield value
