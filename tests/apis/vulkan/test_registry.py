"""Every flag and structure in Vulkan's registry is keyed, or bypassed for a reason of its own."""

import re
from importlib.metadata import distribution
from xml.etree import ElementTree

from gpucache.store.core import journal
from support import vulkan
from support.box import REPO

# The structures whose pNext chains the layer reads.
PARENTS = re.compile(
    r"Vk((Compute|Graphics)Pipeline|RayTracing(Pipeline|ShaderGroup)|Pipeline\w+State|Sampler\w*"
    r"|PipelineShaderStage|ShaderModule|(DescriptorSet|Pipeline)Layout|RenderPass)CreateInfo(2|KHR)?"
    r"|Vk(Attachment|Subpass)Description2|VkDescriptorSetAndBindingMappingEXT"
)
# The structures whose chains the layer copies in part, to change a flag or a feature.
EDITED = re.compile(r"Vk(Device|(Compute|Graphics|RayTracing)Pipeline)CreateInfo(KHR)?")
BYPASSED = {
    "pipeline-binary": ["CAPTURE_DATA"],
    "fixed-address": [
        "VkComputePipelineIndirectBufferInfoNV",
        "RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY",
    ],
    "vendor-pipeline": [
        "VkGraphicsPipelineShaderGroupsCreateInfoNV",
        "VkSubpassShadingPipelineCreateInfoHUAWEI",
        "VkPipelineShaderStageNodeCreateInfoAMDX",
        "DEFER_COMPILE",
        "EXECUTION_GRAPH",
    ],
}


def registry(parents=PARENTS):
    """The sType of each structure that extends one of `parents`, and the value of each flag."""
    header = (vulkan.SDK / "include/vulkan/vulkan_core.h").read_text()
    values = dict(re.findall(r"(VK_STRUCTURE_TYPE_\w+) = (\d+)", header))
    types = ElementTree.parse(vulkan.SDK / "share/vulkan/registry/vk.xml").find("types")
    structures = {
        item.get("name"): int(values[stype])
        for item in types
        if any(map(parents.fullmatch, item.get("structextends", "").split(",")))
        and (stype := item[0].get("values")) in values  # the others are Vulkan SC's
    }
    flags = re.findall(r"VK_PIPELINE_CREATE_2_(\w+)_BIT\w* = (0x\w+)ULL", header)
    return structures, {name: int(value, 16) for name, value in flags}


def test_nothing_in_the_registry_is_unknown(box):
    structures, flags = registry()
    del structures["VkPipelineCreationFeedbackCreateInfo"]  # app.py adds it to every pipeline
    assert len(structures) > 70 and len(flags) > 35
    # The driver ignores a structure in the wrong chain, and 1.3's has no 64-bit flags.
    script = f"""
        d = modern()
        for stype in {list(structures.values())}:
            d.create(d.compute(0, raw(stype)))
        for flag in {list(flags.values())}:
            d.create(d.compute(0, new("PipelineCreateFlags2CreateInfoKHR", flags=flag)))
    """
    vulkan.engine(box, script, vulkan.radv())
    events = sorted(journal.events(str(box.store)), key=lambda event: event.time_ns)
    events = dict(zip([*structures, *flags], [e for e in events if e.api], strict=True))
    bypassed = {name: event.reason for name, event in events.items() if event.outcome == "bypass"}
    assert bypassed == {name: reason for reason, names in BYPASSED.items() for name in names}
    keys = {events[name].key for name in flags if name not in bypassed}
    unkeyed = (
        "ALLOW_DERIVATIVES DERIVATIVE FAIL_ON_PIPELINE_COMPILE_REQUIRED EARLY_RETURN_ON_FAILURE"
    )
    distinct = {value for name, value in flags.items() if name not in bypassed}
    assert len(keys) == len(distinct) - len(unkeyed.split()) + 1


def test_pipeline_binaries_are_bypassed_only_where_there_are_some(box):
    script = "d = modern(); d.create(*[d.compute(0, raw(1000483002, n)) for n in (0, 0, 1)])"
    assert vulkan.engine(box, script, vulkan.radv())[:2] == ["compiled", "cached"]
    assert box.stats()["reasons"]["bypassed"] == {"pipeline-binary": 1}


def test_the_layer_knows_the_size_of_each_structure_that_it_may_copy(box):
    text = (REPO / "shim/vulkan/later_structures.inc").read_text()
    later = {int(stype): size for stype, size in re.findall(r"{(\d+), (\d+)}", text)}
    header = (vulkan.SDK / "include/vulkan/vulkan_core.h").read_text()
    declared = distribution("vulkan").locate_file("vulkan/vulkan.cdef.h").read_text()
    # api.h declares those of Vulkan 1.4's core.
    known = {55, 1000232001, 1000232002, *map(int, re.findall(r"TYPE_\w+ = (\d+)", declared))}
    checks = [
        f'_Static_assert(sizeof({name}) == {later.get(stype, 0)}, "{stype}");'
        for name, stype in registry(EDITED)[0].items()
        if stype not in known and f"struct {name} {{" in header
    ]
    assert len(checks) > 70
    source = box.write("sizes.c", "\n".join(["#include <vulkan/vulkan_core.h>", *checks]))
    box.call("cc", "-fsyntax-only", f"-I{vulkan.SDK}/include", source)


def test_an_apps_cache_is_tried_without_compiling_behind_a_recent_structure(box):
    vulkan.engine(
        box,
        "d = Device(); c = d.cache(); d.create(d.compute(0), cache=c); d.save(c, 'c')",
        vulkan.radv(),
        cached=False,
    )
    script = """
        maintenance7, custom_resolve = raw(1000562000), raw(1000628002)
        d = Device(new("PhysicalDeviceVulkan13Features"), maintenance7)
        wide = new("PipelineCreateFlags2CreateInfoKHR")
        d.create(d.compute(1), d.compute(2, wide, custom_resolve), cache=d.cache("c"))
    """
    for expected in ("compiled", "cached"):
        assert vulkan.engine(box, script, vulkan.radv()) == [expected] * 2


def test_a_descriptor_heaps_mappings_are_keyed_by_content(box):
    """This driver ignores them. What follows a source's own members is garbage."""
    script = """
        N = int(import_module("os").environ["N"])
        def mapped(source, *data):
            data = [*data, *[N] * 7][:7]
            mapping = raw(1000135005, 0, 1 | 0xFF << 32, source | N << 32, *data)
            return d.compute(0, stage_chain=[raw(1000135006, 1, address(mapping))])
        sampler = lambda filter: address(new("SamplerCreateInfo", magFilter=filter))
        d = modern()
        d.create(
            mapped(0, 16, 0, 0),
            mapped(0, 32, 0, 0),
            mapped(0, 16, sampler(0), 0),
            mapped(0, 16, sampler(1), 0),
            mapped(2, 16, 0, N << 32, sampler(1), 0, 0, 0),
            mapped(2, 16, 0, N << 32, sampler(1), 0, 0, 8 << 32),
            mapped(5, 4 | N << 32),
            mapped(99),
        )
    """
    for number in (1, 2):
        vulkan.engine(box, script, vulkan.radv() | {"N": number})
    assert box.counts() == (7, 7, 2, 0)


def test_statistics_are_served_and_representations_are_the_drivers_own(box, engine):
    script = """
        d = Engine("statistics")
        plain, counted, shown = d.create(*[d.compute(0, flags=f) for f in (0, 0x40, 0xC0)])
        d.statistics(counted)
        d.statistics(shown, representations=True)
    """
    bare, first, second = engine(script, cached=False), engine(script), engine(script)
    assert len(bare[4]) > len(bare[3]) > 5 and first == bare
    # RADV itself never caches a pipeline with its representations.
    assert second == ["cached", "cached", *bare[2:]]
    assert box.stats()["reasons"]["bypassed"] == {"no-driver-cache": 2}


def test_shader_objects_are_counted(box, engine):
    script = """
        d = Engine("objects")
        code, sets = Path(sys.argv[1], "0.comp.spv").read_bytes(), [d.layout() and d.set_layout]
        info = new("ShaderCreateInfoEXT", stage=COMPUTE, codeType=1, pCode=code, pName=b"main")
        info.codeSize, info.setLayoutCount = len(code), 1
        info.pSetLayouts = keep(ffi.new("VkDescriptorSetLayout[]", sets))
        made = ffi.new("VkShaderEXT[2]")
        results.append(d.call("CreateShadersEXT", 2, [info[0]] * 2, ffi.NULL, made))
        results.extend(map(bool, made))
    """
    assert engine(script) == [0, True, True]
    assert box.stats()["reasons"]["bypassed"] == {"shader-object": 2}
