"""Triton's kernels, launchers and autotuning."""

import signal

import pytest

from gpucache.store import entries
from gpucache.store.core import codec
from support import releases
from support.box import finish, wait_until
from support.frameworks import APPS, report
from support.waiting import NO_TIMEOUT, wait_for_waiter

APP = "triton_app.py"
BOTH = "kernel()", "launcher()"


def work(seen):
    return seen["compiled"], seen["built"]


@pytest.mark.quick
def test_a_fresh_host_compiles_nothing_and_needs_no_c_compiler(hosts):
    bare = hosts().app(APP, *BOTH, cached=False)
    assert hosts().app(APP, *BOTH) == bare and work(bare) == (1, 1)
    host = hosts()
    assert host.app(APP, *BOTH) == {**bare, "compiled": 0, "built": 0}
    assert host.outcomes("triton") == ["hit", "hit"]
    listed = host.json("inspect", "--api", "triton", "--target", "sm_90")
    assert [entry["name"] for entry in listed] == ["fill"]
    # The copies are whole, and under Triton's own key.
    assert work(host.app(APP, *BOTH, cached=False)) == (0, 0)


def test_explain_names_what_changed_and_no_change_is_served_the_old_kernel(hosts):
    host = hosts()
    old = host.app(APP, "kernel()", "launcher()")
    new = host.app(APP, "kernel()", "launcher(7)", env={"VALUE": 2})
    assert new["cubin"] != old["cubin"] and new["answer"] == 7
    assert "VALUE=constexpr[2]` was `VALUE=constexpr[1]" in host.causes()
    host.app(APP, "kernel(kind='*i32')", "kernel(num_warps=2)")
    assert "`y=*i32` was `y=*fp32`" in host.causes()
    assert "`num_warps=2` was `num_warps=4`" in host.causes()


def test_an_edit_to_anything_that_a_kernel_refers_to_is_a_miss_or_a_bypass(hosts):
    for number, outcome in ((2, "miss: not-found"), (3, "miss: not-found"), (2, "hit")):
        host = hosts()
        assert host.app("triton_edits_app.py", str(number)) == [number] * 9
        assert host.outcomes("triton") == [outcome] * 7 + ["bypass: untracked-input"] * 2


def test_the_key_has_the_ptxas_that_runs_and_not_the_one_that_triton_first_saw(hosts):
    path = str(releases.get("nvvm", 12, 9).file("ptxas"))
    other = f"os.environ.update(TRITON_PTXAS_PATH={path!r}, TRITON_PTXAS_BLACKWELL_PATH={path!r})"
    first_look = "triton.compiler.make_backend(TARGET).hash()"
    switched = hosts().app(APP, first_look, other, "kernel()")
    assert hosts().app(APP, other, "kernel()") == {**switched, "compiled": 0}
    assert hosts().app(APP, "kernel()")["compiled"] == 1


def test_removing_an_entry_defeats_its_copies_in_tritons_folder(hosts):
    hosts().app(APP, *BOTH)
    host = hosts()
    assert work(host.app(APP, *BOTH)) == (0, 0)
    host.gpucache("invalidate", "--api", "triton")
    assert work(host.app(APP, *BOTH)) == (1, 1)
    host.gpucache("clear", "--yes")
    assert work(host.app(APP, *BOTH)) == (1, 1)
    assert work(host.app(APP, *BOTH, flags=["--recache"])) == (1, 1)


def test_what_triton_compiled_without_gpucache_is_used_but_not_published(hosts):
    host = hosts()
    host.app(APP, *BOTH, cached=False)
    assert work(host.app(APP, *BOTH)) == (0, 0)
    assert host.outcomes("triton") == ["bypass: framework-cache"] * 2 and not host.files("result")


def test_with_a_store_that_keeps_nothing_tritons_own_cache_still_works(hosts):
    host = hosts(GPUCACHE_READ_ONLY="1")
    assert [work(host.app(APP, *BOTH)) for _ in range(2)] == [(1, 1), (0, 0)]


@pytest.mark.parametrize("store", ["store", "empty"])
def test_a_read_only_folder_of_copies_still_serves_the_app(hosts, store):
    host = hosts()
    host.app(APP, *BOTH)
    mount = 'mount --bind -o ro "$HOME/.triton" "$HOME/.triton" && exec "$@"'
    command = "unshare", "--mount", "sh", "-c", mount, "sh", host.python, APPS / APP, *BOTH
    process = host.start_cached(*command, env={"GPUCACHE_DIR": hosts.root / store})
    assert work(report(process)) == (0, 0)


def test_tritons_own_switches_are_respected(hosts):
    hosts().app(APP, "kernel()")
    manager = "triton.runtime.cache.FileCacheManager"
    steps = [
        ("compilation.always_compile", True, False),
        ("compilation.override", True, False),
        ("cache.manager_class", f"type('Own', ({manager},), {{}})", None),
    ]
    code = [
        f"triton.knobs.cache.dir = 'own{i}'; triton.knobs.{knob} = {on}; kernel(); "
        f"triton.knobs.{knob} = {off}"
        for i, (knob, on, off) in enumerate(steps)
    ]
    host = hosts()
    assert host.app(APP, *code)["compiled"] == 3
    reasons = ["framework-cache-off", "framework-debugging", "framework-cache-off"]
    assert host.outcomes("triton") == [f"bypass: {reason}" for reason in reasons]


@pytest.mark.parametrize("name", ["../../escaped.ptx", "fill.so"])
def test_a_kernels_entry_can_write_no_other_path_and_no_host_code(hosts, name):
    host = hosts()
    bare = host.app(APP, "kernel()")
    [path] = host.files("result")
    entry = entries.read(str(host.store), "result", path.stem)
    path.write_bytes(codec.serialize(entry._replace(payload=[*entry.payload, (name, b"x")])))
    assert hosts().app(APP, "kernel()") == bare
    assert not list(hosts.root.rglob(name.removeprefix("../../")))


def test_waiters_share_one_compile_and_ctrl_c_ends_a_wait(hosts):
    first = hosts()
    holder = first.launch(APP, "stall()", "kernel()")
    wait_until((first.work / "stalled").exists)
    patient, impatient = (hosts().launch(APP, "kernel()", env=NO_TIMEOUT) for _ in range(2))
    wait_for_waiter(impatient, "libtriton")
    impatient.send_signal(signal.SIGINT)
    assert finish(impatient, -signal.SIGINT, timeout=30).stderr.endswith("KeyboardInterrupt\n")
    (first.work / "go").touch()
    assert [report(process)["compiled"] for process in (holder, patient)] == [1, 0]


def test_a_failed_compile_raises_as_ever_and_releases_its_lock(hosts):
    failing = "try: kernel(3)\nexcept triton.CompilationError as error: kept = error"
    locks = "import glob; seen['locks'] = glob.glob(os.environ['GPUCACHE_DIR'] + '/*/tmp/*.lock')"
    host = hosts()
    assert host.app(APP, failing, "kept", locks)["locks"] == []
    assert host.outcomes("triton") == ["bypass: compile-failed"]


@pytest.mark.parametrize("own_cache", [False, True])
def test_autotuning_is_shared_by_gpu_model_and_driver(hosts, gpu_model, own_cache):
    def tune(best, host):
        seen = host.app(APP, f"tune({best}, cache_results={own_cache})")
        assert seen["zeroed"]
        return seen["block"], seen["timed"]

    first = hosts(**gpu_model("H100"))
    assert tune(32, first) == (32, 3)
    assert tune(64, hosts(**gpu_model("H100"))) == (32, 0)
    assert tune(64, hosts(**gpu_model("H200"))) == (64, 3)
    assert "device H200 was H100" in first.causes()
    assert tune(16, hosts(**gpu_model("H100", driver="590.1"))) == (16, 3)
    first.gpucache("invalidate", "--device", "H100", "--driver", "580.*")
    assert tune(64, first) == (64, 3)


def test_autotuning_is_repeated_after_an_edit_to_what_the_kernel_refers_to(hosts, gpu_model):
    steps = "tune(32)", "tl.store = tl.atomic_add", "tune(32)", "tune(32, extra=(helper,))"
    edit = "helper._unsafe_update_src(helper.src.replace('1', '2'))"
    host = hosts(**gpu_model("H100"))
    host.app(APP, *steps, edit, steps[-1], steps[-1])
    assert host.outcomes("triton") == ["miss: not-found"] * 4 + ["hit"]


def test_autotuning_is_left_alone_when_switched_off_or_with_no_known_gpu(hosts, gpu_model):
    off, unknown = hosts(**gpu_model("H100"), TRITON_CACHE_AUTOTUNING="0"), hosts()
    for host, reason in ((off, "framework-cache-off"), (unknown, "unidentified-device")):
        assert host.app(APP, "tune(32)")["block"] == 32
        assert host.outcomes("triton") == [f"bypass: {reason}"]
