/* Follows the objects that pipelines are made from. Each keeps a copy of the content of those that
 * it was made from, since the app may destroy them first. */
#pragma once

#include "encode.h"

/* A render pass has a field "uses" with one of these bytes for each subpass. */
enum { USES_COLOR = 1, USES_DEPTH = 2 };

void encode_render_pass(encoder *e, const VkRenderPassCreateInfo *info);
void encode_render_pass2(encoder *e, const VkRenderPassCreateInfo2 *info);
