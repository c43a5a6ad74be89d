from concurrent.futures import ThreadPoolExecutor

from gpucache.store import journal
from support.core import Core


def test_totals_stay_exact_while_the_journal_stays_bounded(box):
    core = Core(box.store, max_size="1MB", run_id="r" * 128)
    core.compile("source")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [core.compile("source") for _ in range(5000)], range(4)))
    assert box.counts() == (20_000, 1, 0, 0)
    assert sum(file.stat().st_size for file in box.store.glob("store-v1/journal/*")) < 1.2e6
    assert 2000 < len(journal.events(str(box.store))) < 20_000


def test_a_torn_record_loses_only_itself(box):
    core = Core(box.store)
    for _ in range(200):
        core.compile("source")
    lane = max(box.store.glob("store-v1/journal/*"), key=lambda file: file.stat().st_size)
    lane.write_bytes(lane.read_bytes()[:-5])
    for _ in range(200):
        core.compile("source")
    assert sum(box.counts()) == 399
