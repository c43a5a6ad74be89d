"""What an entry was compiled from: its key's inputs, and the files that the compile looked at."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from gpucache import _native
from gpucache._core import ffi, lib
from gpucache.store import entries
from gpucache.store.entries import Entry

_STATES = {
    lib.GC_DEP_MISSING: "missing",
    lib.GC_DEP_READ: "read",
    lib.GC_DEP_VARIABLE: "variable",
}


class Input(NamedTuple):
    label: str
    digest: bytes
    text: str  # empty for what is too large to show, such as a source


class Dependency(NamedTuple):
    path: str
    state: str  # read, missing, variable or seen
    digest: bytes


def of(entry: Entry) -> list[Input]:
    """See native/inputs.h."""
    size = lib.GC_DIGEST_SIZE
    return [
        Input(label, value[:size], os.fsdecode(value[size:]))
        for label, value in _native.fields(_meta_value(entry, b"inputs"))
    ]


def dependencies(root: str, entry: Entry) -> list[Dependency]:
    return next(dependency_history(root, entry), [])


def dependency_history(root: str, entry: Entry) -> Iterator[list[Dependency]]:
    """The entry's own dependency set, then those recorded before it for the same inputs."""
    key = _meta_value(entry, b"manifest")
    manifest = entries.read(root, "manifest", key.hex()) if len(key) == lib.GC_DIGEST_SIZE else None
    reached = False
    for _, sealed in manifest.payload if manifest else ():
        if one := entries.unseal(sealed):
            reached |= dict(one.meta).get("result", b"").hex() == entry.key
            if reached:
                yield list(_decode(dict(one.payload).get("paths", b"")))


def _meta_value(entry: Entry, label: bytes) -> bytes:
    return _native.to_bytes(lib.gc_field_get(_native.span(entry.meta), label))


def _decode(paths: bytes) -> Iterator[Dependency]:
    reader, dep = ffi.new("gc_reader *", lib.gc_reader_of(_native.span(paths))), ffi.new("gc_dep *")
    while lib.gc_dep_next(reader, dep):
        state = _STATES.get(dep.state, "seen")
        yield Dependency(_native.text(dep.path), state, bytes(dep.digest.bytes))
