"""Remembers which vector instructions work. torch builds a library for each set, and at every start
tries to load each in a new Python."""

import sys
from contextlib import ExitStack, suppress
from typing import Any

from .. import machine
from ..seams import Call, Patches
from .installation import caches_are_off, new_request, without_installed_paths

patches = Patches()
_MODULE = "torch._inductor.cpu_vec_isa"
patches.need(f"{_MODULE}:_get_isa_dry_compile_fingerprint")


@patches.wrap(f"{_MODULE}:VecISA.check_build", "code")
def _check_build(call: Call) -> Any:
    if caches_are_off():
        return call()
    request = None
    with ExitStack() as stack:
        with suppress(Exception):
            started = stack.enter_context(new_request("CPU probe", str(call["self"])))
            compiler = sys.modules[_MODULE]._get_isa_dry_compile_fingerprint(
                call["self"].build_arch_flags()
            )
            started.add("source", f"{call['code']} {call['self'].build_macro()}")
            started.add("c++-compiler", without_installed_paths(compiler))
            machine.add_cpu(started)
            machine.add_libc(started)
            if started.begin(step=True):
                started.served()
                return True
            request = started
        # A failure may come from a full disk or a lack of memory, so only a success is kept.
        if (works := call()) and request:
            request.commit({"works": b"1"})
        return works
