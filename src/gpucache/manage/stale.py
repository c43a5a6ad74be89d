"""Tells the entries whose driver or device this machine no longer has. In doubt, none is stale."""

import os
from functools import cached_property

from gpucache import devices
from gpucache.store.entries import Entry
from gpucache.store.filters import architecture

_KIND_OF_API = {"vulkan": "vulkan", "cuda-jit": "cuda", "opencl": "cuda"}
_KIND_NAMES = {"vulkan": "Vulkan", "cuda": "CUDA driver"}
# These are there on a machine whose GPU is out of reach, as in a container started without it.
_SOFTWARE_DEVICES = ("llvmpipe", "swiftshader")


class Judge:
    def __init__(self) -> None:
        self._doubts: dict[str, str] = {}

    @property
    def notes(self) -> list[str]:
        """Why entries were kept unjudged."""
        return [
            f"can't tell which {_KIND_NAMES[kind]} entries are stale, so none is taken: {why}"
            for kind, why in sorted(self._doubts.items())
        ]

    def is_stale(self, entry: Entry) -> bool:
        kind = _KIND_OF_API.get(entry.api or "")
        if not kind or not entry.driver:
            return False
        present = [device for device in self._probe.devices if device.kind == kind]
        if all(device.name.lower().startswith(_SOFTWARE_DEVICES) for device in present):
            self._doubts[kind] = self._probe.failures.get(kind, "no GPU is visible")
            return False
        if kind == "vulkan":
            return bool(entry.device_id) and all(d.device_id != entry.device_id for d in present)
        if all(device.driver != entry.driver for device in present):
            return True
        # One driver serves all cards, but any target may belong to a card that is hidden.
        if not entry.target or "CUDA_VISIBLE_DEVICES" in os.environ:
            return False
        return all(architecture(d.target or "") != architecture(entry.target) for d in present)

    @cached_property
    def _probe(self) -> devices.Probe:
        return devices.probe()
