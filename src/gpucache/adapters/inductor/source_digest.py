"""Remembers the digest that torch takes of its own source at every start.

The files are still read, but without the import system and with a much quicker hash."""

import functools
import os
from contextlib import suppress
from typing import Any

from .. import copies, machine
from ..request import Request
from ..seams import Call, Patches
from .installation import caches_are_off, new_request, torch

patches = Patches()
_OTHER_SOURCES = "_inductor/codegen/aoti_runtime"


def _add_package(request: Request, root: str, folder: str) -> None:
    for item in sorted(os.scandir(os.path.join(root, folder)), key=lambda item: item.name):
        name = os.path.join(folder, item.name)
        if not item.is_dir():
            if name.endswith((".py", ".so", ".ld")) or folder == _OTHER_SOURCES:
                request.add("file", os.fsencode(name) + b"\0" + copies.read(item.path))
        elif name == _OTHER_SOURCES or os.path.exists(os.path.join(item.path, "__init__.py")):
            _add_package(request, root, name)


@functools.cache
def _remembered(compute: Any) -> Any:
    with suppress(Exception), new_request("installation", "torch") as request:
        _add_package(request, os.path.dirname(torch().__file__), "")
        if outputs := request.begin(step=True):
            request.served()
            return outputs["key"]
        request.commit({"key": compute()})
    return compute()


@patches.wrap("torch._inductor.codecache:torch_key")
def _torch_key(call: Call) -> Any:
    # A worker is given the digest by its parent.
    return call() if machine.is_compile_worker() or caches_are_off() else _remembered(call.real)
