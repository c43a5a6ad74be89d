"""What the three compilers share.

They are called through ctypes. cuda-python picks a library by itself and has no way to pass a null
name, while a replay needs the very release, and the very arguments, that the app used."""

import ctypes
from typing import Any

from gpucache.warm import Skip
from gpucache.warm.replay import Base


def strings(values: list[bytes]) -> Any:
    return (ctypes.c_char_p * len(values))(*values)


class Compiler(Base):
    log_getter = ""
    option_errors: tuple[int, ...] = ()

    def __init__(self, where: str) -> None:
        self.lib = ctypes.CDLL(where)

    def function(self, name: str) -> Any:
        return getattr(self.lib, name)

    def call(self, name: str, handle: ctypes.c_void_p, *arguments: Any) -> None:
        self.check(self.function(name)(handle, *arguments), handle)

    def check(self, code: int, handle: ctypes.c_void_p) -> None:
        if code:
            lines = self._log(handle).splitlines() if handle else []
            line = next((line for line in lines if "error" in line.lower()), f"error {code}")
            raise Skip("option-refused" if code in self.option_errors else "compile-failed", line)

    def _log(self, handle: ctypes.c_void_p) -> str:
        size = ctypes.c_size_t()
        self.function(f"{self.log_getter}Size")(handle, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        self.function(self.log_getter)(handle, log)
        return log.value.decode(errors="replace")
