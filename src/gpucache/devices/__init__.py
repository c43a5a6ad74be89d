"""The GPUs of this machine, as their drivers describe them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from gpucache.devices import child

KINDS = ("vulkan", "cuda")


@dataclass(frozen=True)
class Device:
    """`name`, `driver`, `device_id` and `target` are spelled as in the entries for this device."""

    kind: str
    name: str
    driver: str
    device_id: str | None = None  # Vulkan: vendorID, deviceID, driverVersion and pipelineCacheUUID
    target: str | None = None  # CUDA
    ids: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass
class Probe:
    devices: list[Device] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # by kind: why it could tell nothing


def probe(timeout: float = child.TIMEOUT) -> Probe:
    """Asks each driver in a process of its own, so that one may crash or hang."""
    found = Probe()
    with ThreadPoolExecutor() as pool:
        answers = {kind: pool.submit(child.ask, kind, timeout=timeout) for kind in KINDS}
    for kind, answer in answers.items():
        try:
            found.devices += [Device(kind, **facts) for facts in answer.result()]
        except child.NoAnswer as error:
            found.failures[kind] = str(error)
    return found
