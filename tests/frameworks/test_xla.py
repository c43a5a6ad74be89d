"""JAX's executables."""

import pytest

from support.fleet import free_port
from support.frameworks import report

APP = "jax_app.py"


@pytest.mark.quick
def test_a_fresh_host_compiles_nothing_and_explain_names_a_change(hosts):
    bare = hosts().app(APP, cached=False)
    assert hosts().app(APP) == bare and bare["compiled"] == 1
    host = hosts()
    assert host.app(APP) == {**bare, "compiled": 0}
    assert [entry["name"] for entry in host.json("inspect")] == ["loss"]
    assert host.app(APP, "size = 8")["compiled"] == 1
    assert "argument `0=8x8xf32` was `0=4x4xf32`" in host.causes()


def test_jaxs_own_switches_and_folder_are_respected(hosts):
    own = {"JAX_COMPILATION_CACHE_DIR": "own", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    host = hosts()
    host.app(APP, env=own)
    assert list((host.work / "own").glob("jit_loss*"))
    for env in ({"JAX_ENABLE_COMPILATION_CACHE": "0"}, {"XLA_FLAGS": "--xla_dump_to=dump"}):
        assert host.app(APP, env=env)["compiled"] == 1
    assert list((host.work / "dump").iterdir())
    host.gpucache("clear", "--yes")
    assert host.app(APP, env=own)["compiled"] == 0
    assert host.outcomes("xla") == ["bypass: framework-cache"] and not host.files("result")
    assert host.app(APP, env=own, flags=["--recache"])["compiled"] == 1


def test_a_callback_is_called_on_every_run(hosts):
    code = """plain = loss
def loss(w):
    jax.debug.callback(lambda: seen.update(called=True))
    return plain(w)"""
    assert all(hosts().app(APP, code)["called"] for _ in range(2))


def test_the_app_can_serialize_an_executable_that_was_a_hit(hosts):
    code = """from jax.experimental import serialize_executable as aot
ones = np.ones((4, 4), "f")
saved = aot.serialize(jax.jit(loss).lower(ones).compile())
seen["loaded"] = float(aot.deserialize_and_load(*saved)(ones))"""
    first = hosts().app(APP, code)
    assert hosts().app(APP, code) == {**first, "compiled": 0}


def test_an_executable_that_does_not_load_is_compiled_again(hosts):
    from gpucache.store import entries
    from gpucache.store.core import codec

    host = hosts()
    first = host.app(APP)
    [path] = host.files("result")
    entry = entries.read(str(host.store), "result", path.stem)
    payload = [(name, b"junk" if name == "executable" else data) for name, data in entry.payload]
    path.write_bytes(codec.serialize(entry._replace(payload=payload)))
    assert host.app(APP) == first and host.outcomes("xla") == ["miss: framework-refused"]
    assert host.app(APP)["compiled"] == 0


def test_the_processes_of_a_job_all_take_an_entry_or_none_does(hosts):
    def job(*stores):
        port = free_port()
        ranks = [
            hosts(store, GPUCACHE_LOCK_TIMEOUT="60s" if all(stores) else "1s").launch(
                APP, f"join({port}, {rank})", cached=bool(store)
            )
            for rank, store in enumerate(stores)
        ]
        first, second = map(report, ranks)
        assert first["loss"] == second["loss"]
        return first["compiled"], second["compiled"]

    assert job("a", "b") == (1, 1)
    assert job("a", "b") == (0, 0)
    assert job("a", "empty") == (1, 1)
    # Both have an entry now, but from different compiles.
    assert job("a", "b") == (1, 1)
    # The second process runs without gpucache, and never votes.
    assert job("a", "") == (1, 1)


def test_an_executable_comes_from_a_remote_only_if_signed(hosts):
    remote = hosts.root / "remote"
    remote.mkdir()
    shared = {"GPUCACHE_REMOTE": remote.as_uri(), "GPUCACHE_REMOTE_TIMEOUT": "20s"}
    writer = hosts("writer", **shared)
    key = writer.gpucache("keygen", "-o", "key").stdout.strip()
    writer.app(APP, env={"GPUCACHE_SIGNING_KEY_FILE": "key"})
    wary = hosts("wary", **shared)
    assert wary.app(APP)["compiled"] == 1 and "error: untrusted-code" in wary.outcomes("")
    assert hosts("reader", **shared, GPUCACHE_TRUSTED_KEYS=key).app(APP)["compiled"] == 0
