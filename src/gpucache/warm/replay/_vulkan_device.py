"""Opens a device as the app did, less the extensions and features that this one lacks."""

from typing import Any

from gpucache.devices.vulkan import describe
from gpucache.warm import Skip
from gpucache.warm.replay import Inputs, every
from gpucache.warm.replay._vulkan_structures import (
    FEATURES,
    HEAD,
    Arena,
    create,
    ffi,
    lib,
    link,
    vk,
    words,
)

_VULKAN_1_1 = 1 << 22 | 1 << 12
_FEATURES_2 = b"VK_KHR_get_physical_device_properties2"


class Device:
    def __init__(self, device_id: str, instance_info: Inputs, device_info: Inputs) -> None:
        self._arena = Arena()
        self._open_instance(instance_info)
        for physical in vk.vkEnumeratePhysicalDevices(self._instance):
            if describe(vk.vkGetPhysicalDeviceProperties(physical))["device_id"] == device_id:
                self._physical = physical
                self.handle = self._open_device(device_info)
                return
        raise Skip("no-device", f"the Vulkan device {device_id} is gone")

    def close(self) -> None:
        lib.vkDestroyDevice(self.handle, ffi.NULL)
        lib.vkDestroyInstance(self._instance, ffi.NULL)

    def _extensions(self, pairs: Inputs, offered: Any) -> dict[str, Any]:
        known = {extension.extensionName.encode() for extension in offered}
        names = [self._arena.alloc("char[]", n) for n in every(pairs, "extension") if n in known]
        return {"enabledExtensionCount": len(names), "ppEnabledExtensionNames": names}

    def _open_instance(self, pairs: Inputs) -> None:
        facts, new = dict(pairs), self._arena.new
        app = new("ApplicationInfo", pApplicationName=facts["application"])
        app.pEngineName = self._arena.alloc("char[]", facts["engine"])
        app.apiVersion, app.applicationVersion, app.engineVersion = words(facts["versions"])
        self._can_ask = app.apiVersion >= _VULKAN_1_1 or _FEATURES_2 in every(pairs, "extension")
        extensions = self._extensions(pairs, vk.vkEnumerateInstanceExtensionProperties(None))
        info = new("InstanceCreateInfo", pApplicationInfo=app, **extensions)
        self._instance = create("Instance", [], info, "setup-failed")

    def _open_device(self, pairs: Inputs) -> Any:
        new = self._arena.new
        core = new("PhysicalDeviceFeatures")
        lib.vkGetPhysicalDeviceFeatures(self._physical, core)
        _keep_common(ffi.buffer(core), dict(pairs)["features"])
        offered = vk.vkEnumerateDeviceExtensionProperties(self._physical, None)
        info = new(
            "DeviceCreateInfo",
            queueCreateInfoCount=1,
            pQueueCreateInfos=new("DeviceQueueCreateInfo", queueCount=1, pQueuePriorities=[1.0]),
            pEnabledFeatures=core,
            **self._extensions(pairs, offered),
        )
        chain = [self._features(value) for value in every(pairs, "next")]
        return create("Device", [self._physical], link(info, chain), "setup-failed")

    def _features(self, wanted: bytes) -> Any:
        if not self._can_ask:
            return self._arena.plain(wanted, FEATURES)
        item = self._arena.plain(wanted[:4] + bytes(len(wanted) - 4), FEATURES)
        question = link(self._arena.new("PhysicalDeviceFeatures2"), [item])
        lib.vkGetPhysicalDeviceFeatures2(self._physical, question)
        members = ffi.buffer(ffi.cast("char *", item) + HEAD, max(len(wanted) - 4, 512))
        _keep_common(members, wanted[4:])
        return item


def _keep_common(offered: Any, wanted: bytes) -> None:
    padded = wanted.ljust(len(offered), b"\0")
    offered[:] = bytes(a & b for a, b in zip(offered[:], padded, strict=True))
