"""Reads torch's process-wide switches that shape a graph, and that its own key may leave out.

A release or a build has only some of them. None initialises CUDA, as the getters of the preferred
BLAS and ROCm attention libraries may."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..seams import value_at
from .installation import torch

# These decide how ops are decomposed and differentiated. Each is a getter in torch._C.
_TRACING = """
    _get_flash_sdp_enabled _get_fa3_sdp_enabled _get_mem_efficient_sdp_enabled _get_math_sdp_enabled
    _get_cudnn_sdp_enabled _get_overrideable_sdp_enabled _get_sdp_priority_order
    _get_math_sdp_allow_fp16_bf16_reduction _get_cudnn_enabled _get_cudnn_benchmark
    _get_cudnn_deterministic _get_cudnn_depthwise_kernel _get_miopen_immediate _get_nnpack_enabled
    _get_mkldnn_deterministic _get_linalg_preferred_backend _get_default_device
    _get_autograd_fallback_mode _get_dtensor_allow_implicit_replication is_inference_mode_enabled
    is_anomaly_enabled
""".split()  # noqa: SIM905
# These also reach the code that Inductor generates.
_LOWERING = """
    _get_float32_matmul_precision _get_cudnn_allow_tf32 _get_onednn_allow_tf32
    _get_cublas_allow_fp16_accumulation _get_cpu_allow_fp16_reduced_precision_reduction
    _get_sm_carveout_experimental
""".split()  # noqa: SIM905
_PRECISIONS = [(back, op) for back in ("cuda", "mkldnn") for op in ("all", "matmul", "conv", "rnn")]


def _read(getters: Iterable[str], *arguments: str) -> Iterator[str]:
    for name in getters:
        # An old getter of TF32 raises once the app has set `fp32_precision`.
        with suppress(AttributeError, RuntimeError):
            label = ".".join((name.removeprefix("_get_").removesuffix("_getter"), *arguments))
            yield f"{label}={getattr(torch()._C, name)(*arguments)}"


def of_tracing() -> Iterator[str]:
    yield from _read(_TRACING)
    for name in ("enabled", "strategy"):
        yield f"opt_einsum.{name}={value_at(f'torch.backends.opt_einsum:{name}')}"
    # An autocast block within the graph takes this dtype, even if autocast is off outside it.
    for device in ("cpu", "cuda", "xpu"):
        yield f"autocast_dtype.{device}={torch().get_autocast_dtype(device)}"


def of_lowering() -> Iterator[str]:
    yield from _read(_LOWERING)
    for arguments in _PRECISIONS:
        yield from _read(["_get_fp32_precision_getter"], *arguments)
