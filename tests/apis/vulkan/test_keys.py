"""What hits and what misses. "cached" and "compiled" are the driver's own words."""

import sys
from pathlib import Path

import pytest

from gpucache.store import entries
from gpucache.store.core import codec
from gpucache.store.core.codec import parse_fields
from support import vulkan
from support.thread_state import in_state
from support.vulkan import pipelines

COMPUTE_VARIANTS = """
    d = modern(subgroupSizeControl=1)
    size = new("PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=32)
    flags = new("DescriptorSetLayoutBindingFlagsCreateInfo", bindingCount=2, pBindingFlags=[0, 0])
    d.create(
        d.compute(0),
        d.compute(1),
        d.compute(0, scale=2),
        d.compute(0, scale=3, padding=b"junk"),
        d.compute(0, flags=1),
        d.compute(0, stage_chain=[size]),
        d.compute(2, layout=d.layout(push=16, chain=[flags])),
        d.compute(0, layout=d.layout(d.sampler_binding(magFilter=0))),
        d.compute(0, layout=d.layout(d.sampler_binding(magFilter=1))),
    )
    robust = Device(robustBufferAccess=1, extensions=["VK_KHR_push_descriptor"])
    robust.create(robust.compute(0))
"""


def test_each_compute_input_has_its_own_entry(box, app):
    assert app(COMPUTE_VARIANTS) == ["compiled"] * 10
    assert app(COMPUTE_VARIANTS) == ["cached"] * 10
    assert box.stats()["reasons"]["misses"] == {"not-found": 10}


def test_recipes_alone_rebuild_what_the_app_then_hits(box, app, launch):
    app(COMPUTE_VARIANTS)
    keys = [entry.key for entry in entries.scan(str(box.store))]
    other = {"GPUCACHE_DIR": box.root / "other", **vulkan.radv("navi10")}
    launch(sys.executable, Path(__file__).parent / "clients/replay.py", box.store, *keys, env=other)
    assert app(COMPUTE_VARIANTS, env=other) == ["cached"] * 10

    recipes = [dict(entries.read(str(box.store), "recipe", key).payload) for key in keys]
    made_with = [parse_fields(recipe["device_info"]) for recipe in recipes]
    assert sum(("extension", b"VK_KHR_push_descriptor") in pairs for pairs in made_with) == 1
    assert ("engine", b"tests") in parse_fields(recipes[0]["instance_info"])


def test_keys_come_from_content(box, app):
    app("d = modern(); d.create(d.compute(0, scale=2))")
    script = """
        d = modern()
        decoy = d.compute(1)
        layout = d.layout()
        d.destroy(d.set_layout)
        name = new("DebugUtilsObjectNameInfoEXT", pObjectName=b"a name")
        d.create(
            d.compute(0, scale=2, layout=layout),
            d.compute(0, scale=2, inline=True),
            d.compute(0, scale=2, stage_chain=[name]),
            d.compute(0, new("PipelineCreateFlags2CreateInfoKHR"), scale=2),
        )
    """
    assert app(script) == ["cached"] * 4
    assert len(box.files("result")) == 1


def test_a_reused_handle_is_another_shader(app):
    script = """
        d = modern()
        layout = d.layout()
        for shader in (0, 1, 0):
            d.create(d.compute(shader, layout=layout))
            d.destroy(d.made[-2][1])
    """
    assert app(script) == ["compiled", "compiled", "cached"]


@pytest.mark.parametrize("api", [0, 1, 2, 4])
def test_apps_of_every_version_share_confirmed_hits(box, app, api):
    app("d = Device(); d.create(d.compute(0))")
    app(f"d = Device(api={api}); d.create(d.compute(0)); d.close()")
    assert box.counts() == (1, 1, 0, 0)
    assert box.stats()["reasons"]["hits"] == {}


def test_graphics_state_has_its_own_entries(box, app):
    script = """
        d = modern()
        d.create(
            d.graphics(),
            d.graphics(color=vk.VK_FORMAT_R32G32B32A32_SFLOAT),
            d.graphics(mask=1),
            d.graphics(raster={"cullMode": 2}),
            d.graphics(dynamic=["CULL_MODE"]),
            d.graphics(render_pass=d.render_pass()),
            d.graphics(render_pass=d.render_pass(vk.VK_FORMAT_R32_SFLOAT)),
            d.graphics(render_pass=d.render_pass(version="2")),
        )
    """
    assert app(script) == ["compiled"] * 8
    assert app(script) == ["cached"] * 8
    assert box.stats()["reasons"]["misses"] == {"not-found": 8}
    assert box.files("recipe") == []


def test_what_vulkan_ignores_is_not_read(box, app):
    script = """
        d = Device(
            new("PhysicalDeviceVulkan13Features", dynamicRendering=1),
            new("PhysicalDeviceVertexInputDynamicStateFeaturesEXT", vertexInputDynamicState=1),
            extensions=["VK_EXT_vertex_input_dynamic_state"],
        )
        N = int(import_module("os").environ["N"])
        junk = lambda *parts: {f"p{part}State": GARBAGE for part in parts}
        after_raster = junk("Viewport", "Multisample", "DepthStencil", "ColorBlend")
        d.create(
            d.graphics(**junk("Tessellation", "DepthStencil")),
            d.graphics(raster={"rasterizerDiscardEnable": 1}, **after_raster),
            d.graphics(dynamic=["VERTEX_INPUT_EXT"], **junk("VertexInput")),
            d.graphics(dynamic=["CULL_MODE"], raster={"cullMode": N}),
            d.graphics(render_pass=d.render_pass(0), **junk("DepthStencil", "ColorBlend")),
            d.graphics(render_pass=d.render_pass(load=N), stale_rendering=True),
        )
    """
    assert app(script, env={"N": 1}) == ["compiled"] * 6
    assert app(script, env={"N": 2}) == ["cached"] * 6


def test_vulkan_1_4_structures_are_known(box, app):
    script = """
        def raw(*words):
            return ffi.cast("void *", keep(ffi.new("uint64_t[16]", words)))
        def located(location):
            pointer = int(ffi.cast("uintptr_t", raw(location)))
            indices = raw(1000232002, 0, 1, pointer, 0, pointer)
            info = d.graphics()
            ffi.cast("VkBaseOutStructure *", info.pNext).pNext = raw(
                1000232001, int(ffi.cast("uintptr_t", indices)), 1, pointer
            )
            return info
        features = new("PhysicalDeviceVulkan13Features", dynamicRendering=1)
        d = Device(features, ffi.cast("VkBaseOutStructure *", raw(55)), api=4)
        d.create(located(0), located(0xFFFFFFFF), located(0))
        d.create(d.compute(0))
    """
    assert app(script) == ["compiled", "compiled", "cached", "compiled"]
    (recipe,) = box.files("recipe")
    device = parse_fields(dict(codec.parse(recipe.read_bytes()).payload)["device_info"])
    assert ("next", bytes([55, 0, 0, 0]) + bytes(21 * 4)) in device


def test_unknown_things_pass_through_by_reason(box, app):
    script = """
        def unknown(*words):
            return ffi.cast("VkBaseOutStructure *", keep(ffi.new("uint64_t[8]", words or [999999])))
        def chain(info, item):
            info.pNext = item
            return info
        d = modern()
        in_stage = d.compute(1)
        in_stage.stage.pNext = unknown()
        d.create(
            chain(d.compute(0), unknown()),
            in_stage,
            d.compute(2, layout=d.layout(d.sampler_binding(pNext=unknown()))),
            d.compute(3, new("PipelineCreateFlags2CreateInfoKHR", flags=1 << 62)),
            d.compute(4, new("PipelineCreateFlags2CreateInfoKHR", flags=1 << 31)),
            chain(d.compute(5), unknown(1000483002, 0, 1)),
        )
    """
    assert app(script) == app(script) == app(script, cached=False) == ["compiled"] * 6
    bypassed = box.stats()["reasons"]["bypassed"]
    assert bypassed == {"unknown-structure": 6, "unknown-flag": 2, "pipeline-binary": 4}


def test_a_driver_update_misses_and_a_rollback_hits(box, other_driver):
    old, new = other_driver(version=22 << 22), other_driver(version=23 << 22 | 1 << 12)
    assert [pipelines(box, env=env) for env in (old, new, old, new)] == [0, 0, 3, 3]
    assert {entry.driver for entry in entries.scan(str(box.store))} == {
        "Mesa 22.0.0",
        "Mesa 23.1.0",
    }


def test_gpu_models_are_never_mixed(box):
    families = ["navi21", "navi10", "polaris10"]
    assert [pipelines(box, env=vulkan.radv(name)) for name in families * 2] == [0] * 3 + [3] * 3
    assert box.stats()["reasons"]["misses"] == {"not-found": 9}


def test_several_devices_in_one_process_share_entries_by_model(box, app):
    both = ":".join(str(env["VK_DRIVER_FILES"]) for env in (vulkan.radv(), vulkan.lavapipe()))
    script = """
        devices = [Device(), Device(index=1), Device()]
        for d in devices:
            d.create(d.compute(0))
            d.close()
    """
    results = app(script, env={"VK_DRIVER_FILES": both, "MESA_VK_DEVICE_SELECT": "1002:73a0"})
    assert results[::2] == ["compiled", "cached"]
    assert box.counts() == (1, 1, 1, 0)


def test_radv_itself_depends_on_the_floating_point_mode(box, cc):
    """Which is why Vulkan's keys of version 1 are no longer served."""
    source = vulkan.COMPUTE.replace("a[i]*scale+%d.0", "a[i]*sqrt(scale*3.0)")
    shader, blobs = vulkan.compile_glsl("folded.comp", source), []
    for number, state in enumerate([None, None, "round-upward"]):
        box.call(vulkan.client(), "-c", number, shader, env=in_state(cc, state, vulkan.radv()))
        blobs.append((box.work / str(number)).read_bytes())
    assert blobs[0] == blobs[1] != blobs[2]
