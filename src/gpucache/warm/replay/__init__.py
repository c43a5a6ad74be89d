"""One module for each API, named after it, with a class Replayer. These run in children only."""

Inputs = list[tuple[str, bytes]]


class Base:
    def __init__(self, where: str) -> None:
        """`where` is a compiler's library, a CUDA target or a Vulkan device_id."""

    def prepare(self, inputs: Inputs) -> None:
        """Does what is not the compile, and so is no reason for a label if it crashes."""

    def replay(self, inputs: Inputs) -> None:
        """Makes the calls that the app made. Raises Skip if one fails."""
        raise NotImplementedError


def every(inputs: Inputs, label: str) -> list[bytes]:
    return [value for name, value in inputs if name == label]
