/* Makes one pipeline, from the store if it can. */
#pragma once

#include "pipeline.h"

/* `cache` is the app's, or NULL. On failure `*pipeline` is NULL. */
VkResult serve_pipeline(layer_device *device, VkPipelineCache cache, const pipeline_info *info,
                        const VkAllocationCallbacks *allocator, VkPipeline *pipeline);
