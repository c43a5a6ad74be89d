"""Checks every file of a store as a look-up would, and removes the damaged ones."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpucache import _native
from gpucache._core import ffi, lib
from gpucache.errors import Error
from gpucache.store import entries, kept, labels
from gpucache.tuning import tables

_KEPT: dict[str, kept.Decoder] = {labels.KIND: labels.decode, tables.KIND: tables.decode}


class Fault(NamedTuple):
    key: str
    kind: str  # result, recipe, manifest, step, label or tuning
    status: str  # damaged or unreadable
    removed: bool


@dataclass
class Verification:
    entries: int = 0
    files: int = 0
    newer: int = 0  # files of a later release, which this one can't judge
    faults: list[Fault] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether no fault is left."""
        return all(fault.removed for fault in self.faults)


def verify(root: str, repair: bool, task: str | None = None) -> Verification:
    found = Verification()
    for kind, key, code in _check_each(root, task):
        if code == lib.GC_ABSENT:
            continue
        found.files += 1
        found.entries += kind == "result"
        found.newer += code == lib.GC_NEWER
        if code in (lib.GC_DAMAGED, lib.GC_FAILED):
            removed = repair and code == lib.GC_DAMAGED
            found.faults.append(Fault(key, kind, entries.STATUSES[code], removed))
    doomed = [fault for fault in found.faults if fault.removed]
    entries.remove(root, [fault.key for fault in doomed if fault.kind not in ("recipe", *_KEPT)])
    for fault in doomed:
        if fault.kind == "recipe":
            _remove_recipe(root, fault.key)
        elif fault.kind in _KEPT:
            _remove_kept(root, fault.kind, fault.key)
    return found


def _check_each(root: str, task: str | None) -> Iterator[tuple[str, str, int]]:
    path = os.fsencode(root)
    for kind, key in entries.files(root, task):
        yield kind, key, lib.gc_catalog_check(path, entries.KINDS.index(kind), _native.digest(key))
    for kind, decode in _KEPT.items():
        try:
            keys = kept.keys(root, kind)
        except OSError as error:
            raise Error(f"can't read {error.filename}: {error.strerror}") from None
        for key in keys:
            yield kind, key, kept.check(root, kind, key, decode)


def _remove_kept(root: str, kind: str, key: str) -> None:
    try:
        kept.remove_damaged(root, kind, key, _KEPT[kind])
    except OSError as error:
        raise Error(f"can't remove {kept.path_of(root, kind, key)}: {error.strerror}") from None


def _remove_recipe(root: str, key: str) -> None:
    """Its result still serves."""
    shard = ffi.new("gc_shard *")
    with _native.store_descriptor(root) as store, _native.buffer() as listing:
        if lib.gc_shard_open(shard, store, int(key[:2], 16), False):
            lib.gc_shard_recount(shard, listing)
            lib.gc_shard_remove(shard, lib.GC_RECIPE, _native.digest(key))
            lib.gc_shard_close(shard)
    cause = os.strerror(ffi.errno)
    if (
        lib.gc_catalog_check(os.fsencode(root), lib.GC_RECIPE, _native.digest(key))
        == lib.GC_DAMAGED
    ):
        raise Error(f"can't remove a damaged recipe from {root}: {cause}")
