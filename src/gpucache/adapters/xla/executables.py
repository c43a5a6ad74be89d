"""Caches JAX's executables, however quick their compiles. They pass through no folder."""

import inspect
import sys
import threading
import time
from typing import Any

from ..faults import Bypass, guard, record_bypass
from ..request import Outputs, Request, recaches
from ..seams import Call, Patches
from . import keys, originals, vote

patches = Patches(originals.patches)
patches.need("jax._src.compiler:_cache_write", "jax._src.compiler:distributed.global_state.client")


class _Compile:
    """One call of JAX's compile_or_get_cached."""

    def __init__(self, call: Call) -> None:
        self.call, self.has_looked_up = call, False
        self.request: Request | None = None
        self.compile_id, self.start = "", time.monotonic()

    @property
    def devices(self) -> list[Any]:
        return list(self.call["executable_devices"])

    def look_up(self, read: Call) -> tuple[Any, int] | None:
        """Returns an executable and its compile's seconds, as JAX's own cache does."""
        name, found, compile_id = read["module_name"], None, None
        processes = sorted({device.process_index for device in self.devices})
        with guard("xla", name):
            self.request = Request("xla", "executable", name.removeprefix("jit_"))
            try:
                outputs = self._begin(self.request, read, alone=len(processes) == 1)
            except Exception:
                self.request.close()
                raise
            if outputs and (found := self._load(self.request, outputs, read)):
                compile_id = outputs["compile-id"].decode()
        if len(processes) > 1 and not self._all_take(
            processes, compile_id, found[1] if found else 0
        ):
            if found and self.request:
                self.request.reject("ranks-disagreed")
            found = None
        if found and self.request:
            self.request.served()
        self.start = time.monotonic()
        return found

    def _begin(self, request: Request, read: Call, alone: bool) -> Outputs | None:
        compiler = sys.modules["jax._src.compiler"]
        # The releases that can't store a computation with callbacks pass them there, to refuse it.
        if self.call["host_callbacks"] and (
            "host_callbacks" in inspect.signature(compiler._cache_write).parameters
        ):
            raise Bypass("framework-declined", "the computation calls back into Python")
        if not alone and compiler.config.share_binary_between_hosts.value:
            raise Bypass("ranks-compile-together", "jax_share_binary_between_hosts is set")
        keys.add_inputs(
            request, read["cache_key"], read["backend"], read["compile_options"], self.devices
        )
        return request.begin(lock=alone, host_code=True)

    def _load(self, request: Request, outputs: Outputs, read: Call) -> tuple[Any, int] | None:
        arguments = [outputs["executable"], read["executable_devices"], read["compile_options"]]
        arguments += [self.call["host_callbacks"]] * bool(self.call["host_callbacks"])
        try:
            executable = read["backend"].deserialize_executable(*arguments)
            originals.keep(executable, outputs["executable"])
            return executable, int(outputs["seconds"])
        except Exception:
            request.reject()
            return None

    def _all_take(self, processes: list[int], compile_id: str | None, seconds: int) -> bool:
        state = sys.modules["jax._src.compiler"].distributed.global_state
        with guard("xla"):
            text = keys.program_text(self.call["computation"])
            ballot = vote.Vote(state.client, self.call["backend"].process_index(), processes, text)
            self.compile_id = ballot.decide(compile_id, seconds)
        return self.compile_id == vote.TAKE

    def publish(self, request: Request, executable: Any) -> None:
        seconds = int(time.monotonic() - self.start)
        serialize = getattr(
            type(executable), "serialize", self.call["backend"].serialize_executable
        )
        try:
            data = serialize(executable)
        except RuntimeError as error:
            raise Bypass("framework-declined", str(error)) from None
        request.explain_key(keys.key_parts(self.call["computation"], self.devices))
        request.commit(
            {"executable": data, "seconds": b"%d" % seconds, "compile-id": self.compile_id.encode()}
        )


class _Thread(threading.local):
    compile: _Compile | None = None


_thread = _Thread()


@patches.wrap(
    "jax._src.compiler:compile_or_get_cached",
    *("backend", "computation", "host_callbacks", "executable_devices"),
)
def _compile_or_get_cached(call: Call) -> Any:
    outer, _thread.compile = _thread.compile, (own := _Compile(call))
    try:
        executable = call()
        if not own.has_looked_up:
            record_bypass("xla", "framework-cache-off", "", "JAX's compilation cache is disabled")
        elif own.request and own.request.is_open:
            with guard("xla", own.request.name), own.request as request:
                own.publish(request, executable)
        return executable
    finally:
        _thread.compile = outer
        if own.request:
            own.request.abandon("compile-failed")


@patches.wrap(
    "jax._src.compiler:_cache_read",
    *("module_name", "cache_key", "compile_options", "backend", "executable_devices"),
)
def _cache_read(call: Call) -> Any:
    own = _thread.compile
    if not own or own.has_looked_up:
        return call()
    own.has_looked_up = True
    if found := own.look_up(call):
        return found
    # With other processes, all must ask JAX's own cache or none, and they may not all recache.
    if recaches() and not own.compile_id:
        return None, None
    executable, seconds = call()
    if executable is not None and own.request:
        own.request.abandon("framework-cache")
    return executable, seconds
