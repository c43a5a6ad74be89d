"""Brings entries from the remote into the store: when an app asks, and before it does."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress

from gpucache._core import lib
from gpucache.errors import Error
from gpucache.remote import kinds, profiles
from gpucache.remote.client import Found
from gpucache.remote.link import Link
from gpucache.remote.profiles import MAX_ITEMS, Item, Profile
from gpucache.remote.records import Name, Record
from gpucache.remote.server import Reply
from gpucache.remote.workers import Workers
from gpucache.store import entries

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
        # Prefetches that have begun, by what an app would ask for. Each gives the size it brought.
        self._begun: dict[Name, Future[int]] = {}
        # Storing is many short calls into the core. More at once only fight over the GIL.
        self._storing = threading.Semaphore(4)

    def get(self, run: str, name: Name) -> Reply:
        """For an app that is waiting."""
        link = self._link
        if prefetch := self._begun.pop(name, None):
            if link.readable:
                link.wait(run, prefetch, int)
            return Reply(lib.GC_REPLY_PREFETCHED)
        if not link.readable:
            return Reply()
        future = self._workers.submit(self._fetch, run, name)
        return Reply(sealed=self.seal(name, link.wait(run, future, size_of) or []))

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
        """Stores a result with its set. A manifest's other sets may be of no use on this host."""
        records = self._link.note(run, found).records
        if records and records[0].name.kind != "manifest":
            self._link.note_fetched(records[0].name.key)
            # The app is served from memory, so a store that can't be written loses it nothing.
            with suppress(Error), self._storing:
                for record in records if self._stores else ():
                    self._link.local.install(record)
        return records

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
        if len(self._begun) > MAX_ITEMS:
            self._begun.clear()
        largest = max((item.size for item in wanted), default=0)
        workers = Workers(max(1, min(link.remote.backend.width, _BYTES_IN_FLIGHT // (largest + 1))))
        jobs = [
            (batch[0].urgent, workers.submit(self._fetch_batch, profile.run, batch))
            for batch in self._batches(wanted)
        ]
        left = reversed(range(len(jobs)))  # the last one to end checks the caps
        for _, job in jobs:
            job.add_done_callback(lambda _: None if next(left) else link.local.trim())
        return [job for urgent, job in jobs if urgent]

    def _missing(self, profile: Profile) -> Iterator[Item]:
        link = self._link
        room = link.settings["max_size"] // _SHARE_OF_CAPS
        files = link.settings["max_files"] // _SHARE_OF_CAPS
        for item in list((profile.listed or {}).values()):
            room, files = room - item.size, files - len({item.name, item.asked_as})
            if min(room, files) < 0:
                return
            if not any(store.has_file(item.name) for store in (link.local, *link.seeds)):
                yield item

    def _batches(self, items: list[Item]) -> Iterator[list[Item]]:
        batch: list[Item] = []
        size = 0
        for item in items:
            full = len(batch) == self._link.remote.backend.batch or size + item.size > _BATCH_BYTES
            if batch and full:
                yield batch
                batch, size = [], 0
            batch.append(item)
            size += item.size
        yield from [batch] if batch else []

    def _fetch_batch(self, run: str, batch: list[Item]) -> None:
        link = self._link
        # The app may have got there first.
        batch = [item for item in batch if not link.local.has_file(item.name)]
        if link.reads.paused or not batch:
            return
        futures: list[Future[int]] = [Future() for _ in batch]
        self._begun.update(zip((item.asked_as for item in batch), futures, strict=True))
        try:
            with link.attempt(link.reads, run):
                answers = link.remote.read([item.name for item in batch])
                for future, found in zip(futures, answers, strict=True):
                    future.set_result(size_of(self.take(run, found)))
        finally:
            for future in futures:
                if not future.done():
                    future.set_result(0)
