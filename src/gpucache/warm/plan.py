"""Turns recipes into jobs: one for each target or device, linked where one feeds another."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from gpucache import devices
from gpucache.devices import Device
from gpucache.store.filters import architecture
from gpucache.warm import Skip, recipes
from gpucache.warm.job import Job
from gpucache.warm.recipes import COMPILERS, Recipe, Shelf

_KINDS = {"cuda-jit": "cuda", "opencl": "cuda", "vulkan": "vulkan"}
_FED = {"nvjitlink": "input", "cuda-jit": "ptx"}
# Mesa's drivers for the processor, which keep no pipeline cache.
_SOFTWARE = "10005:"
_MAX_CHAIN = 16


class Machine:
    """Asks a driver only if there is work for it."""

    def __init__(self) -> None:
        self._answers: dict[str, list[Device] | str] = {}

    def devices(self, kind: str) -> list[Device]:
        """One of each model. Raises Skip."""
        if kind not in self._answers:
            try:
                found = [Device(kind, **facts) for facts in devices.child.ask(kind)]
                models = {d.device_id or d.target or "": d for d in reversed(found)}
                real = [d for model, d in models.items() if not model.startswith(_SOFTWARE)]
                self._answers[kind] = real or f"the {kind} drivers found no GPU"
            except devices.child.NoAnswer as error:
                self._answers[kind] = str(error)
        answer = self._answers[kind]
        if isinstance(answer, str):
            raise Skip("no-device", answer)
        return answer


def is_for(recipe: Recipe, device: Device) -> bool:
    if device.kind == "vulkan":
        return recipe.text("device_id") == device.device_id
    same_target = architecture(recipe.target) == architecture(device.target or "")
    return same_target and recipe.driver == device.driver


class Plan:
    def __init__(self, shelf: Shelf, targets: Sequence[str], machine: Machine) -> None:
        self._shelf, self._targets, self._machine = shelf, targets, machine
        self._jobs: dict[tuple[str, str, Device | None], Job] = {}

    @property
    def jobs(self) -> list[Job]:
        """Each comes after those that it takes inputs from."""
        return list(self._jobs.values())

    def add(self, recipe: Recipe) -> None:
        """Raises Skip."""
        for target, device in self._places(recipe):
            self._job(recipe, target, device, ())

    def add_bare(self, entry: Recipe, is_stored: bool) -> None:
        """Raises Skip for an entry that can't be replayed, unless it needn't be."""
        for target, device in self._places(entry):
            moves = target and entry.target and architecture(target) != architecture(entry.target)
            if not is_stored or (not is_for(entry, device) if device else moves):
                graphics = entry.api == "vulkan" and not entry.name.startswith("compute")
                other = "opencl" if entry.api == "opencl" else "no-recipe"
                raise Skip("graphics-pipeline" if graphics else other)

    def _places(self, recipe: Recipe) -> Iterator[tuple[str, Device | None]]:
        if recipe.api in COMPILERS:
            yield from ((target, None) for target in self._targets or [""])
        elif recipe.api not in _KINDS:
            raise Skip("damaged", f"there is no API '{recipe.api}'")
        elif recipe.api == "vulkan" or not self._targets:
            yield from (("", device) for device in self._machine.devices(_KINDS[recipe.api]))
        else:
            cards = {architecture(d.target or ""): d for d in self._machine.devices("cuda")}
            yield from (
                (t, cards[architecture(t)]) for t in self._targets if architecture(t) in cards
            )
            if absent := [t for t in self._targets if architecture(t) not in cards]:
                raise Skip("no-device", f"the driver's JIT needs a GPU of {', '.join(absent)} here")

    def _job(self, recipe: Recipe, target: str, device: Device | None, via: tuple[str, ...]) -> Job:
        if (recipe.key, target, device) in self._jobs:
            return self._jobs[recipe.key, target, device]
        job, via = Job(recipe, target, device), (*via, recipe.key)
        for at, (label, mark) in enumerate(recipe.outline if target else ()):
            if label != _FED.get(recipe.api) or recipes.content_of(mark) not in self._makers:
                continue
            source, output, size = self._makers[recipes.content_of(mark)]
            # An input that was for another architecture than its taker does not follow the GPU.
            follows = architecture(source.target) == architecture(recipe.target)
            if follows and source.key not in via and len(via) < _MAX_CHAIN:
                maker = self._job(source, target, None, via)
                # `via` does not count the stages of a maker that was planned earlier.
                if maker.stage < _MAX_CHAIN:
                    maker.takers.append(job)
                    job.makers[at] = maker, output, recipes.size_of(mark) - size
                    job.stage = max(job.stage, maker.stage + 1)
        self._jobs[recipe.key, target, device] = job
        return job

    @cached_property
    def _makers(self) -> dict[bytes, tuple[Recipe, str, int]]:
        return {
            recipes.content_of(mark): (recipe, label, recipes.size_of(mark))
            for recipe in self._shelf.recipes
            if recipe.api in COMPILERS
            for label, mark in self._shelf.outputs(recipe)
        }
