"""Caches the best launch configuration of Inductor's Triton kernels, by GPU model and driver."""

import json
import os
from typing import Any

from .. import copies, machine
from ..faults import Bypass, guard, record_bypass
from ..request import Request
from ..seams import Call, Patches
from .installation import API, in_own_folder, new_request

patches = Patches()
_CACHE = "torch._inductor.runtime.autotune_cache:AutotuneCache"
_HASHES = ("configs_hash", "triton_cache_hash")
_served: set[str] = set()


def _name(cache: Any) -> str:
    return str(getattr(cache, "_gpucache_name", "kernel"))


def _new_request(cache: Any) -> Request:
    request = new_request("autotuning", _name(cache))
    try:
        # The file's name is a digest of the kernel's source, which names Triton's build.
        request.add("key", f"{os.path.basename(cache.local_cache[1])} {cache.configs_hash}")
        machine.add_gpu(request)
    except Exception:
        request.close()
        raise
    return request


def _has_only_numbers(config: Any) -> bool:
    """Inductor writes a configuration's values into Python source, so text could be code."""
    return isinstance(config, dict) and all(
        name.isidentifier()
        and (
            isinstance(value, int | float | None)
            or (name in _HASHES and isinstance(value, str))
            or _has_only_numbers(value)
        )
        for name, value in config.items()
    )


@patches.wrap(f"{_CACHE}.create", "inductor_meta", "filename")
def _create(call: Call) -> Any:
    """torch does not call this under `force_disable_caches`."""
    filename = call["filename"]
    with guard(API):
        filename = in_own_folder(filename)
    cache = call.replacing(filename=filename)
    with guard(API):
        name = call["inductor_meta"].get("kernel_name", "kernel")
        if cache and cache.local_cache:
            cache._gpucache_name = name
        else:
            record_bypass(API, "framework-cache-off", name, "the autotuning cache is off")
    return cache


@patches.wrap(f"{_CACHE}._read")
def _read(call: Call) -> Any:
    cache = call["self"]
    with guard(API, _name(cache)):
        if cache.local_cache and cache.local_cache[1] not in _served and not _restore(cache):
            return None
    return call()


def _restore(cache: Any) -> bool:
    """Returns whether torch may read its own file."""
    path = cache.local_cache[1]
    with _new_request(cache) as request:
        outputs = request.begin(lock=False)
        if outputs and _has_only_numbers(json.loads(outputs["configuration"])):
            copies.set_mark(path)
            copies.write(path, outputs["configuration"])
            request.served(nested=machine.is_compile_worker())
            _served.add(path)
            return True
        if (is_usable := copies.is_usable(path)) and os.path.exists(path):
            request.abandon("framework-cache")
        return is_usable


@patches.wrap(f"{_CACHE}.save", "time_taken_ns")
def _save(call: Call) -> Any:
    cache = call["self"]
    with guard(API, _name(cache)):
        if cache.local_cache:
            cache.local_cache = cache.local_cache[0], in_own_folder(cache.local_cache[1])
    result = call()
    with guard(API, _name(cache)):
        if cache.local_cache:
            _publish(cache, call["time_taken_ns"] / 1e9)
    return result


def _publish(cache: Any, seconds: float) -> None:
    path = cache.local_cache[1]
    data = copies.read(path)
    if not _has_only_numbers(json.loads(data)):
        raise Bypass("framework-declined", "a configuration holds text")
    with _new_request(cache) as request:
        if request.begin(lock=False) and path in _served:
            request.reject()
        request.took(seconds)
        copies.set_mark(path, request.commit({"configuration": data}))
