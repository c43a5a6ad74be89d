"""llama.cpp, and what engines use, on an NVIDIA GPU. Each run has a new home.

They need a Vulkan loader, vulkan, glslangValidator, and what examples/vulkan/app_llama.py needs."""

import json
import sys
import textwrap
from collections import Counter

import pytest

from gpucache.store import entries
from gpucache.store.core import journal
from support import vulkan
from support.box import EXAMPLES, finish

LLAMA = [sys.executable, EXAMPLES / "vulkan/app_llama.py"]
DONT_COMPILE = 0x100


def outcomes(store, run):
    events = journal.events(str(store), run)
    counted = Counter((e.outcome, e.reason) for e in events if e.outcome != "note")
    print(run, dict(counted))
    return counted


def computed(process):
    """The app's results, and the lines in which it gives each pipeline's register count."""
    done = finish(process)
    registers = sorted(line for line in done.stderr.splitlines() if "Register Count" in line)
    return json.loads(done.stdout.splitlines()[-1]), registers


def test_llama_cpp_compiles_nothing_on_a_second_host(box, fresh):
    remote = {"GPUCACHE_REMOTE": (box.root / "remote").as_uri(), "GPUCACHE_REMOTE_TIMEOUT": "20s"}
    options = {"GGML_VK_PIPELINE_STATS": "_", "GGML_VK_DEBUG_MARKERS": "1"}

    def start(host, **env):
        env |= {"GPUCACHE_DIR": box.root / host, "GPUCACHE_RUN_ID": host}
        return box.start_cached(*LLAMA, env=fresh() | options | env)

    slow = [box.start(*LLAMA, env=fresh() | options), start("first", **remote)]
    bare, first = map(computed, slow)
    assert bare[0]["largest"] > 1 and bare[1] and first == bare
    cold = outcomes(box.root / "first", "first")
    assert cold["miss", "not-found"] > 10 and {outcome for outcome, _ in cold} <= {"hit", "miss"}
    names = [entry.name for entry in entries.scan(str(box.root / "first"))]
    print(names)
    assert any("mul_mat" in name for name in names)

    box.gpucache("export", "-o", "bundle", env={"GPUCACHE_DIR": box.root / "first"})
    box.gpucache("import", "bundle", env={"GPUCACHE_DIR": box.root / "bundle"})
    hosts = {"bundle": {}, "prefetch": remote, "asked": remote | {"GPUCACHE_APP": "another"}}
    for host, env in hosts.items():
        assert computed(start(host, **env)) == bare
        # The driver confirmed these hits.
        assert set(outcomes(box.root / host, host)) <= {("hit", ""), ("hit", "from-remote")}
    assert outcomes(box.root / "asked", "asked")["hit", "from-remote"] > 10


def engine(box, script, env, cached=True):
    """With null where Vulkan ignores a pointer. tests/apis checks that we don't follow those."""
    return vulkan.engine(box, f"app.GARBAGE = ffi.NULL\n{textwrap.dedent(script)}", env, cached)


def served(box, fresh, script):
    """Runs the script bare, then on a miss, then on a hit. Returns the results of each.

    In a last run its `flags` forbid compiling, which must change nothing."""

    def run(name, flags=0):
        env, bare = fresh() | {"GPUCACHE_RUN_ID": name}, name == "bare"
        results = engine(box, script % {"flags": flags, "bare": bare}, env, cached=not bare)
        print(name, results)
        return results

    assert "null" in run("bare", DONT_COMPILE), "the driver has these pipelines anyway"
    results = run("bare"), run("miss"), run("hit")
    assert run("forbidden", DONT_COMPILE) == results[2] and "null" not in results[2]
    cold, warm = outcomes(box.store, "miss"), outcomes(box.store, "hit")
    assert {outcome for outcome, _ in warm} == {"hit"} and warm.total() == cold.total()
    return results


@pytest.mark.parametrize("threads", [0, 4], ids=["direct", "deferred"])
def test_a_served_ray_tracing_pipeline_traces_the_same_image(box, fresh, threads):
    script = f"""
        d, flags = Engine("rays"), %(flags)d
        # A deferred call that the driver itself declines gives handles that are not valid.
        threads = 0 if flags and %(bare)s else {threads}
        made = d.create_rays(d.rays(flags=flags), d.rays(2, flags=flags), threads=threads)
        hits = d.create_rays(d.rays(3, [MISS, CLOSEST_HIT], flags=flags | LIBRARY))
        if hits[0]:
            linked = d.rays(3, [RAYGEN], libraries=hits, flags=flags)
            made += d.create_rays(linked, threads=threads)
        for pipeline in filter(None, made):
            d.trace(pipeline)
    """
    bare, miss, hit = served(box, fresh, script)
    assert bare == miss == hit
    images = bare[-3:]
    assert len({digest for digest, *_ in images}) == 3
    assert all(hits > 200 and hits + misses == 1024 for _, hits, misses in images)


def test_ray_tracing_pipelines_that_share_a_shader_trace_the_same_images(box, fresh):
    """The driver leaves the shared shader out of the second pipeline's entry."""
    script = """
        d = Engine("rays")
        for scale in (2, 3):
            info = d.rays(scale)
            info.pStages[0] = d.stage("a.rgen", RAYGEN)
            d.trace(*d.create_rays(info))
    """
    bare, first, second = (
        engine(box, script, fresh() | {"GPUCACHE_RUN_ID": name}, cached=bool(name))
        for name in (None, "first", "second")
    )
    assert bare == first == second and bare[1] != bare[3]
    assert outcomes(box.store, "second")["hit", ""] >= 1


def test_libraries_and_their_link_are_served(box, fresh):
    script = """
        d, flags = Engine("libraries"), %(flags)d
        parts = d.create(*[d.library(s, RETAIN | flags * (s in (2, 4))) for s in (1, 2, 4, 8)])
        if all(parts):
            d.create(d.linked(parts, OPTIMIZE | flags), d.linked(parts, 0))
    """
    assert len(served(box, fresh, script)[2]) == 6


def test_a_served_pipeline_has_the_same_statistics(box, fresh):
    script = """
        d = Engine("statistics")
        for pipeline in filter(None, d.create(d.compute(0, flags=STATISTICS | %(flags)d))):
            d.statistics(pipeline)
    """
    bare, miss, hit = served(box, fresh, script)
    assert bare[1] and bare[1] == miss[1] == hit[1]


def test_internal_representations_are_the_same_whether_or_not_the_driver_caches_them(box, fresh):
    script = """
        d = Engine("statistics")
        d.statistics(*d.create(d.compute(0, flags=STATISTICS | REPRESENTATIONS)), True)
    """
    runs = [engine(box, script, fresh(), cached) for cached in (False, True, True)]
    print(runs[2], box.stats()["reasons"])
    assert runs[0][1] and runs[0][1] == runs[1][1] == runs[2][1]


def test_a_stored_pipeline_is_served_by_identifier(box, fresh):
    script = (
        'd = Engine("identifiers"); d.create(d.compute(0)); results.append(d.identifier("0.comp"))'
    )
    _, identifier = engine(box, script, fresh())
    script = f'd = Engine("identifiers"); d.create(d.by_identifier(d.compute(1), "{identifier}"))'
    assert engine(box, script, fresh(), cached=False)[0] == "null"
    assert engine(box, script, fresh()) == ["cached"]
