"""Caches Inductor's C++ kernels, under a key that has no paths and that knows the CPU.

torch precompiles a header, for many seconds, before it looks for a kernel. We put that off until a
kernel has to be built."""

import contextvars
import copy
import hashlib
import os
import re
import sys
import threading
from contextlib import ExitStack
from typing import Any

from .. import copies, machine
from ..faults import guard, record_bypass
from ..request import Request
from ..seams import Call, Patches
from .installation import API, caches_are_off, function_name, new_request, without_installed_paths

patches = Patches()
_CODE, _BUILDER = "torch._inductor.codecache", "torch._inductor.cpp_builder"
patches.need(f"{_BUILDER}:get_compiler_version_info", f"{_BUILDER}:CppBuilder.get_command_line")
# Stands for the path of a header that is not precompiled yet.
_PLACEHOLDER = re.compile(r"gpucache-header-\w+")


class _Thread(threading.local):
    defers_headers = False


_thread = _Thread()
_deferred: dict[str, tuple[Call, contextvars.Context]] = {}
_precompiling = threading.Lock()
_ready: set[str] = set()  # torch asks for each library twice
# The threads that build kernels may not see the settings of the one that asked for them.
_is_off = False


@patches.wrap(f"{_CODE}:CppCodeCache.load_async")
def _load_async(call: Call) -> Any:
    global _is_off
    _is_off = caches_are_off()
    outer, _thread.defers_headers = _thread.defers_headers, True
    try:
        return call()
    finally:
        _thread.defers_headers = outer


@patches.wrap(f"{_CODE}:_precompile_header", "header")
def _precompile_header(call: Call) -> Any:
    if not _thread.defers_headers:
        return call()
    placeholder = (
        "gpucache-header-" + hashlib.sha256(repr((call.args, call.kwargs)).encode()).hexdigest()
    )
    _deferred[placeholder] = call, contextvars.copy_context()
    return placeholder


@patches.wrap(f"{_BUILDER}:CppBuilder.build")
def _build(call: Call) -> Any:
    attributes = vars(call["self"])
    for name, text in list(attributes.items()):
        if isinstance(text, str) and (found := _PLACEHOLDER.search(text)):
            precompile, context = _deferred[found[0]]
            with _precompiling:
                attributes[name] = text.replace(found[0], context.run(precompile))
    return call()


@patches.wrap(f"{_CODE}:_worker_compile_cpp", "cpp_builders")
def _compile(call: Call) -> Any:
    builders, request = call["cpp_builders"], None
    target, name = builders[-1].get_target_file_path(), function_name()
    if not target.endswith(".so"):
        return call()
    if target in _ready and os.path.exists(target):
        return None
    if _is_off:
        if not os.path.exists(target):
            record_bypass(API, "framework-cache-off", name, "force_disable_caches is set")
        return call()
    with ExitStack() as stack:
        with guard(API, name):
            started = stack.enter_context(new_request("C++ kernel", name))
            _add_inputs(started, builders)
            if outputs := started.begin(host_code=True):
                copies.set_mark(target)
                copies.write(target, outputs["library"])
                started.served()
                _ready.add(target)
                return None
            if os.path.exists(target) and copies.is_usable(target):
                started.abandon("framework-cache")
            else:
                builders, request = [*builders[:-1], _to_temp_file(builders[-1])], started
        if request:
            stack.callback(request.abandon, "compile-failed")
        call.replacing(cpp_builders=builders)
        if request:
            os.replace(builders[-1].get_target_file_path(), target)
            with guard(API, name), request:
                copies.set_mark(target, request.commit({"library": copies.read(target)}))
    _ready.add(target)
    return None


def _to_temp_file(builder: Any) -> Any:
    """Returns a builder for another path, since another process may be loading an older file."""
    target, moved = builder.get_target_file_path(), copy.copy(builder)
    moved._target_file = f"{target}.{os.urandom(8).hex()}.so"
    moved._output = builder._output.replace(target, moved._target_file)
    if target + "." not in moved.get_command_line():
        raise ValueError("the builder's output can't be moved")
    return moved


def _add_inputs(request: Request, builders: list[Any]) -> None:
    paths = {builder.get_target_file_path(): "<output>" for builder in builders}
    for builder in builders:
        for source in builder._sources_args.split():
            if source not in paths:
                request.add("source", copies.read(source))
                paths[source] = "<source>"
        command = _PLACEHOLDER.sub(
            lambda found: _deferred[found[0]][0]["header"], builder.get_command_line()
        )
        for path in sorted(paths, key=len, reverse=True):
            command = command.replace(path, paths[path])
        for word in without_installed_paths(command).split():
            request.show("option", word)
    version = sys.modules[_BUILDER].get_compiler_version_info(builders[-1]._compiler)
    request.add("c++-compiler", without_installed_paths(version))
    request.describe(target=os.uname().machine)
    machine.add_cpu(request)
    machine.add_libc(request)
    machine.add_python(request)
