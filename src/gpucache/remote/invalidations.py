"""Invalidation across a fleet.

A tombstone takes each entry's place, so that older copies can't be uploaded again. A list of the
latest keys, which every agent reads as it starts, has hosts drop the copies that they hold.

    a record of the list: its time is the date, and its body is key[16]*
"""

import time
from collections.abc import Sequence

from gpucache import entries, progress
from gpucache.remote.client import CLOCK_SKEW_NS, Found, Remote
from gpucache.remote.local import Local
from gpucache.remote.records import NO_KEY, Name, Record
from gpucache.remote.workers import in_parallel, within
from gpucache.tuning import tables

LIST = Name("invalidated", NO_KEY)
# Every start reads the list and checks each key, and each record costs a signature.
_MAX_KEYS = 16384
_MAX_RECORDS = 128


def publish(remote: Remote, keys: Sequence[str]) -> int:
    remote.require_writable()
    if not keys:
        return 0
    now, patience = time.time_ns(), remote.backend.request_limit
    dates = in_parallel(lambda key: _bury(remote, key, now), keys, 16, patience)
    date = max(progress.track(dates, "Invalidating", len(keys)))
    added = remote.trust.sign(Record(LIST, date, bytes.fromhex("".join(keys[:_MAX_KEYS]))))

    def change(existing: list[Record]) -> list[Record] | None:
        if added in existing:
            return None
        kept, room = [], 16 * _MAX_KEYS
        for record in [added, *existing][:_MAX_RECORDS]:
            room -= len(record.body)
            kept += [record] if room >= 0 else []
        return kept

    within(patience, lambda: remote.update(LIST, change, shared=True))
    return len(keys)


def _bury(remote: Remote, key: str, now: int) -> int:
    """Returns the date, which covers an entry from a host whose clock is ahead of ours."""
    date = now
    for kind in ("result", "step", "recipe", tables.KIND):
        name = Name(kind, key)

        def change(existing: list[Record], name: Name = name) -> list[Record] | None:
            nonlocal date
            if not existing and name.kind != "result":
                return None
            date = max([date, *(r.time_ns for r in existing if r.time_ns < now + CLOCK_SKEW_NS)])
            return [remote.trust.sign(Record(name, date, b"", tombstone=True))]

        remote.update(name, change)
    return date


def fetch(remote: Remote) -> Found:
    """Reads the list into `remote.invalidated`."""
    (found,) = remote.read([LIST])
    dates: dict[str, int] = {}
    for record in sorted(found.records, key=lambda record: record.time_ns):
        digits = record.body[: 16 * _MAX_KEYS].hex()
        dates |= {digits[at : at + 32]: record.time_ns for at in range(0, len(digits) - 31, 32)}
    remote.invalidated = dates
    return found


def drop_copies(remote: Remote, local: Local) -> int:
    """Removes the results that were made before their invalidation. Returns how many."""
    for key in remote.invalidated.keys() & tables.keys(local.root):
        tables.forget(local.root, key, remote.invalidated[key])
    stale = [
        key
        for key, date in remote.invalidated.items()
        if (created_ns := local.created_ns(Name("result", key))) is not None and created_ns <= date
    ]
    return entries.remove(local.root, stale).entries if stale else 0
