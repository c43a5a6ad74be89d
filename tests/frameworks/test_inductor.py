"""torch.compile's graphs, C++ kernels and autotuning, on the CPU."""

import json
import shutil
import sys

from gpucache.store.core import journal
from support.box import finish
from support.fleet import free_port
from support.frameworks import APPS

APP = "torch_app.py"
QUICKLY = "without_cpp()"


def work(seen):
    return seen["traced"], seen["compiled"]


def moved_python(hosts):
    """The same packages in a virtual environment at another path."""
    old, new = hosts.python.parents[1], hosts.root / "moved"
    shutil.copytree(old / "bin", new / "bin", symlinks=True)
    shutil.copy(old / "pyvenv.cfg", new)
    (new / "lib").symlink_to(old / "lib")
    return new / "bin/python"


def test_training_on_a_fresh_host_with_another_venv_compiles_nothing(hosts):
    steps = QUICKLY, "train()"
    writer = hosts()
    cold = writer.app(APP, *steps)
    assert work(cold) == (1, 2) and cold["built"]
    cold_seconds = sum(entry["compile_seconds"] for entry in writer.json("inspect"))
    host = hosts()
    host.python = moved_python(hosts)
    assert host.app(APP, *steps) == {**cold, "traced": 0, "compiled": 0, "built": 0}
    assert set(host.outcomes("inductor")) == {"hit"}
    names = {entry["name"] for entry in host.json("inspect")}
    assert names == {"step", "step (backward)"}
    # A graph's time includes that of its C++ kernels, which must not count again.
    hits = [e for e in journal.events(str(host.store)) if e.outcome == "hit"]
    assert sum(not event.saved_ns for event in hits) == len(hits) - 3 > 0
    assert host.stats("--last")["saved_seconds"] < cold_seconds

    writer.gpucache("invalidate", "--name", "step")
    again = writer.app(APP, *steps)
    assert again["values"] == cold["values"] and again["built"]


def test_a_graph_is_named_after_the_function_inside_its_wrappers(hosts):
    host = hosts()
    host.app(APP, QUICKLY, "wrapped()")
    assert {entry["name"] for entry in host.json("inspect")} == {"decorated", "Sequential.forward"}


def test_one_key_keeps_a_graph_for_each_range_of_shapes(hosts):
    assert work(hosts().app(APP, QUICKLY, "dynamic(4)")) == (1, 1)
    host = hosts()
    assert work(host.app(APP, QUICKLY, "dynamic(16)")) == (1, 1)
    assert "the range of shapes changed" in host.causes()
    last = hosts()
    seen = last.app(APP, QUICKLY, "dynamic(20, 5)")
    assert (work(seen), seen["values"]) == ((0, 0), [[1, 1], [1]])
    # A hit leaves its graph in torch's folder, where some apps look it up by key.
    files = last.root.glob("tmp/torchinductor_*/fxgraph/*/*/*")
    assert sum(path.parent.suffix != ".marks" for path in files) == 2


def test_removing_an_entry_defeats_the_graph_in_torchs_folder(hosts):
    host, steps = hosts(), (QUICKLY, "products(grad=True)")
    host.app(APP, *steps)
    host.gpucache("invalidate", "--api", "inductor")
    assert work(host.app(APP, *steps)) == (1, 2)
    assert work(host.app(APP, *steps, flags=["--recache"])) == (1, 2)
    host.app(APP, QUICKLY, "products(8, grad=True)")
    assert "input `0=float32[8, 8] cpu grad` was `0=float32[4, 4] cpu grad`" in host.causes()


def test_what_torch_compiled_without_gpucache_is_used_but_not_published(hosts):
    host = hosts()
    host.app(APP, QUICKLY, "products()", cached=False)
    assert work(host.app(APP, QUICKLY, "products()")) == (0, 0)
    assert set(host.outcomes("inductor")) == {"bypass: framework-cache"}
    assert not host.files("result")


def test_a_compile_that_is_not_cached_is_never_called_a_hit(hosts):
    host = hosts()
    off = "torch._dynamo.reset(); config.force_disable_caches = True"
    host.app(APP, QUICKLY, "products(grad=True, backward=False)", off, "products()")
    assert sorted(host.outcomes("inductor")) == [
        "bypass: framework-cache-off",
        "bypass: framework-declined",
        "miss: not-found",
    ]


def test_torchs_off_switches_keep_the_store_out_and_are_counted(hosts, gpu_model):
    host = hosts(**gpu_model("H100"))
    steps = [
        "torch._functorch.config.enable_autograd_cache = False; products()",
        "build_everything('b')",
        "config.force_disable_caches = True; build_everything('a')",
    ]
    seen = host.app(APP, QUICKLY, *steps)
    assert (seen["values"][-1], seen["built"]) == ("a", 2)
    outcomes = host.outcomes("inductor")
    assert "hit" not in outcomes and outcomes.count("bypass: framework-cache-off") == 3


def test_a_graph_is_not_served_under_other_switches(hosts):
    traced = (
        "cuda.allow_fp16_bf16_reduction_math_sdp(True)",
        "opt_einsum.enabled = False",
        "cudnn.deterministic = True",
    )
    lowered = ("cudnn.allow_tf32 = False",)
    again = "torch._dynamo.reset(); products()"
    steps = [f"torch.backends.{switch}; {again}" for switch in (*traced, *lowered)]
    seen = hosts().app(APP, QUICKLY, again, *steps, again)
    assert work(seen) == (1 + len(steps), 1 + len(lowered))


def test_autotuning_is_shared_by_gpu_model(hosts, gpu_model):
    def run(host, block, choice):
        return host.app(APP, f"best_config({block})", f"choose('{choice}')")["values"]

    first = hosts(**gpu_model("H100"))
    assert run(first, 256, "b") == [None, "b"]
    assert run(hosts(**gpu_model("H100")), 128, "a") == [256, "b"]
    assert run(hosts(**gpu_model("H200")), 128, "a") == [None, "a"]
    first.gpucache("invalidate", "--name", "fused")
    # Text in a configuration would end up in Python source, so it is not stored.
    assert first.app(APP, "best_config(1, text='evil()')")["values"] == [None]
    assert first.outcomes("inductor") == ["bypass: framework-declined"]


def torchrun(host, *steps):
    """Runs two ranks, each with a folder of its own for torch's cache."""
    meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}", "--nproc-per-node=2"
    command = host.python, "-m", "torch.distributed.run", *meeting, APPS / APP
    env = {"GLOO_SOCKET_IFNAME": "lo", "GPUCACHE_LOCK_TIMEOUT": "1h"}
    isolated = "unshare", "--net", "sh", "-c", f'{LOOPBACK_UP} && exec "$@"', "sh"
    done = finish(host.start_cached(*isolated, *command, "join()", QUICKLY, *steps, env=env))
    return [work(json.loads(line)) for line in done.stdout.splitlines() if line.startswith("{")]


# torchrun's store listens on every address, so it gets a network of its own.
LOOPBACK_UP = (
    f"{sys.executable} -c 'import fcntl, socket, struct; "
    'fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))\''
)


def test_two_ranks_start_warm_unless_they_communicate_as_they_compile(hosts):
    steps = [
        "products(2)",
        "torch._dynamo.reset(); communicating_pass(); products(3)",
        "torch._dynamo.reset(); partition_together()",
        "config.post_grad_custom_post_pass = None; products(4)",
    ]
    assert [traced for traced, _ in torchrun(hosts(), *steps)] == [3, 3]
    host = hosts()
    assert [traced for traced, _ in torchrun(host, *steps)] == [2, 2]
    assert "a collective ran" in host.causes() and "_decision" in host.causes()
