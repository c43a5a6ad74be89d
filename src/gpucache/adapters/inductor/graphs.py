"""Caches torch.compile's two layers of graphs, at torch's own look-up and save.

An AOTAutograd entry holds the result of tracing, and names the keys of one or two Inductor graphs.
An Inductor graph holds the generated code, with its Triton kernels."""

import atexit
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .. import copies, machine
from ..faults import Bypass, guard, record_bypass
from ..seams import Call, Patches, value_at
from . import ranks
from .graph_keys import GraphKey
from .installation import API, function_name, settle_ptxas
from .slots import AUTOGRAD, GRAPH, Slots, mark_path, note_origin_of_copies

patches = Patches()
_CODE = "torch._inductor.codecache"
_AUTOGRAD = "torch._functorch._aot_autograd.autograd_cache"
patches.need(
    f"{_CODE}:GuardedCache.find_guarded_entry",
    f"{_CODE}:GuardedCache._get_tmp_dir_for_key",
    "torch._inductor.runtime.cache_dir_utils:cache_dir",
    "torch._library.simple_registry:singleton.find",
)


class _Compile:
    """One call of _compile_fx_inner, which looks a graph up and else compiles it."""

    def __init__(self) -> None:
        self.slots: Slots | None = None
        self.is_counted = False  # as a look-up or a bypass
        self.declined = ""  # why torch takes no key
        self.collectives = 0


class _Thread(threading.local):
    compile: _Compile | None = None
    is_tracing = False  # within AOTAutogradCache's load
    known: GraphKey | None = None  # of the key that torch took last
    slots: Slots | None = None  # of the look-up in progress
    saving: Slots | None = None


_thread = _Thread()
# An AOTAutograd entry is saved once the backward pass has compiled, perhaps on another thread.
_unsaved: dict[str, list[Slots]] = defaultdict(list)
_seconds_by_graph: dict[str, float] = {}


def _extend_key(call: Call) -> Any:
    key, *rest = call()
    _thread.known = None
    with guard(API, function_name()):
        if _thread.compile:
            _thread.compile.is_counted = True
        _thread.known = GraphKey(key, *call.arguments[:2])
        key = _thread.known.key
        if _thread.known.uses_cuda:
            settle_ptxas()
    return key, *rest


patches.wrap(f"{_CODE}:compiled_fx_graph_hash", "gm", "example_inputs")(_extend_key)
patches.wrap(f"{_AUTOGRAD}:autograd_cache_key", "example_inputs")(_extend_key)


def _take_known(key: str) -> GraphKey | None:
    known, _thread.known = _thread.known, None
    return known if known and known.key == key else None


@patches.wrap(f"{_CODE}:GuardedCache.iterate_over_candidates", "local", "key")
def _candidates(call: Call) -> Iterator[Any]:
    cache, key, slots = call["cls"], call["key"], _thread.slots
    if not slots or slots.key != key or not call["local"]:
        note_origin_of_copies(cache, key)
        yield from call()
        return
    # Later releases also want to know whether a candidate is local.
    more = [True] * ("in_local" in cache.find_guarded_entry.__code__.co_varnames)
    for graph, content in slots.candidates():
        yield graph, content, *more
    for candidate in call():
        if copies.is_usable(mark_path(cache, key, candidate[1])):
            yield candidate


@patches.wrap("torch._inductor.compile_fx:_compile_fx_inner")
def _compile(call: Call) -> Any:
    is_traced_afresh = value_at("torch._functorch.config:enable_autograd_cache") is False
    if is_traced_afresh and not call.kwargs.get("is_backward"):
        record_bypass(API, "framework-cache-off", function_name(), "AOTAutograd's cache is off")
    outer, _thread.compile = _thread.compile, (own := _Compile())
    start = time.monotonic()
    try:
        result = call()
        if own.slots and own.slots.request:
            own.slots.request.abandon("framework-declined", "torch could not save the graph")
        return result
    finally:
        _thread.compile = outer
        if own.slots:
            _seconds_by_graph[own.slots.key] = time.monotonic() - start
            if own.slots.request:
                own.slots.request.abandon("compile-failed")


@patches.wrap(f"{_CODE}:FxGraphCache.prepare_key")
def _prepare_key(call: Call) -> Any:
    result = call()
    if _thread.compile:
        with suppress(Exception):
            _thread.compile.declined = result[1].get("cache_bypass_reason", "")
    return result


@patches.wrap("torch._inductor.compile_fx:fx_codegen_and_compile")
def _generate_code(call: Call) -> Any:
    own = _thread.compile
    if not (own and own.is_counted):
        declined = own.declined if own else ""
        reason = "framework-declined" if declined else "framework-cache-off"
        record_bypass(API, reason, function_name(), declined or "Inductor's graph cache is off")
    return call()


@patches.wrap(f"{_CODE}:FxGraphCache.load_with_key", "key", "local", "is_backward")
def _load_graph(call: Call) -> Any:
    own, key, slots = _thread.compile, call["key"], None
    known = _take_known(key)
    name = function_name() + " (backward)" * bool(call["is_backward"])
    if not call["local"]:
        record_bypass(API, "framework-cache-off", name, "Inductor's local graph cache is off")
    elif own and known:
        # A rank that waited for a lock could keep the others waiting in a collective.
        slots = own.slots = Slots(GRAPH, name, key, known, lock=not machine.has_other_ranks())
        with guard(API, name):
            own.collectives = ranks.count_collectives()
    elif not own and _thread.slots:
        slots = Slots(GRAPH, name, key, None)
    outer, _thread.slots = _thread.slots, slots
    try:
        result = call()
        if slots and result[0] is not None:
            slots.hit(sys.modules[_CODE].FxGraphCache)
        elif slots:
            slots.missed()
        return result
    finally:
        _thread.slots = outer
        if slots:
            slots.refuse() if slots.known else slots.close()


@patches.wrap(f"{_AUTOGRAD}:AOTAutogradCache.try_load | {_AUTOGRAD}:AOTAutogradCache.load")
def _load_autograd(call: Call) -> Any:
    counters = sys.modules["torch._dynamo.utils"].counters["aot_autograd"]
    outer = _thread.slots, _thread.is_tracing
    hits, _thread.slots, _thread.is_tracing = counters["autograd_cache_hit"], None, True
    try:
        result = call()
        if slots := _thread.slots:
            if counters["autograd_cache_hit"] > hits:
                _forget(slots)
                slots.hit(sys.modules[_AUTOGRAD].AOTAutogradCache)
            else:
                slots.missed()
        return result
    finally:
        _thread.slots, _thread.is_tracing = outer


@patches.wrap(f"{_AUTOGRAD}:AOTAutogradCache._lookup", "key", "local")
def _look_up_autograd(call: Call) -> Any:
    """Takes no lock, which would be held through the forward pass and its collectives."""
    key = call["key"]
    if _thread.is_tracing and (known := _take_known(key)) and call["local"]:
        _thread.slots = Slots(AUTOGRAD, function_name(), key, known)
        _unsaved[key].append(_thread.slots)
    return call()


def _forget(slots: Slots) -> None:
    _unsaved[slots.key].remove(slots)
    if not _unsaved[slots.key]:
        del _unsaved[slots.key]


def _save(call: Call, slots: Slots | None) -> Any:
    """Only what this call writes is published: an app can write graphs there too."""
    outer, _thread.saving = _thread.saving, slots
    try:
        return call()
    finally:
        _thread.saving = outer


@patches.wrap(f"{_CODE}:FxGraphCache._save_graph", "key")
def _save_graph(call: Call) -> Any:
    return _save(call, _thread.compile.slots if _thread.compile else None)


@patches.wrap(f"{_AUTOGRAD}:AOTAutogradCache.save", "key", "entry")
def _save_autograd(call: Call) -> Any:
    slots = _unsaved[call["key"]][-1] if call["key"] in _unsaved else None
    if not slots:
        return _save(call, None)
    _forget(slots)
    slots.missed()
    with guard(API, slots.name):
        if slots.request:
            slots.request.took(_tracing_seconds(call["entry"]))
    try:
        return _save(call, slots)
    finally:
        if slots.request:
            slots.request.abandon("framework-declined", "torch could not save the traced graph")


def _tracing_seconds(entry: Any) -> float:
    """Returns an AOTAutograd entry's time less that of its graphs, which count for themselves."""
    graphs = (
        getattr(g, "fx_graph_cache_info", ("",))[0] for g in (entry.compiled_fw, entry.compiled_bw)
    )
    total: float = (entry.forward_time_taken_ns + entry.backward_time_taken_ns) / 1e9
    return total - sum(_seconds_by_graph.pop(key, 0) for key in graphs)


def _write_to_local_cache(call: Call) -> Any:
    slots = _thread.saving
    if slots and slots.key == call["key"]:
        with guard(API, slots.name):
            if slots.sort == GRAPH:
                slots.publish(sys.modules[_CODE].FxGraphCache, call["content"], _check_collectives)
            else:
                slots.publish(sys.modules[_AUTOGRAD].AOTAutogradCache, call["content"])
    return call()


def _check_collectives() -> None:
    if _thread.compile and ranks.count_collectives() != _thread.compile.collectives:
        raise Bypass("ranks-compile-together", "a collective ran during the compile")


for _cache in (f"{_CODE}:FxGraphCache", f"{_AUTOGRAD}:AOTAutogradCache"):
    patches.wrap(f"{_cache}._write_to_local_cache", "key", "content")(_write_to_local_cache)


@atexit.register
def _count_unsaved() -> None:
    for slots in (slots for pending in list(_unsaved.values()) for slots in pending):
        if slots.request:
            slots.request.took(0)
            slots.request.abandon(
                "framework-declined", "torch saves tracing only after a backward pass"
            )


os.register_at_fork(after_in_child=_unsaved.clear)
