/* Vulkan's declarations: the `vulkan` package's, and what that lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <vulkan_declarations.h>

#define STYPE(name) VK_STRUCTURE_TYPE_##name

#define VK_ATTACHMENT_UNUSED (~0u)
#define API_VERSION(major, minor) ((uint32_t)(major) << 22 | (uint32_t)(minor) << 12)

/* Vulkan 1.4, and the extensions up to 1.4.359. */
enum {
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_4_FEATURES = 55,
    VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_NODE_CREATE_INFO_AMDX = 1000134004,
    VK_STRUCTURE_TYPE_SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT = 1000135006,
    VK_STRUCTURE_TYPE_SAMPLER_CUSTOM_BORDER_COLOR_INDEX_CREATE_INFO_EXT = 1000135011,
    VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_LOCATION_INFO = 1000232001,
    VK_STRUCTURE_TYPE_RENDERING_INPUT_ATTACHMENT_INDEX_INFO = 1000232002,
    VK_STRUCTURE_TYPE_RENDER_PASS_TILE_SHADING_CREATE_INFO_QCOM = 1000309002,
    VK_STRUCTURE_TYPE_EXTERNAL_FORMAT_OHOS = 1000452005,
    VK_STRUCTURE_TYPE_PIPELINE_BINARY_INFO_KHR = 1000483002,
    VK_STRUCTURE_TYPE_TILE_MEMORY_SIZE_INFO_QCOM = 1000547004,
    VK_STRUCTURE_TYPE_RAY_TRACING_PIPELINE_CLUSTER_ACCELERATION_STRUCTURE_CREATE_INFO_NV =
        1000569007,
    VK_STRUCTURE_TYPE_PUSH_CONSTANT_BANK_INFO_NV = 1000580000,
    VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_DEPTH_CLAMP_CONTROL_CREATE_INFO_EXT = 1000582001,
    VK_STRUCTURE_TYPE_PIPELINE_FRAGMENT_DENSITY_MAP_LAYERED_CREATE_INFO_VALVE = 1000611002,
    VK_STRUCTURE_TYPE_CUSTOM_RESOLVE_CREATE_INFO_EXT = 1000628002
};

#define VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR (1ull << 31)
#define VK_PIPELINE_CREATE_2_EXECUTION_GRAPH_BIT_AMDX (1ull << 32)
#define VK_PIPELINE_CREATE_2_RAY_TRACING_ALLOW_SPHERES_AND_LINEAR_SWEPT_SPHERES_BIT_NV (1ull << 33)
#define VK_PIPELINE_CREATE_2_ENABLE_LEGACY_DITHERING_BIT_EXT (1ull << 34)
#define VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT (1ull << 36)
#define VK_PIPELINE_CREATE_2_DISALLOW_OPACITY_MICROMAP_BIT_ARM (1ull << 37)
#define VK_PIPELINE_CREATE_2_INDIRECT_BINDABLE_BIT_EXT (1ull << 38)
#define VK_PIPELINE_CREATE_2_INSTRUMENT_SHADERS_BIT_ARM (1ull << 39)
#define VK_PIPELINE_CREATE_2_PER_LAYER_FRAGMENT_DENSITY_BIT_VALVE (1ull << 40)
#define VK_PIPELINE_CREATE_2_OPACITY_MICROMAP_DISALLOW_MIXED_SPECIAL_INDEX_BIT_KHR (1ull << 41)
#define VK_PIPELINE_CREATE_2_64_BIT_INDEXING_BIT_EXT (1ull << 43)

/* The layer passes these calls' create infos on without reading them. */
typedef VkResult (*PFN_vkCreateExecutionGraphPipelinesAMDX)(VkDevice, VkPipelineCache, uint32_t,
                                                            const void *,
                                                            const VkAllocationCallbacks *,
                                                            VkPipeline *);
typedef VkResult (*PFN_vkCreateDataGraphPipelinesARM)(VkDevice, VkDeferredOperationKHR,
                                                      VkPipelineCache, uint32_t, const void *,
                                                      const VkAllocationCallbacks *, VkPipeline *);

typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 features[21];
} VkPhysicalDeviceVulkan14Features;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t colorAttachmentCount;
    const uint32_t *pColorAttachmentLocations;
} VkRenderingAttachmentLocationInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t colorAttachmentCount;
    const uint32_t *pColorAttachmentInputIndices;
    const uint32_t *pDepthInputAttachmentIndex, *pStencilInputAttachmentIndex;
} VkRenderingInputAttachmentIndexInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t binaryCount;
    const void *pPipelineBinaries;
} VkPipelineBinaryInfoKHR;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t descriptorSet, firstBinding, bindingCount, resourceMask, source;
    /* A union of structures, each of words and at most one pointer; see descriptor_heap.c. */
    _Alignas(void *) uint32_t sourceData[14];
} VkDescriptorSetAndBindingMappingEXT;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t mappingCount;
    const VkDescriptorSetAndBindingMappingEXT *pMappings;
} VkShaderDescriptorSetAndBindingMappingInfoEXT;

/* Version 2 of the loader's interface to layers. */
enum { LOADER_INTERFACE_VERSION = 2, LOADER_LINK_INFO = 0 };

typedef struct {
    int sType;
    void *pNext;
    uint32_t version;
    PFN_vkGetInstanceProcAddr get_instance_proc;
    PFN_vkGetDeviceProcAddr get_device_proc;
    PFN_vkVoidFunction get_physical_device_proc;
} loader_negotiation;

typedef struct loader_link {
    struct loader_link *next;
    PFN_vkGetInstanceProcAddr get_instance_proc;
    PFN_vkGetDeviceProcAddr get_device_proc; /* only in a device's link */
} loader_link;

/* In the chains of vkCreateInstance and vkCreateDevice. */
typedef struct {
    VkStructureType sType;
    const void *pNext;
    int function;
    loader_link *link; /* where `function` is LOADER_LINK_INFO */
} loader_create_info;
