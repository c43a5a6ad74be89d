"""Fills in the docs' tables from the code's. With --check, only says whether they are current."""

import re
import sys
from pathlib import Path

from gpucache.reasons import REASONS
from gpucache.settings.table import SETTINGS

DOCS = Path(__file__).resolve().parents[1] / "docs"
TABLES = {
    "settings.md": [
        ("setting", "default", "example", "meaning"),
        *(
            (f"`{s.name}`", s.kind.format(s.default) if s.default else "", f"`{s.example}`", s.help)
            for s in SETTINGS.values()
        ),
    ],
    "reasons.md": [
        ("reason", "outcome", "meaning", "what to do"),
        *((f"`{r.name}`", r.outcome, r.meaning, r.remedy) for r in REASONS.values()),
    ],
}

for name, (head, *rows) in TABLES.items():
    lines = ["| " + " | ".join(row) + " |" for row in (head, ("---",) * len(head), *rows)]
    table = re.sub(r"__\w+__", r"`\g<0>`", "\n".join(lines))
    old = (DOCS / name).read_text()
    before, after = old.split("<!-- table -->\n")[0], old.split("<!-- end -->")[1]
    new = f"{before}<!-- table -->\n{table}\n<!-- end -->{after}"
    if "--check" not in sys.argv:
        (DOCS / name).write_text(new)
    elif new != old:
        raise SystemExit(f"docs/{name} is out of date; run tools/tables")
