"""Adds to torch's key for a graph what it leaves out.

The app's code goes into torch's key itself. So one graph's entry names the right version of
another, and torch's own folder can't answer with a graph that was traced from older code."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any

from .. import machine
from ..faults import Bypass
from ..request import Request
from . import app_code, ranks, switches
from .installation import torch

# A later release may have a cache layer or an input that we don't know of.
_RELEASES = (2, 8), (2, 16)
_MAX_SHOWN_INPUTS = 32


class GraphKey:
    """What is known of a graph at the moment when torch takes its key."""

    def __init__(self, key: str, graph: Any, inputs: Any) -> None:
        release = tuple(map(int, torch().__version__.split(".")[:2]))
        if not _RELEASES[0] <= release <= _RELEASES[1]:
            raise Bypass("framework-unrecognised", f"torch {torch().__version__}")
        ranks.check_settings()
        graph = getattr(graph, "gm", graph) if type(graph).__name__ == "GmWrapper" else graph
        tensors = list(app_code.values_of(graph, inputs))
        devices = {tensor.device.type for tensor in tensors}
        if devices - {"cpu"} and torch()._inductor.config.cpp_wrapper:
            raise Bypass("framework-declined", "cpp_wrapper names its GPU kernels by path")
        if any(
            map(
                os.environ.get, ("TRITON_KERNEL_OVERRIDE", "TRITON_KERNEL_DUMP", "TRITON_INTERPRET")
            )
        ):
            raise Bypass("framework-debugging", "Triton's kernels are dumped or overridden")
        self.uses_cpu, self.uses_cuda = "cpu" in devices, "cuda" in devices
        self.app_code = app_code.AppCode(graph, tensors)
        if self.app_code.digests:
            digest = hashlib.sha256(f"{key} {self.app_code.digests}".encode()).hexdigest()
            key = key[0] + digest[: len(key) - 1]
        self.key, self._graph, self._inputs = key, graph, inputs

    def take_parts(self) -> list[tuple[str, object, object]]:
        """Returns the parts of the key, for `explain`, and lets go of the graph."""
        parts = [*_graph_parts(self._graph, self._inputs), *_setting_parts()]
        self._graph = self._inputs = None
        return parts + [
            ("app-code", digest, name) for name, digest in self.app_code.digests.items()
        ]


def _graph_parts(graph: Any, inputs: Any) -> Iterator[tuple[str, object, object]]:
    calls = (node for node in app_code.nodes_of(graph) if node.op != "placeholder")
    yield "graph", [(getattr(n.target, "__name__", n.target), n.args, n.kwargs) for n in calls], ""
    for position, value in enumerate(inputs[:_MAX_SHOWN_INPUTS]):
        if isinstance(value, torch().Tensor):
            dtype = str(value.dtype).removeprefix("torch.")
            text = (
                f"{position}={dtype}{list(value.shape)} {value.device}"
                + " grad" * value.requires_grad
            )
            yield "input", text, text


def _setting_parts() -> Iterator[tuple[str, object, object]]:
    lines = [
        f"grad_enabled={torch().is_grad_enabled()}",
        f"deterministic={torch().are_deterministic_algorithms_enabled()}",
        *torch()._inductor.config.codegen_config().replace(" = ", "=").splitlines(),
    ]
    for line in lines:
        yield "option", line, line.removeprefix("torch._inductor.config.")


def add_process(request: Request, uses_cpu: bool) -> None:
    """Adds what holds for both of torch's layers. A graph with no C++ serves every CPU."""
    machine.add_python(request)
    request.show("default-dtype", torch().get_default_dtype())
    for switch in switches.of_lowering():
        request.show("setting", switch)
    if uses_cpu:
        machine.add_cpu(request)
        request.show("thread-count", torch().get_num_threads())
        request.show("vector-instructions", torch().backends.cpu.get_cpu_capability())
        request.show("setting", f"mkldnn={torch().backends.mkldnn.enabled}")


def add_tracing_state(request: Request) -> None:
    """Adds what decides how ops are decomposed."""
    for device in ("cpu", "cuda", "xpu"):
        if torch().is_autocast_enabled(device):
            request.show("autocast", f"{device}={torch().get_autocast_dtype(device)}")
    for switch in switches.of_tracing():
        request.show("setting", switch)
    # DTensor and the app's ops trace a rank's own offsets into the graph.
    if machine.has_other_ranks():
        distributed = torch().distributed
        request.show("rank", f"{distributed.get_rank()} of {distributed.get_world_size()}")
