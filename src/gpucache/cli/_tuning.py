"""Prints one tuning result whole."""

from gpucache.cli import _output
from gpucache.cli._listing import KEY_DIGITS
from gpucache.cli._output import Column
from gpucache.errors import Error
from gpucache.store.entries import Entry, rfc3339
from gpucache.tuning import tables


def show(root: str, entry: Entry, as_json: bool) -> None:
    table = tables.read(root, entry.key)
    if table is None:
        raise Error(f"tuning result {entry.key} has just been removed")
    rows = [(table.label(text).key, text, row[0], row[1]) for text, row in table.ranked()]
    if as_json:
        names = ("key", "candidate", "seconds", "failure")
        candidates = [dict(zip(names, row, strict=True)) for row in rows]
        _output.document([{**entry.to_json(), "problem": table.problem, "candidates": candidates}])
        return
    facts = {"Key": entry.key, "Name": table.name, "Problem": table.problem}
    facts |= {"Driver": table.driver, "Device": table.device, "Measured": rfc3339(entry.created)}
    _output.lines([*(f"{label:<10}{value}" for label, value in facts.items()), ""])
    _output.table(
        [
            Column("KEY"),
            Column("CANDIDATE", least=10),
            Column("TIME", True),
            Column("FAILURE", least=10),
        ],
        (
            [
                key[:KEY_DIGITS],
                text,
                None if seconds is None else f"{seconds * 1e3:.4g} ms",
                failure,
            ]
            for key, text, seconds, failure in rows
        ),
    )
