"""Gives an app that serializes a loaded executable the bytes that it was loaded from.

XLA would leave out the object code, and what the app saved would fail at its first call."""

import weakref
from dataclasses import dataclass
from typing import Any

from ..seams import Call, Patches

patches = Patches()
_CLIENT = "jaxlib._jax:Client.serialize_executable"
_EXECUTABLE = "jaxlib._jax:LoadedExecutable.serialize"
patches.need("jaxlib._jax:LoadedExecutable.keep_alive")


@dataclass
class _Original:
    data: bytes


# By the executable's id, since it takes no attribute or weak reference. It owns the value.
_originals: weakref.WeakValueDictionary[int, _Original] = weakref.WeakValueDictionary()


def keep(executable: Any, data: bytes) -> None:
    executable.keep_alive(original := _Original(data))
    _originals[id(executable)] = original


# A release may have either method, or both.
@patches.wrap(f"{_CLIENT} | {_EXECUTABLE}")
@patches.wrap(f"{_EXECUTABLE} | {_CLIENT}")
def _serialize(call: Call) -> Any:
    original = _originals.get(id(call.args[-1]))
    return original.data if original else call()
