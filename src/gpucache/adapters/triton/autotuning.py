"""Caches the timings of Triton's autotuner, by GPU model and driver.

On a hit the autotuner runs as ever, but each benchmark returns its stored timing at once. So its
hooks, its choice and its messages stay its own."""

import json
import math
import numbers
import os
import threading
import time
from typing import Any

from .. import machine
from ..faults import Bypass, guard
from ..request import Request
from ..seams import Call, Patches
from .installation import triton_key
from .own_files import new_request, next_file_is_copy, triton
from .references import References, is_jit

patches = Patches()
patches.need("triton._C.libtriton:get_cache_invalidating_env_vars")
_TUNER = "triton.runtime.autotuner:Autotuner"


class _Tuning:
    """One choice among `configs`. The look-up waits until Triton first asks for a timing."""

    def __init__(self, tuner: Any, configs: list[Any], arguments: dict[str, Any]) -> None:
        self.tuner, self.configs, self._arguments = tuner, configs, arguments
        self.request: Request | None = None
        self.stored: list[Any] | None = None
        self.timings: list[Any] = []
        self.seconds: list[float] = []

    def look_up(self) -> None:
        arguments, self._arguments = self._arguments, {}
        name = self.tuner.base_fn.__name__
        if not arguments:
            return
        with guard("triton", name):
            self.request = new_request("autotuning", name)
            try:
                _add_inputs(self.request, self.tuner, self.configs, arguments)
                # A subclass may stop after some configurations, and we would not learn of that.
                is_plain = type(self.tuner) is triton().runtime.autotuner.Autotuner
                if outputs := self.request.begin(lock=is_plain and not machine.has_other_ranks()):
                    self.stored = _parse(outputs["timings"], len(self.configs))
            except Exception:
                self.request.close()
                raise

    def finish(self) -> None:
        assert self.request
        if self.stored:
            self.request.served()
            next_file_is_copy(True)
            return
        best = self.timings.index(min(self.timings))
        # The best configuration's kernel is looked up after a hit too, and counts for itself.
        self.request.took(sum(self.seconds) - self.seconds[best])
        if math.isinf(min(map(_median, self.timings))):
            self.request.abandon("compile-failed")
        else:
            next_file_is_copy(self.request.commit({"timings": json.dumps(self.timings).encode()}))

    def end(self) -> None:
        _thread.tuning = None
        if self.request:
            self.request.close()


class _Thread(threading.local):
    tuning: _Tuning | None = None


_thread = _Thread()


def _kernel_of(tuner: Any) -> Any:
    kernel = tuner.fn
    while not is_jit(kernel):
        kernel = kernel.fn
    return kernel


def _keyed_arguments(tuner: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns what the choice depends on. It holds no tensor, so that the app can free them."""
    # A configuration that fits one value of a constant may run out of resources with another.
    constants = {parameter.name for parameter in _kernel_of(tuner).params if parameter.is_constexpr}
    return {
        name: given[name] if name in constants else _keyed_part(given[name], name in tuner.keys)
        for name in tuner.arg_names
        if name in given
    }


def _keyed_part(value: Any, is_listed: bool) -> Any:
    """`is_listed` says whether the tuner's `key` names the argument."""
    if isinstance(value, tuple):
        return tuple(_keyed_part(item, is_listed) for item in value)
    if value is None or is_jit(value) or isinstance(value, triton().language.constexpr):
        return value
    if hasattr(value, "dtype") and not isinstance(value, numbers.Number):
        return str(value.dtype)
    if not is_listed:
        return ...
    return value if isinstance(value, numbers.Number) else str(value)


def _median(timing: Any) -> float:
    return float(timing[0] if isinstance(timing, list | tuple) else timing)


def _parse(data: bytes, count: int) -> list[Any]:
    timings = [list(map(float, t)) if isinstance(t, list) else float(t) for t in json.loads(data)]
    if len(timings) != count:
        raise ValueError("the entry has the wrong number of timings")
    return timings


def _add_inputs(
    request: Request, tuner: Any, configs: list[Any], arguments: dict[str, Any]
) -> None:
    if os.environ.get("TRITON_CACHE_AUTOTUNING") and not tuner.cache_results:
        raise Bypass("framework-cache-off", "TRITON_CACHE_AUTOTUNING is off")
    if triton().knobs.runtime.interpret or triton().knobs.compilation.override:
        raise Bypass("framework-debugging", "kernels are interpreted or overridden")
    # Triton's own benchmark runs a kernel as often as each rank's clock allows. So only the app's
    # code can keep the ranks in step, and then a rank that skipped it would leave the rest waiting.
    hooks = tuner._do_bench, tuner.user_defined_pre_hook, tuner.user_defined_post_hook
    if machine.has_other_ranks() and any((*hooks, *(config.pre_hook for config in configs))):
        raise Bypass(
            "ranks-compile-together", "the autotuner has a hook or a benchmark of the app's"
        )
    driver = triton().runtime.driver.active
    backend = triton().compiler.make_backend(driver.get_current_target())
    kernel, references = _kernel_of(tuner), References()
    request.add("source", kernel.cache_key + references.text(kernel))
    request.add("installation", triton_key() + backend.hash())
    for name, value in arguments.items():
        text = references.text(value)
        shown = value if isinstance(value, str) else text
        request.add("argument", f"{name}={text}", shown=f"{name}={shown}")
    for config in configs:
        request.add("configuration", f"{config} {references.text(config.kwargs)}", shown=config)
    for name, value in sorted(triton()._C.libtriton.get_cache_invalidating_env_vars().items()):
        request.show("variable", f"{name}={value}")
    machine.add_gpu(request)
    # This tells apart the models of one host, and the slices of one card.
    properties = driver.utils.get_device_properties(driver.get_current_device())
    request.show("multiprocessors", properties["multiprocessor_count"])


@patches.wrap(f"{_TUNER}.prune_configs", "kwargs")
def _prune_configs(call: Call) -> Any:
    """Triton calls this once for each new problem, before any benchmark."""
    configs, tuner = call(), call["self"]
    if _thread.tuning:
        _thread.tuning.end()
    if isinstance(configs, list | tuple) and len(configs) > 1:
        with guard("triton"):
            arguments = _keyed_arguments(tuner, {**tuner.nargs, **call["kwargs"]})
            _thread.tuning = _Tuning(tuner, list(configs), arguments)
    return configs


@patches.wrap(f"{_TUNER}.check_disk_cache", "bench_fn")
def _check_disk_cache(call: Call) -> Any:
    tuning = _thread.tuning
    if not tuning or tuning.tuner is not call["self"]:
        return call()
    try:
        tuning.look_up()
        if tuning.stored:
            call["bench_fn"]()
            return True
        return call()
    finally:
        tuning.end()


@patches.wrap(f"{_TUNER}._bench", "config")
def _bench(call: Call) -> Any:
    tuning = _thread.tuning
    if not tuning or tuning.tuner is not call.args[0]:
        return call()
    position, goes_on = len(tuning.timings), False
    try:
        if call.kwargs.get("config") is not tuning.configs[position]:
            return call()
        tuning.look_up()
        start = time.monotonic()
        timing = tuning.stored[position] if tuning.stored else call()
        tuning.timings.append(timing)
        tuning.seconds.append(time.monotonic() - start)
        goes_on = len(tuning.timings) < len(tuning.configs)
        if not goes_on and tuning.request and tuning.request.is_open:
            with guard("triton", tuning.request.name):
                tuning.finish()
        return timing
    finally:
        if not goes_on:
            tuning.end()
