"""Entries in one file. The same entries give the same bytes.

    bundle = "GPUB", u32 version, record*, end
    end    = a record of kind "end", whose body is the chain of the checksums before it

A bundle holds no paths: a file's place follows from its key."""

import os
import shutil
import stat
import struct
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

from gpucache import drafts, progress
from gpucache.errors import Error
from gpucache.remote import kinds, records
from gpucache.remote.link import record_error
from gpucache.remote.local import Local
from gpucache.remote.records import NO_KEY, Damaged, Name, Record
from gpucache.remote.selection import Selection
from gpucache.remote.trust import Trust
from gpucache.settings import Settings

VERSION = 1
_HEADER = struct.Struct("<4sI")
_END = Name("end", NO_KEY)
_NEWER = "a later gpucache wrote it; upgrade to import it"


@dataclass
class Tally:
    """Entries are results, tuning results and labels; the rest are counted as files only."""

    entries: int = 0
    files: int = 0
    bytes: int = 0

    def add(self, record: Record) -> None:
        self.entries += record.name.kind in kinds.COUNTED
        self.files += 1
        self.bytes += len(record.body)


@dataclass
class Imported(Tally):
    present: int = 0  # entries that the store had already
    lost: int = 0  # entries of the bundle that the store has no room for
    over_caps: bool = False
    # Files that are not kept, for other reasons than the caps.
    malformed: int = 0
    newer: int = 0  # a later release's file is in its place
    removed: int = 0  # by another process, during the import
    refused: Counter[str] = field(default_factory=Counter)  # records, by objection


def _records_of(selection: Selection, with_recipes: bool, tally: Tally) -> Iterator[Record]:
    for name, store in progress.track(selection.stores.items(), "Exporting"):
        for record in store.parcel(name, with_recipes):
            tally.add(record)
            yield record


def write(file: IO[bytes], source: Iterable[Record]) -> None:
    chain = bytes(16)
    file.write(_HEADER.pack(b"GPUB", VERSION))
    for record in source:
        preamble = record.preamble()
        chain = records.checksum(chain, preamble[-16:])
        file.write(preamble)
        file.write(record.body)
    file.write(Record(_END, 0, chain).preamble() + chain)


def export(settings: Settings, selection: Selection, file: IO[bytes]) -> Tally:
    trust, tally = Trust(settings), Tally()
    write(file, map(trust.sign, _records_of(selection, settings["with_recipes"], tally)))
    return tally


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:  # a pipe or a device
            yield file
        return
    try:
        with drafts.replacing(os.path.realpath(path)) as file:
            yield file
    except OSError as error:
        raise Error(f"can't write {path}: {error.strerror}") from None


def _make_public(folder: str) -> None:
    """Any user can read it, and the folders that are made above it, whatever the umask."""
    if not os.path.exists(parent := os.path.dirname(folder)):
        _make_public(parent)
    os.makedirs(folder, exist_ok=True)
    os.chmod(folder, stat.S_IMODE(os.stat(folder).st_mode) | 0o755)


def export_store(settings: Settings, selection: Selection, folder: str) -> Tally:
    """Makes a seed store that any user can read, or adds to one."""
    inner = os.path.join(folder, "store-v1")
    if os.path.realpath(folder) == os.path.realpath(settings["dir"]):
        raise Error(f"{folder} is the store itself; name another folder")
    if not os.path.isdir(inner):
        if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
            raise Error(f"{folder} is there already, and is neither a store nor an empty folder")
        _make_public(os.path.realpath(folder))
    seed, tally = Local(os.path.abspath(folder)), Tally()
    for record in _records_of(selection, settings["with_recipes"], tally):
        seed.install(record)
    # The running count holds times, which would make each image layer differ. It is made anew
    # if anyone ever writes here.
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(inner, "usage"))
    return tally


def read(file: IO[bytes]) -> Iterator[Record]:
    """From the start of a seekable file. Only once it has ended is the bundle known to be whole."""
    left = file.seek(0, os.SEEK_END)
    file.seek(0)

    def take(size: int) -> bytes:
        nonlocal left
        left -= size
        data = file.read(size) if left >= 0 else b""
        if len(data) != size:
            raise Damaged("it is cut short")
        return data

    if not left or not b"GPUB".startswith(file.read(4)):
        raise Damaged("it is not a bundle" if left else "it is empty")
    file.seek(0)
    version = _HEADER.unpack(take(_HEADER.size))[1]
    if version != VERSION:
        raise Damaged(_NEWER if version else "its header is damaged")
    chain = bytes(16)
    while True:
        record, checksum = records.read(take)
        if record.name == _END:
            break
        chain = records.checksum(chain, checksum)
        yield record
    if record.body != chain or left:
        raise Damaged("data follows its end" if left else "records are missing or out of order")


def verify(file: IO[bytes]) -> int:
    """Returns the number of records. Raises Damaged."""
    count = 0
    for record in progress.track(read(file), "Checking"):
        if record.tombstone or kinds.slot_of(record) is None:
            raise Damaged(_NEWER)
        count += 1
    return count


def import_(settings: Settings, file: IO[bytes], label: str) -> Imported:
    """Checks the whole bundle first, so that a bad one changes nothing."""
    if settings["read_only"]:
        raise Error("nothing is imported while read_only is set")
    trust, done = Trust(settings), Imported()
    local = Local(settings["dir"], settings.to_native())
    accepted: set[Name] = set()
    too_large: set[Name] = set()
    with ExitStack() as stack:
        stack.callback(local.trim)
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file, 1 << 20)
        try:
            count = verify(file)
            fits = local.has_room(file.tell(), count) or local.make_room(
                r for r in read(file) if not (trust.objection(r) or kinds.is_malformed(r))
            )
            for record in progress.track(read(file), "Importing", count):
                if objection := trust.objection(record):
                    done.refused[objection] += 1
                    run = settings["run_id"] or "import"
                    record_error(settings, run, "untrusted", f"{record.name}: {objection}")
                    continue
                match local.offer(record):
                    case "stored":
                        accepted.add(record.name)
                        done.add(record)
                    case "present":
                        accepted.add(record.name)
                        done.present += record.name.kind in kinds.COUNTED
                    case "too-large":
                        too_large.add(record.name)
                    case "malformed":
                        done.malformed += 1
                    case "newer":
                        done.newer += 1
        except Damaged as error:
            raise Error(f"can't import {label}: {error}") from None
    gone = {n for n in accepted if not (kinds.KINDS[n.kind].keeper or local.has_file(n))}
    lost = {name for name in too_large if not local.has_file(name)} | (set() if fits else gone)
    done.removed = len(gone - lost)
    done.lost, done.over_caps = sum(name.kind in kinds.COUNTED for name in lost), bool(lost)
    return done
