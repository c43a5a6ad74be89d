/* A device, and pipelines for the shaders of gen_shaders.py. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define STYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) check(call, #call)

typedef struct {
    void *data;
    size_t size;
} bytes;

typedef struct {
    const VkAllocationCallbacks *allocator;
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
} gpu;

static inline void check(VkResult result, const char *what) {
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s gave %d\n", what, result);
        exit(1);
    }
}

/* Empty if there is no such file. */
static inline bytes read_file(const char *path) {
    bytes content = {0};
    FILE *file = fopen(path, "rb");
    if (file) {
        fseek(file, 0, SEEK_END);
        size_t size = (size_t)ftell(file);
        rewind(file);
        content.data = malloc(size);
        content.size = fread(content.data, 1, size, file);
        fclose(file);
    }
    return content;
}

static inline void make_layouts(gpu *g) {
    VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    VkDescriptorSetLayoutCreateInfo set = {STYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                           .bindingCount = 2, .pBindings = bindings};
    CHECK(vkCreateDescriptorSetLayout(g->device, &set, g->allocator, &g->set_layout));
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 4};
    VkPipelineLayoutCreateInfo layout = {STYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                         .pSetLayouts = &g->set_layout, .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &range};
    CHECK(vkCreatePipelineLayout(g->device, &layout, g->allocator, &g->layout));
}

static inline void destroy_layouts(const gpu *g) {
    vkDestroyPipelineLayout(g->device, g->layout, g->allocator);
    vkDestroyDescriptorSetLayout(g->device, g->set_layout, g->allocator);
}

/* The first device, as a Vulkan 1.3 app. */
static inline gpu open_gpu(const VkAllocationCallbacks *allocator) {
    gpu g = {.allocator = allocator};
    VkApplicationInfo app = {STYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance = {STYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &app};
    CHECK(vkCreateInstance(&instance, allocator, &g.instance));
    uint32_t count = 1;
    if (vkEnumeratePhysicalDevices(g.instance, &count, &g.physical) < 0 || !count)
        check(VK_ERROR_INITIALIZATION_FAILED, "vkEnumeratePhysicalDevices");
    VkDeviceQueueCreateInfo queue = {STYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {STYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(g.physical, &device, allocator, &g.device));
    make_layouts(&g);
    return g;
}

static inline void close_gpu(const gpu *g) {
    destroy_layouts(g);
    vkDestroyDevice(g->device, g->allocator);
    vkDestroyInstance(g->instance, g->allocator);
}

static inline VkShaderModule make_module(const gpu *g, bytes spirv) {
    VkShaderModule module;
    VkShaderModuleCreateInfo info = {STYPE(SHADER_MODULE_CREATE_INFO), .codeSize = spirv.size,
                                     .pCode = spirv.data};
    CHECK(vkCreateShaderModule(g->device, &info, g->allocator, &module));
    return module;
}

static inline VkPipelineCache make_cache(const gpu *g, bytes data) {
    VkPipelineCache cache;
    VkPipelineCacheCreateInfo info = {STYPE(PIPELINE_CACHE_CREATE_INFO),
                                      .initialDataSize = data.size, .pInitialData = data.data};
    CHECK(vkCreatePipelineCache(g->device, &info, g->allocator, &cache));
    return cache;
}

static inline bytes read_cache(const gpu *g, VkPipelineCache cache) {
    bytes content;
    CHECK(vkGetPipelineCacheData(g->device, cache, &content.size, NULL));
    content.data = malloc(content.size);
    if (vkGetPipelineCacheData(g->device, cache, &content.size, content.data) < 0)
        content.size = 0;
    return content;
}

/* Sets `*cached` if the driver says that it found the pipeline in a VkPipelineCache. */
static inline VkPipeline make_pipeline(const gpu *g, VkPipelineCache cache, VkShaderModule module,
                                       bool *cached) {
    VkPipeline pipeline;
    VkPipelineCreationFeedback whole = {0}, stage;
    VkPipelineCreationFeedbackCreateInfo feedback = {
        STYPE(PIPELINE_CREATION_FEEDBACK_CREATE_INFO), .pPipelineCreationFeedback = &whole,
        .pipelineStageCreationFeedbackCount = 1, .pPipelineStageCreationFeedbacks = &stage};
    VkComputePipelineCreateInfo info = {
        STYPE(COMPUTE_PIPELINE_CREATE_INFO), .pNext = &feedback, .layout = g->layout,
        .stage = {STYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module, .pName = "main"}};
    CHECK(vkCreateComputePipelines(g->device, cache, 1, &info, g->allocator, &pipeline));
    *cached = whole.flags & VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT;
    return pipeline;
}
