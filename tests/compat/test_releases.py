"""What a release wrote still opens and hits. See docs/testing.md before writing samples again."""

import shutil

import pytest

from compat.samples import COMPILERS, RELEASES, run_compilers, stand_ins_compiled, tune
from gpucache import __version__
from support.fleet import Host

VERSIONS = sorted({__version__, *(folder.name for folder in RELEASES.iterdir())})


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    yield host
    host.close()


@pytest.mark.parametrize("form", ["store", "bundle", "remote"])
@pytest.mark.parametrize("version", VERSIONS)
def test_it_opens_and_hits(host, cc, version, form):
    if form == "bundle":
        host.gpucache("import", RELEASES / version / "bundle")
    else:
        shutil.unpack_archive(RELEASES / version / f"{form}.zip", host.root / form)
    if form == "remote":
        host.env["GPUCACHE_REMOTE"] = (host.root / form).as_uri()
        host.env["GPUCACHE_REMOTE_TIMEOUT"] = "60s"
    if form == "store":
        assert host.counts() == (0, 8, 0, 0)

    assert stand_ins_compiled(host) == 0
    if version == __version__:
        assert run_compilers(host, cc) == [(True, False)] * len(COMPILERS)

    if form == "remote":
        host.gpucache("sync", "pull")
    host.gpucache("verify")
    listed = {entry["api"]: entry for entry in host.json("inspect")}
    assert set(listed) == {"stand-in", "tuning", "vulkan", *COMPILERS}
    assert (listed["cuda-jit"]["driver"], listed["cuda-jit"]["target"]) == ("580.1.2", "sm_90")
    # Only the build of Mesa that made this pipeline could hit it.
    pipeline = listed["vulkan"]
    assert "NAVI21" in pipeline["device"] and pipeline["driver"].startswith("Mesa ")
    if form != "remote":  # which has no recipes
        host.gpucache("inspect", pipeline["key"], "--extract", "parts")
        assert [path.read_bytes()[:4] for path in host.work.rglob("*.spv")] == [b"\3\2\x23\7"]
    assert [label["note"] for label in host.json("quarantine", "list")] == ["a sample"]
    tuned = tune(host)
    assert (tuned.best, tuned.measured) == (1, 0)
    assert host.errors() == {}
