/* Learns and resolves shader module identifiers. A wrong pair can cost a miss, and no more. */
#include "identifier.h"

#include "native/cache/thread_state.h"
#include "settings.h"

#include <errno.h>
#include <string.h>

/* Pairs are kept among the device's objects, with the start of a digest as the handle. */
#define PAIR VK_OBJECT_TYPE_UNKNOWN
#define LOOK_UP_FLAGS (GC_AS_STEP | GC_NO_LOCK | GC_LOCAL_ONLY | GC_NO_CHECK)

static const void *handle_of(gc_span identifier) {
    gc_digest digest = gc_hash(identifier);
    const void *handle;
    memcpy(&handle, &digest, sizeof handle);
    return handle;
}

static void remember(layer_device *device, gc_span identifier, gc_digest spirv) {
    object *pair = objects_new(&device->objects, NULL, (gc_span){0});
    if (pair) {
        pair->digest = spirv;
        objects_add(&device->objects, PAIR, handle_of(identifier), pair);
    }
}

/* Starts `request`. If the store has the pair, sets `spirv` and returns true. */
static bool look_up(gc_request *request, layer_device *device, gc_span identifier,
                    gc_digest *spirv) {
    /* A pair is stored once, for threads in any state. */
    gc_thread_state own = gc_thread_state_swap((gc_thread_state){0});
    gc_request_init(request, layer_settings(), "vulkan");
    gc_thread_state_swap(own);
    identity_describe(&device->identity, request);
    gc_input(&request->inputs, "identifier", identifier, GC_IN_KEY);
    if (!gc_begin(request, LOOK_UP_FLAGS))
        return false;
    gc_span stored = gc_field_get(request->entry.payload, "spirv");
    if (stored.size != sizeof *spirv)
        return false;
    memcpy(spirv, stored.data, sizeof *spirv);
    gc_served(request, NULL);
    return true;
}

gc_digest identifier_resolve(layer_device *device, gc_span identifier) {
    const object *pair = objects_find(&device->objects, PAIR, handle_of(identifier));
    if (pair)
        return pair->digest;
    gc_request request;
    gc_digest spirv = gc_hash(identifier);
    if (look_up(&request, device, identifier, &spirv))
        remember(device, identifier, spirv);
    gc_request_free(&request);
    return spirv;
}

static void learn(layer_device *device, const VkShaderModuleIdentifierEXT *given, gc_digest spirv) {
    gc_span identifier = gc_span_of(given->identifier, given->identifierSize);
    if (!identifier.size || identifier.size > sizeof given->identifier ||
        objects_find(&device->objects, PAIR, handle_of(identifier)))
        return;
    int error = errno;
    gc_request request;
    gc_digest stored;
    gc_buf outputs = {0};
    remember(device, identifier, spirv);
    if (!look_up(&request, device, identifier, &stored) || !gc_digest_equal(stored, spirv)) {
        gc_field_put(&outputs, "spirv", gc_span_of(&spirv, sizeof spirv));
        if (!outputs.failed)
            gc_commit(&request, gc_buf_span(&outputs), (gc_span){0});
    }
    gc_buf_free(&outputs);
    gc_request_free(&request);
    errno = error;
}

void identifier_learn_module(layer_device *device, VkShaderModule module, gc_digest spirv) {
    if (!device->has_identifiers)
        return;
    VkShaderModuleIdentifierEXT identifier = {STYPE(SHADER_MODULE_IDENTIFIER_EXT)};
    device->next.GetShaderModuleIdentifierEXT(device->handle, module, &identifier);
    learn(device, &identifier, spirv);
}

void identifier_learn_code(layer_device *device, const VkShaderModuleCreateInfo *info,
                           gc_digest spirv) {
    if (!device->has_identifiers)
        return;
    VkShaderModuleIdentifierEXT identifier = {STYPE(SHADER_MODULE_IDENTIFIER_EXT)};
    VkShaderModuleCreateInfo alone = *info;
    alone.pNext = NULL; /* the rest of the chain is the stage's */
    device->next.GetShaderModuleCreateInfoIdentifierEXT(device->handle, &alone, &identifier);
    learn(device, &identifier, spirv);
}

void layer_GetShaderModuleIdentifierEXT(VkDevice handle, VkShaderModule module,
                                        VkShaderModuleIdentifierEXT *identifier) {
    layer_device *device = dispatch_map_find(handle);
    device->next.GetShaderModuleIdentifierEXT(handle, module, identifier);
    const object *item = objects_find(&device->objects, VK_OBJECT_TYPE_SHADER_MODULE, module);
    if (item)
        learn(device, identifier, item->digest);
}

void layer_GetShaderModuleCreateInfoIdentifierEXT(VkDevice handle,
                                                  const VkShaderModuleCreateInfo *info,
                                                  VkShaderModuleIdentifierEXT *identifier) {
    layer_device *device = dispatch_map_find(handle);
    device->next.GetShaderModuleCreateInfoIdentifierEXT(handle, info, identifier);
    learn(device, identifier, gc_hash(gc_span_of(info->pCode, info->codeSize)));
}
