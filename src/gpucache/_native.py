"""Moves bytes, text and fields between Python and the C core."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpucache._core import ffi, lib


def text(pointer: Any) -> str:
    return os.fsdecode(ffi.string(pointer))


def to_bytes(span_or_buf: Any) -> bytes:
    return bytes(ffi.buffer(span_or_buf.data, span_or_buf.size)) if span_or_buf.size else b""


def span(data: bytes) -> Any:
    """A gc_span over `data`, which the caller must keep alive."""
    return lib.gc_span_of(ffi.from_buffer(data), len(data))


@contextmanager
def buffer() -> Iterator[Any]:
    """An empty gc_buf."""
    buf = ffi.new("gc_buf *")
    try:
        yield buf
        if buf.failed:
            raise MemoryError
    finally:
        lib.gc_buf_free(buf)


@contextmanager
def store_descriptor(root: str, create: bool = False) -> Iterator[int]:
    """The descriptor from gc_layout_open, or -1 where there is no store."""
    fd: int = lib.gc_layout_open(os.fsencode(root), create)
    try:
        yield fd
    finally:
        if fd >= 0:
            os.close(fd)
