"""Brings entries from the remote into the store: when an app asks, and before it does."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress

from gpucache import entries
from gpucache.errors import Error
from gpucache.remote import kinds, profiles
from gpucache.remote.client import Found
from gpucache.remote.link import Link
from gpucache.remote.profiles import Item, Profile
from gpucache.remote.records import Name, Record
from gpucache.remote.workers import Workers

# An app asks for a result moments after its manifest.
_RECENT_SETS = 1024
_BATCH_BYTES = 4 << 20
_BYTES_IN_FLIGHT = 256 << 20
# Prefetching must not push the rest out of the store.
_SHARE_OF_CAPS = 2


def size_of(records: Sequence[Record]) -> int:
    return sum(len(record.body) for record in records)


class Fetcher:
    def __init__(self, link: Link) -> None:
        self._link, self._stores = link, not link.settings["read_only"]
        self._workers = Workers(64)
        self._in_flight: dict[Name, Future[list[Record]]] = {}
        self._sets: OrderedDict[str, Record] = OrderedDict()  # by the result that each names

    def get(self, run: str, name: Name) -> bytes:
        """A sealed entry for an app that is waiting, or nothing."""
        link, coming = self._link, self._in_flight.get(name)
        # A prefetch may have brought it since the app looked.
        if not coming and name.kind != "manifest" and (sealed := link.local.sealed(name)):
            self._store(self._set_for(name))
            return sealed
        if not link.readable:
            return b""
        future = coming or self._workers.submit(self._fetch, run, name)
        return self.seal(name, link.wait(run, future, size_of) or [])

    def seal(self, name: Name, records: list[Record]) -> bytes:
        """The file that a store would have for these records."""
        if not records:
            return b""
        if name.kind == "manifest":
            sets = [("set", record.body) for record in records]
            return entries.seal(entries.Contents("manifest", name.key, [], sets))
        self._link.patience.earn(kinds.number(*kinds.meta(records[0].body, "compile_ns")) / 1e9)
        return records[0].body

    def _fetch(self, run: str, name: Name) -> list[Record]:
        with self._link.attempt(self._link.reads, run):
            records = self.take(run, self._link.remote.read([name])[0])
            self._link.local.trim()
            return records
        return []

    def take(self, run: str, found: Found) -> list[Record]:
        """Stores a result with the set that names it. Other sets may be of no use on this host."""
        for record in self._link.note(run, found).records:
            if record.name.kind == "manifest":
                result = kinds.meta(record.body, "result")[0].hex()
                self._sets.pop(result, None)
                self._sets[result] = record
                if len(self._sets) > _RECENT_SETS:
                    self._sets.popitem(last=False)
            else:
                self._link.note_fetched(record.name.key)
                self._store([record, *self._set_for(record.name)])
        return found.records

    def _set_for(self, name: Name) -> list[Record]:
        record = self._sets.get(name.key)
        return [record] if record else []

    def _store(self, records: list[Record]) -> None:
        # The app is served from memory, so a store that can't be written loses it nothing.
        with suppress(Error):
            for record in records if self._stores else ():
                self._link.local.install(record)

    def prefetch(self, profile: Profile) -> list[Future[None]]:
        """Reads the profile, and sets about what is missing here. Returns the urgent jobs."""
        link = self._link
        try:
            with link.attempt(link.reads, profile.run):
                found = link.note(profile.run, link.remote.read([profile.name])[0])
                profile.listed = profiles.decode(found.records)
        finally:
            profile.asked.set()
        wanted = list(self._missing(profile)) if self._stores else []
        wanted.sort(key=lambda item: not item.urgent)
        largest = max((item.size for item in wanted), default=0)
        workers = Workers(max(1, min(link.remote.backend.width, _BYTES_IN_FLIGHT // (largest + 1))))
        jobs = [
            (batch[0].urgent, workers.submit(self._fetch_batch, profile.run, batch))
            for batch in self._batches(wanted)
        ]
        return [job for urgent, job in jobs if urgent]

    def _missing(self, profile: Profile) -> Iterator[Item]:
        link = self._link
        room = link.settings["max_size"] // _SHARE_OF_CAPS
        files = link.settings["max_files"] // _SHARE_OF_CAPS
        for item in list((profile.listed or {}).values()):
            room, files = room - item.size, files - len(item.names())
            if min(room, files) < 0:
                return
            if not any(store.has_file(item.name) for store in (link.local, *link.seeds)):
                yield item

    def _batches(self, items: list[Item]) -> Iterator[list[Item]]:
        batch: list[Item] = []
        for item in items:
            full = len(batch) == self._link.remote.backend.batch
            if batch and (full or item.size + sum(other.size for other in batch) > _BATCH_BYTES):
                yield batch
                batch = []
            batch.append(item)
        yield from [batch] if batch else []

    def _fetch_batch(self, run: str, batch: list[Item]) -> None:
        link = self._link
        if link.reads.paused:
            return
        # The app may have got there first. Each set must be at hand before its result is stored.
        batch = [item for item in batch if not link.local.has_file(item.name)]
        names = list(dict.fromkeys(name for item in batch for name in reversed(item.names())))
        futures: dict[Name, Future[list[Record]]] = {name: Future() for name in names}
        self._in_flight.update(futures)
        try:
            with link.attempt(link.reads, run):
                for name, found in zip(
                    names, link.remote.read(names) if names else (), strict=True
                ):
                    futures[name].set_result(self.take(run, found))
                link.local.trim()
        finally:
            for name, future in futures.items():
                self._in_flight.pop(name, None)
                if not future.done():
                    future.set_result([])
