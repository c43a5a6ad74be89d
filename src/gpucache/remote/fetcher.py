"""Brings an entry from the remote into the store, for an app that asks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from gpucache._core import lib
from gpucache.errors import Error
from gpucache.remote import kinds
from gpucache.remote.client import Found
from gpucache.remote.link import Link
from gpucache.remote.profiles import MAX_ITEMS
from gpucache.remote.records import Name, Record
from gpucache.remote.server import Reply
from gpucache.remote.workers import Workers
from gpucache.store import entries

# Called when an app begins to wait for it. The future gives the size that it brought.
Prefetch = Callable[[], Future[int]]


def size_of(records: Sequence[Record]) -> int:
    return sum(len(record.body) for record in records)


class Fetcher:
    def __init__(self, link: Link) -> None:
        self._link, self._stores = link, not link.settings["read_only"]
        self._workers = Workers(64)
        self._begun: dict[Name, Prefetch] = {}

    def expect(self, prefetches: dict[Name, Prefetch]) -> None:
        """Those that have begun, by what an app would ask for."""
        if len(self._begun) > 2 * MAX_ITEMS:
            self._begun.clear()
        self._begun.update(prefetches)

    def get(self, run: str, name: Name) -> Reply:
        """For an app that is waiting."""
        link = self._link
        if prefetch := self._begun.pop(name, None):
            if link.readable:
                link.wait(run, prefetch(), int)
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
            if self._stores:
                with suppress(Error):
                    self._link.local.offer_all(records)
        return records
