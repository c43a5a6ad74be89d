import pytest

from fuzz.fuzzers import TARGETS, fuzz

# These spend their time in the file system.
SLOW = {"journal", "manifest", "usage"}


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_seeded_run_finds_nothing(target, tmp_path):
    runs = 300 if target in SLOW else 4000
    done = fuzz(target, tmp_path, "-seed=1", f"-runs={runs}")
    assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, done.stderr[-6000:]
