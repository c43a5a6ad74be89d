"""Builds Vulkan structures from a recipe's bytes.

Only structures of plain words are taken as they come, so that a recipe can't supply a pointer."""

import re
import struct
from importlib import import_module
from typing import Any

from gpucache.warm import Skip
from gpucache.warm.replay import Inputs, every

vk = import_module("vulkan")
ffi, lib = vk.ffi, import_module("vulkan._vulkan").lib

HEAD = 16  # sType and pNext
# From the C declarations: some of the package's Python constants are wrong.
_TYPES = {
    name.removeprefix("VK_STRUCTURE_TYPE_").replace("_", ""): value
    for name, value in ffi.typeof("VkStructureType").relements.items()
}
# Vulkan 1.4's are newer than the package's declarations.
FEATURES = {55} | {
    value for name, value in _TYPES.items() if re.fullmatch("PHYSICALDEVICE.+FEATURES[A-Z]*", name)
}
_PLAIN = """SamplerCreateInfo SamplerReductionModeCreateInfo SamplerCustomBorderColorCreateInfoEXT
    SamplerBorderColorComponentMappingCreateInfoEXT PipelineRobustnessCreateInfoEXT
    PipelineShaderStageRequiredSubgroupSizeCreateInfo PipelineCompilerControlCreateInfoAMD"""
PLAIN = {_TYPES[name.upper()] for name in _PLAIN.split()}
# More than any of those needs, so that a driver never reads or writes past a short one.
_ROOM = 1024


def words(value: bytes) -> list[int]:
    return list(struct.unpack(f"{len(value) // 4}I", value))


class Arena:
    """Keeps alive all that it makes."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def alloc(self, c_type: str, value: Any = None) -> Any:
        self._kept.append(ffi.new(c_type, value))
        return self._kept[-1]

    def new(self, kind: str, **members: Any) -> Any:
        """A pointer to a structure. Lists become arrays, and bytes become pointers to them."""
        made = self.alloc(f"Vk{kind} *")
        types = dict(ffi.typeof(made[0]).fields)
        if "sType" in types:
            made.sType = _TYPES[kind.upper()]
        for name, value in members.items():
            if isinstance(value, bytes):
                value = ffi.cast(types[name].type, self.alloc("char[]", value))
            elif isinstance(value, list):
                value = self.alloc(ffi.getctype(types[name].type.item, "[]"), value)
            setattr(made, name, value)
        return made

    def plain(self, value: bytes, allowed: set[int]) -> Any:
        """From its sType and its members."""
        (kind,) = words(value[:4])
        if kind not in allowed:
            raise Skip("unsafe", f"a Vulkan structure of type {kind}")
        data = value[:4].ljust(HEAD, b"\0") + value[4:].ljust(_ROOM, b"\0")
        return ffi.cast("VkBaseOutStructure *", self.alloc("char[]", data))

    def chained(self, parent: Any, pairs: Inputs) -> Any:
        return link(parent, [self.plain(value, PLAIN) for value in every(pairs, "next")])


def link(parent: Any, chain: list[Any]) -> Any:
    head = ffi.cast("VkBaseOutStructure *", parent)
    for item in reversed(chain):
        item = ffi.cast("VkBaseOutStructure *", item)
        item.pNext, head.pNext = head.pNext, item
    return parent


def create(kind: str, parents: list[Any], info: Any, reason: str = "compile-failed") -> Any:
    handle = ffi.new(f"Vk{kind} *")
    if code := getattr(lib, f"vkCreate{kind}")(
        *parents, ffi.cast("void *", info), ffi.NULL, handle
    ):
        raise Skip(reason, f"vkCreate{kind} gave {code}")
    return handle[0]
