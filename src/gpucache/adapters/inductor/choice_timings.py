"""Caches the timings with which max-autotune chooses among an op's implementations.

A graph's entry holds the choices, so these matter only when the graph has changed."""

import json
from contextlib import ExitStack
from typing import Any

from .. import machine
from ..faults import guard, record_bypass
from ..request import Request, recaches
from ..seams import Call, Patches
from . import ranks
from .installation import API, caches_are_off, new_request, torch

patches = Patches()


def _add_inputs(request: Request, call: Call) -> None:
    ranks.check_settings()
    request.show("input", call["inputs"])
    request.add("choices", [choice.hash_key() for choice in call["choices"]])
    request.add("system", call["self"].system["hash"])
    request.show("hint", call.get("hint_override"))
    matmul = torch().backends.cuda.matmul
    request.show("precision", getattr(matmul, "fp32_precision", None) or matmul.allow_tf32)
    if "cpu" in call["inputs"]:
        machine.add_cpu(request)
        request.show("thread-count", torch().get_num_threads())
    else:
        machine.add_gpu(request)


@patches.wrap(
    "torch._inductor.codecache:PersistentCache.lookup", "choices", "op", "inputs", "benchmark"
)
def _look_up(call: Call) -> Any:
    """With no `benchmark`, torch only asks whether it needs to compile the choices."""
    choices, benchmark, request = call["choices"], call["benchmark"], None
    if caches_are_off() or not torch()._inductor.config.autotune_local_cache:
        if benchmark:
            record_bypass(API, "framework-cache-off", call["op"], "the autotuning cache is off")
        return call()
    with ExitStack() as stack:
        with guard(API, call["op"]):
            started = stack.enter_context(new_request("timings", call["op"]))
            _add_inputs(started, call)
            collectives = ranks.count_collectives()
            if outputs := started.begin(lock=False):
                timings = dict(
                    zip(choices, map(float, json.loads(outputs["timings"])), strict=True)
                )
                if benchmark:
                    started.served()
                return timings
            request = started
        if not request:
            return call()

        def measure(choices: list[Any]) -> Any:
            timings = benchmark(choices)
            with guard(API, call["op"]), request:
                if ranks.count_collectives() == collectives:
                    data = json.dumps([timings[choice] for choice in call["choices"]])
                    request.commit({"timings": data.encode()})
            return timings

        if recaches():
            return measure(choices) if benchmark else {}
        return call.replacing(benchmark=measure) if benchmark else call()
