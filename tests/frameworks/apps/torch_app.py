"""Runs functions under torch.compile on the CPU. Each argument is Python to run, in turn."""

import json
import os
import sys

import torch
import torch._inductor.compile_fx
import torch.backends.opt_einsum
from torch._dynamo.utils import counters

config = torch._inductor.config
seen = {"values": [], "built": 0}
sys.addaudithook(
    lambda event, args: (
        event == "subprocess.Popen" and "-o" in args[1] and seen.update(built=seen["built"] + 1)
    )
)
torch.manual_seed(0)


def without_cpp():
    """For graphs of matrix products, which need no C++ compiler but for torch's probes."""
    config.cpp.vec_isa_ok = False


def train():
    layer, x = torch.nn.Linear(8, 8), torch.randn(4, 8)

    def step(x):
        return layer(x).sin().mean()

    loss = torch.compile(step)(x)
    loss.backward()
    seen["values"] += loss.item(), layer.weight.grad.sum().item()


def products(size=4, grad=False, backward=True):
    def square(x):
        return x @ x

    x = torch.randn(size, size, requires_grad=grad)
    y = torch.compile(square)(x)
    if grad and backward:
        y = torch.autograd.grad(y, x, torch.ones_like(y))[0]
    seen["values"] += [str(y.dtype), y.sum().item()]


def wrapped():
    def helper(x):
        return x @ x

    @torch.no_grad()
    def decorated(x):
        return helper(x)

    torch.compile(decorated)(torch.randn(4, 4))
    torch.compile(torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False)))(torch.randn(4, 4))


@torch.library.custom_op("app::pick", mutates_args=())
def pick(x: torch.Tensor) -> torch.Tensor:
    return x[: 1 + (len(x) > 8)].clone()


@pick.register_fake
def _(x):
    # This guard on the size is added after Dynamo, and so one key has two graphs.
    return x.new_empty(2 if x.shape[0] > 8 else 1)


def dynamic(*sizes):
    compiled = torch.compile(lambda x: pick(x), dynamic=True)
    seen["values"] += [compiled(torch.ones(size)).tolist() for size in sizes]


def best_config(block=None, folder=None, text=None):
    """Reads a kernel's best configuration as Inductor does, and saves `block` if there is none."""
    from torch._inductor.runtime.autotune_cache import AutotuneCache
    from torch._inductor.runtime.cache_dir_utils import cache_dir
    from triton import Config

    configs = [Config({"XBLOCK": size}) for size in (128, 256)]
    cache = AutotuneCache.create(
        {"kernel_name": "fused"}, f"{folder or cache_dir()}/ab/cab.py", "1"
    )
    best = cache.read_best({}, configs)
    seen["values"].append(best and best.kwargs["XBLOCK"])
    if not best and block:
        cache.save(Config({"XBLOCK": text or block}), 10**9)


def choose(best):
    """Asks for the timings of two implementations, as max-autotune does."""

    class Choice(str):
        hash_key = str.upper

    def benchmark(choices):
        seen["timed"] = True
        return {choice: 1.0 + (choice != best) for choice in choices}

    config.max_autotune = True
    cache = torch._inductor.codecache.PersistentCache()
    timings = cache.lookup([Choice("a"), Choice("b")], "mm", "[('cuda', 4, 4)]", benchmark)
    seen["values"].append(min(timings, key=timings.get))


def build_everything(best):
    """Builds a C++ kernel and a probe, and tunes an op, as on a host whose own folder is empty."""
    seen["built"] = 0
    with torch._inductor.utils.fresh_cache():
        torch._inductor.codecache.CppCodeCache.load("int value = 1;")
        probe = torch._inductor.cpu_vec_isa.VecAVX2()
        probe._avx_py_load = ""  # the script that would import torch to load the probe
        probe.check_build("")
        choose(best)


def join():
    torch.distributed.init_process_group("gloo")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath(f"rank{torch.distributed.get_rank()}")


def partition_together():
    names = "_sync_decision_cross_ranks", "_broadcast_rank0_decision"
    settings = torch._functorch.config
    setattr(settings, next(name for name in names if hasattr(settings, name)), True)


def communicating_pass():
    class Barrier(torch._inductor.custom_graph_pass.CustomGraphPass):
        def __call__(self, graph):
            with torch.utils._python_dispatch._disable_current_modes():
                torch.distributed.barrier()

        def uuid(self):
            return "barrier"

    config.post_grad_custom_post_pass = Barrier()


for step in sys.argv[1:]:
    exec(step)
seen["traced"] = (
    counters["aot_autograd"]["total"] and counters["aot_autograd"]["autograd_cache_miss"]
)
seen["compiled"] = counters["inductor"]["fxgraph_cache_miss"]
os.write(1, json.dumps(seen).encode() + b"\n")
if torch.distributed.is_initialized():
    torch.distributed.destroy_process_group()
