import re

import pytest

from fuzz.fuzzers import TARGETS, fuzz

# These spend their time in the file system.
SLOW = {"journal", "manifest", "usage"}


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_seeded_run_finds_nothing(target, tmp_path):
    runs = 300 if target in SLOW else 4000
    done = fuzz(target, tmp_path, "-seed=1", f"-runs={runs}")
    # libFuzzer runs an input again when it suspects a leak, and so may pass its limit.
    made = re.search(r"Done (\d+) runs", done.stderr)
    assert done.returncode == 0 and made and int(made[1]) >= runs, done.stderr[-6000:]
