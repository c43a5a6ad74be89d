/* Encodes tracked objects and pNext chains for a pipeline's key. */
#include "encode.h"

#include "native/util/reason.h"
#include "pnext.h"

#include <string.h>

#define PLAIN(name, type, last) {STYPE(name), END_OF(type, last)}
/* For a structure that api.h does not declare. */
#define WORDS(name, count) {STYPE(name), sizeof(VkBaseInStructure) + (count) * sizeof(uint32_t)}

/* Structures that are keyed by their plain words, up to the first pointer or padding. */
static const struct {
    uint32_t type, end;
} plain[] = {
    PLAIN(PIPELINE_ROBUSTNESS_CREATE_INFO_EXT, VkPipelineRobustnessCreateInfoEXT, images),
    PLAIN(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
          VkPipelineShaderStageRequiredSubgroupSizeCreateInfo, requiredSubgroupSize),
    PLAIN(PIPELINE_COMPILER_CONTROL_CREATE_INFO_AMD, VkPipelineCompilerControlCreateInfoAMD,
          compilerControlFlags),
    PLAIN(PIPELINE_TESSELLATION_DOMAIN_ORIGIN_STATE_CREATE_INFO,
          VkPipelineTessellationDomainOriginStateCreateInfo, domainOrigin),
    PLAIN(PIPELINE_VIEWPORT_DEPTH_CLIP_CONTROL_CREATE_INFO_EXT,
          VkPipelineViewportDepthClipControlCreateInfoEXT, negativeOneToOne),
    PLAIN(PIPELINE_RASTERIZATION_STATE_RASTERIZATION_ORDER_AMD,
          VkPipelineRasterizationStateRasterizationOrderAMD, rasterizationOrder),
    PLAIN(PIPELINE_RASTERIZATION_CONSERVATIVE_STATE_CREATE_INFO_EXT,
          VkPipelineRasterizationConservativeStateCreateInfoEXT, extraPrimitiveOverestimationSize),
    PLAIN(PIPELINE_RASTERIZATION_STATE_STREAM_CREATE_INFO_EXT,
          VkPipelineRasterizationStateStreamCreateInfoEXT, rasterizationStream),
    PLAIN(PIPELINE_RASTERIZATION_DEPTH_CLIP_STATE_CREATE_INFO_EXT,
          VkPipelineRasterizationDepthClipStateCreateInfoEXT, depthClipEnable),
    PLAIN(PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_EXT,
          VkPipelineRasterizationLineStateCreateInfoEXT, stippledLineEnable),
    PLAIN(PIPELINE_RASTERIZATION_PROVOKING_VERTEX_STATE_CREATE_INFO_EXT,
          VkPipelineRasterizationProvokingVertexStateCreateInfoEXT, provokingVertexMode),
    PLAIN(DEPTH_BIAS_REPRESENTATION_INFO_EXT, VkDepthBiasRepresentationInfoEXT, depthBiasExact),
    PLAIN(PIPELINE_SAMPLE_LOCATIONS_STATE_CREATE_INFO_EXT,
          VkPipelineSampleLocationsStateCreateInfoEXT, sampleLocationsEnable),
    PLAIN(PIPELINE_COLOR_BLEND_ADVANCED_STATE_CREATE_INFO_EXT,
          VkPipelineColorBlendAdvancedStateCreateInfoEXT, blendOverlap),
    PLAIN(PIPELINE_COLOR_WRITE_CREATE_INFO_EXT, VkPipelineColorWriteCreateInfoEXT, attachmentCount),
    PLAIN(PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT,
          VkPipelineDiscardRectangleStateCreateInfoEXT, discardRectangleCount),
    PLAIN(PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR,
          VkPipelineFragmentShadingRateStateCreateInfoKHR, combinerOps),
    PLAIN(SAMPLER_REDUCTION_MODE_CREATE_INFO, VkSamplerReductionModeCreateInfo, reductionMode),
    PLAIN(SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT, VkSamplerCustomBorderColorCreateInfoEXT,
          format),
    PLAIN(SAMPLER_BORDER_COLOR_COMPONENT_MAPPING_CREATE_INFO_EXT,
          VkSamplerBorderColorComponentMappingCreateInfoEXT, srgb),
    PLAIN(RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO_EXT,
          VkRenderPassFragmentDensityMapCreateInfoEXT, fragmentDensityMapAttachment),
    PLAIN(SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE, VkSubpassDescriptionDepthStencilResolve,
          stencilResolveMode),
    PLAIN(MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_INFO_EXT,
          VkMultisampledRenderToSingleSampledInfoEXT, rasterizationSamples),
    PLAIN(GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT, VkGraphicsPipelineLibraryCreateInfoEXT, flags),
    PLAIN(PIPELINE_VIEWPORT_W_SCALING_STATE_CREATE_INFO_NV,
          VkPipelineViewportWScalingStateCreateInfoNV, viewportWScalingEnable),
    PLAIN(PIPELINE_VIEWPORT_SWIZZLE_STATE_CREATE_INFO_NV,
          VkPipelineViewportSwizzleStateCreateInfoNV, viewportCount),
    PLAIN(PIPELINE_VIEWPORT_EXCLUSIVE_SCISSOR_STATE_CREATE_INFO_NV,
          VkPipelineViewportExclusiveScissorStateCreateInfoNV, exclusiveScissorCount),
    PLAIN(PIPELINE_VIEWPORT_SHADING_RATE_IMAGE_STATE_CREATE_INFO_NV,
          VkPipelineViewportShadingRateImageStateCreateInfoNV, shadingRateImageEnable),
    PLAIN(PIPELINE_VIEWPORT_COARSE_SAMPLE_ORDER_STATE_CREATE_INFO_NV,
          VkPipelineViewportCoarseSampleOrderStateCreateInfoNV, sampleOrderType),
    PLAIN(PIPELINE_COVERAGE_TO_COLOR_STATE_CREATE_INFO_NV,
          VkPipelineCoverageToColorStateCreateInfoNV, coverageToColorLocation),
    PLAIN(PIPELINE_COVERAGE_MODULATION_STATE_CREATE_INFO_NV,
          VkPipelineCoverageModulationStateCreateInfoNV, coverageModulationTableEnable),
    PLAIN(PIPELINE_COVERAGE_REDUCTION_STATE_CREATE_INFO_NV,
          VkPipelineCoverageReductionStateCreateInfoNV, coverageReductionMode),
    PLAIN(PIPELINE_REPRESENTATIVE_FRAGMENT_TEST_STATE_CREATE_INFO_NV,
          VkPipelineRepresentativeFragmentTestStateCreateInfoNV, representativeFragmentTestEnable),
    PLAIN(PIPELINE_FRAGMENT_SHADING_RATE_ENUM_STATE_CREATE_INFO_NV,
          VkPipelineFragmentShadingRateEnumStateCreateInfoNV, combinerOps),
    PLAIN(ATTACHMENT_SAMPLE_COUNT_INFO_AMD, VkAttachmentSampleCountInfoAMD, colorAttachmentCount),
    PLAIN(MULTIVIEW_PER_VIEW_ATTRIBUTES_INFO_NVX, VkMultiviewPerViewAttributesInfoNVX,
          perViewAttributesPositionXOnly),
    PLAIN(RENDER_PASS_CREATION_CONTROL_EXT, VkRenderPassCreationControlEXT, disallowMerging),
    PLAIN(SAMPLER_CUBIC_WEIGHTS_CREATE_INFO_QCOM, VkSamplerCubicWeightsCreateInfoQCOM,
          cubicWeights),
    PLAIN(SAMPLER_BLOCK_MATCH_WINDOW_CREATE_INFO_QCOM, VkSamplerBlockMatchWindowCreateInfoQCOM,
          windowCompareMode),
    PLAIN(SAMPLER_YCBCR_CONVERSION_YCBCR_DEGAMMA_CREATE_INFO_QCOM,
          VkSamplerYcbcrConversionYcbcrDegammaCreateInfoQCOM, enableCbCrDegamma),
    WORDS(EXTERNAL_FORMAT_ANDROID, 2),
    WORDS(EXTERNAL_FORMAT_QNX, 2),
    WORDS(EXTERNAL_FORMAT_OHOS, 2),
    WORDS(CUSTOM_RESOLVE_CREATE_INFO_EXT, 1),
    WORDS(PIPELINE_VIEWPORT_DEPTH_CLAMP_CONTROL_CREATE_INFO_EXT, 1),
    WORDS(PIPELINE_FRAGMENT_DENSITY_MAP_LAYERED_CREATE_INFO_VALVE, 1),
    WORDS(RAY_TRACING_PIPELINE_CLUSTER_ACCELERATION_STRUCTURE_CREATE_INFO_NV, 1),
    WORDS(PUSH_CONSTANT_BANK_INFO_NV, 1),
    WORDS(RENDER_PASS_TILE_SHADING_CREATE_INFO_QCOM, 3),
    WORDS(TILE_MEMORY_SIZE_INFO_QCOM, 2),
    WORDS(SAMPLER_CUSTOM_BORDER_COLOR_INDEX_CREATE_INFO_EXT, 1),
};

/* Structures that don't bear on the code, or that their parent's encoder reads. */
static const uint32_t skipped[] = {
    STYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT),
    STYPE(SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT),
    STYPE(PIPELINE_CREATION_FEEDBACK_CREATE_INFO),
    STYPE(ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT),
    STYPE(ATTACHMENT_REFERENCE_STENCIL_LAYOUT),
    STYPE(RENDER_PASS_INPUT_ATTACHMENT_ASPECT_CREATE_INFO),
    STYPE(SHADER_MODULE_CREATE_INFO),
    STYPE(PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR),
    STYPE(PIPELINE_RENDERING_CREATE_INFO),
    STYPE(RENDERING_ATTACHMENT_LOCATION_INFO),
    STYPE(RENDERING_INPUT_ATTACHMENT_INDEX_INFO),
    STYPE(PIPELINE_LIBRARY_CREATE_INFO_KHR),
    STYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT),
    STYPE(SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT),
    STYPE(VALIDATION_FEATURES_EXT),
    STYPE(RENDER_PASS_CREATION_FEEDBACK_CREATE_INFO_EXT),
    STYPE(RENDER_PASS_SUBPASS_FEEDBACK_CREATE_INFO_EXT),
    STYPE(OPAQUE_CAPTURE_DESCRIPTOR_DATA_CREATE_INFO_EXT),
};

void encode_bypass(encoder *e, const char *reason, uint64_t number) {
    if (!e->bypass.reason)
        e->bypass = (bypass_cause){reason, number};
}

const object *encode_find(encoder *e, VkObjectType type, const void *handle) {
    const object *item = objects_find(&e->device->objects, type, handle);
    if (item)
        encode_bypass(e, item->bypass.reason, item->bypass.number);
    else
        encode_bypass(e, GC_REASON("unknown-object"), 0);
    return item;
}

void encode_object(encoder *e, const char *label, VkObjectType type, const void *handle) {
    const object *item = handle ? encode_find(e, type, handle) : NULL;
    gc_field_put(&e->out, label, item ? object_data(item) : (gc_span){0});
}

void encode_sampler(encoder *e, const VkSamplerCreateInfo *info) {
    put_structure(&e->out, "info", info, END_OF(VkSamplerCreateInfo, unnormalizedCoordinates));
    encode_pnext(e, info->pNext);
}

void encode_input(encoder *e, gc_request *request, const char *label, unsigned flags) {
    gc_input(&request->inputs, label, gc_buf_span(&e->out), flags);
    request->inputs.description.failed |= e->out.failed;
    e->out.size = 0;
}

void encode_dynamic_state(encoder *e, gc_request *request,
                          const VkPipelineDynamicStateCreateInfo *dynamic) {
    if (dynamic) {
        PUT_ARRAY(&e->out, "states", dynamic->pDynamicStates, dynamic->dynamicStateCount);
        encode_pnext(e, dynamic->pNext);
    }
    encode_input(e, request, "dynamic_state", GC_IN_KEY);
}

static bool encode_with_pointers(encoder *e, const VkBaseInStructure *item) {
    switch ((uint32_t)item->sType) {
    case STYPE(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO): {
        const VkDescriptorSetLayoutBindingFlagsCreateInfo *info = (const void *)item;
        PUT_ARRAY(&e->out, "binding_flags", info->pBindingFlags, info->bindingCount);
        return true;
    }
    case STYPE(MUTABLE_DESCRIPTOR_TYPE_CREATE_INFO_EXT): {
        const VkMutableDescriptorTypeCreateInfoEXT *info = (const void *)item;
        const VkMutableDescriptorTypeListEXT *list = info->pMutableDescriptorTypeLists;
        for (uint32_t i = 0; i < info->mutableDescriptorTypeListCount; i++, list++)
            PUT_ARRAY(&e->out, "mutable_types", list->pDescriptorTypes, list->descriptorTypeCount);
        return true;
    }
    case STYPE(SAMPLER_YCBCR_CONVERSION_INFO):
        encode_object(e, "conversion", VK_OBJECT_TYPE_SAMPLER_YCBCR_CONVERSION,
                      ((const VkSamplerYcbcrConversionInfo *)item)->conversion);
        return true;
    case STYPE(PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_KHR): {
        const VkPipelineVertexInputDivisorStateCreateInfoKHR *info = (const void *)item;
        PUT_ARRAY(&e->out, "divisors", info->pVertexBindingDivisors,
                  info->vertexBindingDivisorCount);
        return true;
    }
    case STYPE(RENDER_PASS_MULTIVIEW_CREATE_INFO): {
        const VkRenderPassMultiviewCreateInfo *info = (const void *)item;
        PUT_ARRAY(&e->out, "view_masks", info->pViewMasks, info->subpassCount);
        return true;
    }
    case STYPE(FRAGMENT_SHADING_RATE_ATTACHMENT_INFO_KHR): {
        const VkFragmentShadingRateAttachmentInfoKHR *info = (const void *)item;
        PUT_WORDS(&e->out, "shading_rate", !!info->pFragmentShadingRateAttachment);
        return true;
    }
    case STYPE(PIPELINE_BINARY_INFO_KHR):
        if (((const VkPipelineBinaryInfoKHR *)item)->binaryCount)
            encode_bypass(e, GC_REASON("pipeline-binary"), 0);
        return true;
    case STYPE(COMPUTE_PIPELINE_INDIRECT_BUFFER_INFO_NV):
        encode_bypass(e, GC_REASON("fixed-address"), 0);
        return true;
    case STYPE(GRAPHICS_PIPELINE_SHADER_GROUPS_CREATE_INFO_NV):
    case STYPE(SUBPASS_SHADING_PIPELINE_CREATE_INFO_HUAWEI):
    case STYPE(PIPELINE_SHADER_STAGE_NODE_CREATE_INFO_AMDX):
        encode_bypass(e, GC_REASON("vendor-pipeline"), item->sType);
        return true;
    }
    return false;
}

static bool encode_known(encoder *e, const VkBaseInStructure *item) {
    for (size_t i = 0; i < GC_COUNT(skipped); i++)
        if (skipped[i] == item->sType)
            return true;
    for (size_t i = 0; i < GC_COUNT(plain); i++)
        if (plain[i].type == item->sType) {
            put_structure(&e->out, "next", item, plain[i].end);
            return true;
        }
    return encode_with_pointers(e, item);
}

void encode_pnext(encoder *e, const void *head) {
    PNEXT_EACH(item, head) {
        if (!encode_known(e, item))
            encode_bypass(e, GC_REASON("unknown-structure"), item->sType);
    }
}
