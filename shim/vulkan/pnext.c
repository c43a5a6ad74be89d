/* Searches and edits pNext chains. */
#include "pnext.h"

#include <string.h>

typedef struct {
    uint32_t type;
    uint16_t size, features;
} structure;

static const structure structures[] = {
    {STYPE(LOADER_DEVICE_CREATE_INFO), sizeof(loader_create_info)},
    {STYPE(PHYSICAL_DEVICE_VULKAN_1_4_FEATURES), sizeof(VkPhysicalDeviceVulkan14Features),
     GC_COUNT(((VkPhysicalDeviceVulkan14Features *)0)->features)},
    {STYPE(RENDERING_ATTACHMENT_LOCATION_INFO), sizeof(VkRenderingAttachmentLocationInfo)},
    {STYPE(RENDERING_INPUT_ATTACHMENT_INDEX_INFO), sizeof(VkRenderingInputAttachmentIndexInfo)},
#include "later_structures.inc"

#include <vulkan_structures.inc>
};

static structure structure_of(uint32_t type) {
    for (size_t i = 0; i < GC_COUNT(structures); i++)
        if (structures[i].type == type)
            return structures[i];
    return (structure){0};
}

size_t pnext_feature_count(uint32_t type) {
    return structure_of(type).features;
}

const void *pnext_find(const void *head, uint32_t type) {
    PNEXT_EACH(item, head) {
        if (item->sType == type)
            return item;
    }
    return NULL;
}

void *pnext_edit(const void **head, uint32_t type, gc_buf *memory) {
    const VkBaseInStructure *wanted = pnext_find(*head, type);
    if (!wanted)
        return NULL;
    for (const VkBaseInStructure *item = *head; item != wanted->pNext; item = item->pNext) {
        size_t size = structure_of(item->sType).size;
        if (!size)
            return NULL;
        gc_buf_put(memory, item, size);
    }
    if (memory->failed)
        return NULL;

    /* Linked only now, since the buffer moves as it grows. */
    VkBaseOutStructure *copy = (VkBaseOutStructure *)memory->data;
    *head = copy;
    for (; copy->sType != type; copy = copy->pNext)
        copy->pNext = (VkBaseOutStructure *)((uint8_t *)copy + structure_of(copy->sType).size);
    return copy;
}
