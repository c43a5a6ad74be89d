/* Vulkan's declarations: the `vulkan` package's, and what that lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <vulkan_declarations.h>

#define STYPE(name) VK_STRUCTURE_TYPE_##name

#define VK_ATTACHMENT_UNUSED (~0u)
#define API_VERSION(major, minor) ((uint32_t)(major) << 22 | (uint32_t)(minor) << 12)

/* Vulkan 1.4, and extensions of its time. */
enum {
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_4_FEATURES = 55,
    VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_LOCATION_INFO = 1000232001,
    VK_STRUCTURE_TYPE_RENDERING_INPUT_ATTACHMENT_INDEX_INFO = 1000232002,
    VK_STRUCTURE_TYPE_PIPELINE_BINARY_INFO_KHR = 1000483002
};

#define VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR 0x80000000ull
#define VK_PIPELINE_CREATE_2_ENABLE_LEGACY_DITHERING_BIT_EXT 0x400000000ull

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
