"""A store on this machine, as a source of records and a place for them."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from gpucache import _native
from gpucache._core import ffi, lib
from gpucache.errors import Error
from gpucache.remote import kinds
from gpucache.remote.kinds import KINDS
from gpucache.remote.records import Name, Record
from gpucache.store import entries, kept

# Caps are checked after this share of them has been written, or sooner.
_OVERSHOOT = 256
_FILES_PER_CHECK = 32
# More than a manifest takes beyond its sets, for each.
_SET_OVERHEAD = 256

# "newer" means that a later release's file is in the record's place.
Outcome = Literal["stored", "present", "malformed", "too-large", "newer"]


class Local:
    def __init__(self, root: str, config: Any = None) -> None:
        """`config` is a gc_config whose caps hold for what is installed."""
        self.root, self._config = root, config
        self._path = os.fsencode(root)
        self._files = self._bytes = 0
        self._newest = _native.digest("0" * 32)

    def created_ns(self, name: Name) -> int | None:
        """None unless a sound file is there."""
        if not self.has_file(name):
            return None
        with ffi.gc(ffi.new("gc_entry *"), lib.gc_entry_free) as entry:
            where = self._path, entries.KINDS.index(name.kind), _native.digest(name.key)
            if lib.gc_store_get(*where, lib.GC_GET_AS_STORED, entry):
                return None
            return int(lib.gc_field_number(entry.meta, b"created_ns", 0))

    def has_file(self, name: Name) -> bool:
        """A quick guess, which reads nothing."""
        return os.access(self._file(name), os.F_OK)

    def _file(self, name: Name) -> str:
        return f"{self.root}/store-v1/{name.key[:2]}/{name}"

    def sealed(self, name: Name) -> bytes | None:
        return entries.read_sealed(self.root, name.kind, name.key)

    def sets(self, key: str) -> dict[str, bytes]:
        """A manifest's sealed sets, by the key of the result that each names."""
        manifest = entries.read(self.root, "manifest", key)
        found = (sealed for _, sealed in (manifest.payload if manifest else ()))
        return {kinds.meta(sealed, "result")[0].hex(): sealed for sealed in found}

    def parcel(self, name: Name, with_recipe: bool = False) -> list[Record]:
        """An entry and what serves it, in the order to store them. Empty if it is not here."""
        if keeper := KINDS[name.kind].keeper:
            return [
                Record(name, kinds.number(*kinds.meta(sealed, "created_ns")), sealed)
                for sealed in sorted(keeper.load(self.root, name.key))
            ]
        sealed = self.sealed(name)
        if sealed is None:
            return []
        created, manifest = kinds.meta(sealed, "created_ns", "manifest")
        time_ns = kinds.number(created)
        records = [Record(name, time_ns, sealed)]
        if len(manifest) == lib.GC_DIGEST_SIZE and (own := self.sets(manifest.hex()).get(name.key)):
            records.append(Record(Name("manifest", manifest.hex()), time_ns, own))
        if with_recipe and (recipe := self.sealed(Name("recipe", name.key))):
            records.append(Record(Name("recipe", name.key), time_ns, recipe))
        return records

    def kept_names(self) -> Iterator[Name]:
        """What the kinds outside the shards have."""
        for kind, row in KINDS.items():
            for key in sorted(row.keeper.keys(self.root)) if row.keeper else ():
                yield Name(kind, key)

    def install(self, record: Record) -> bool:
        """Merges in a verified record. False if that changed nothing.

        Call `trim` after the last one."""
        return self.offer(record) == "stored"

    def offer(self, record: Record) -> Outcome:
        """As `install`, but says what became of it."""
        return self.offer_all([record])[0]

    def offer_all(self, records: Iterable[Record]) -> list[Outcome]:
        with _native.store_descriptor(self.root, create=True) as store:
            if store < 0:
                raise self._failure()
            return [self._offer(store, record) for record in records]

    def _failure(self) -> Error:
        return Error(f"can't write to {self.root}: {os.strerror(ffi.errno)}")

    def _offer(self, store: int, record: Record) -> Outcome:
        name, size = record.name, len(record.body)
        if keeper := KINDS[name.kind].keeper:
            if kinds.is_malformed(record):
                return "malformed"
            if keeper.put(self.root, record.body):
                return "stored"
            return "newer" if kept.is_newer(kept.read_bytes(self.root, *name)) else "present"
        cap = self._config.max_size if self._config else 1 << 62
        if size > cap:
            return "too-large"
        if self._has(record):
            return "present"
        data, key = _native.span(record.body), _native.digest(name.key)
        if name.kind == "manifest":
            status = lib.gc_manifest_add(store, data, cap)
        else:
            status = lib.gc_store_put(store, entries.KINDS.index(name.kind), key, data)
        if status == lib.GC_FAILED:
            raise self._failure()
        if status == lib.GC_DAMAGED:
            return "malformed"
        if name.kind != "manifest":
            self._newest = key
        self._files += 1
        self._bytes += size
        if self._config and (
            self._files >= min(_FILES_PER_CHECK, self._config.max_files // _OVERSHOOT)
            or self._bytes >= cap // _OVERSHOOT
        ):
            self.trim()
        return "stored" if status == lib.GC_OK else "newer"

    def _has(self, record: Record) -> bool:
        if record.name.kind == "manifest":
            return self.has_file(record.name) and record.body in self.sets(record.name.key).values()
        created_ns = self.created_ns(record.name)
        return created_ns is not None and created_ns >= record.time_ns

    def has_room(self, size: int, files: int) -> bool:
        """For that many records of that size in all, whatever their kinds."""
        return max(self._excess(size + files * _SET_OVERHEAD, files)) <= 0

    def _excess(self, size: int, files: int) -> tuple[int, int]:
        """How far over the caps the store would be with that much more."""
        with _native.store_descriptor(self.root) as store:
            if store >= 0:
                usage = lib.gc_shards_usage(store, ffi.new("gc_usage[]", lib.GC_SHARDS), True)
                size, files = size + usage.bytes, files + usage.files
        return size - self._config.max_size, files - self._config.max_files

    def make_room(self, coming: Iterable[Record]) -> bool:
        """Removes the least recently used of the other entries until these fit, if they can.

        Eviction draws at random, and would take some of them as they came in."""
        size, new, spared = 0, set(), set()
        for record in coming:
            name, length = record.name, len(record.body)
            spared.add(name.key)
            if KINDS[name.kind].keeper or length > self._config.max_size or self._has(record):
                continue
            if not self.has_file(name):
                new.add(name)
            elif name.kind != "manifest":
                length -= os.path.getsize(self._file(name))
            size += length + _SET_OVERHEAD * (name.kind == "manifest")
        others = sorted(
            (entry.last_used, entry.key, entry.size, entry.files)
            for entry in entries.scan(self.root, everything=True)
            if entry.key not in spared
        )[::-1]
        # An entry's share of a manifest is an estimate, so one round may fall short.
        while others and max(excess := self._excess(size, len(new))) > 0:
            doomed = []
            while others and max(excess) > 0:
                _, key, freed, files = others.pop()
                doomed.append(key)
                excess = excess[0] - freed, excess[1] - files
            entries.remove(self.root, doomed)
        return max(self._excess(size, len(new))) <= 0

    def trim(self) -> None:
        """Brings the store back under its caps."""
        if self._config and self._files:
            self._files = self._bytes = 0
            with _native.store_descriptor(self.root) as store:
                lib.gc_evict(store, self._config, self._newest)
