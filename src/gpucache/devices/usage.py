"""Which of the store's entries belong to which device."""

from collections import Counter
from collections.abc import Sequence

from gpucache.devices import Device
from gpucache.store import entries


def count_entries(root: str, devices: Sequence[Device]) -> list[int]:
    """For each device, the entries that are bound to its model and its present driver."""
    counts: Counter[tuple[str | None, ...]] = Counter()
    for entry in entries.scan(root) if devices else ():
        if entry.driver:
            counts[entry.driver, entry.device_id, None if entry.device_id else entry.target] += 1
    return [counts[device.driver, device.device_id, device.target] for device in devices]
