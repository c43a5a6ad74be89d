#include "library.h"

#include "guest.h"
#include "native/reason.h"

#include <stdlib.h>
#include <string.h>

static hook_library *libraries;

static const char *skip_number(const char *text) {
    if (!text || text[0] != '_' || text[1] < '0' || text[1] > '9')
        return NULL;
    for (text++; *text >= '0' && *text <= '9';)
        text++;
    return text;
}

const hook_function *hook_function_named(const hook_api *api, const char *symbol) {
    const char *numbered = gc_after(symbol, "__");
    if (numbered)
        symbol = numbered;
    if (!gc_after(symbol, api->prefix))
        return NULL;
    for (size_t i = 0; i < api->function_count; i++) {
        const char *rest = gc_after(symbol, api->functions[i].name);
        if (numbered)
            rest = skip_number(skip_number(rest));
        if (rest && !*rest)
            return &api->functions[i];
    }
    return NULL;
}

/* After a hit the real handle was never compiled, and a getter that we don't wrap would report
 * success with nothing. So a library with a function that we don't know is not cached. */
static void check_export(const char *name, void *context) {
    hook_library *library = context;
    const hook_api *api = library->api;
    if (!gc_after(name + strspn(name, "_"), api->prefix) || hook_function_named(api, name) ||
        !strcmp(name, api->anchor) || !strcmp(name, api->version_function))
        return;
    for (const char *const *known = api->handleless; *known; known++)
        if (!strcmp(name, *known))
            return;
    library->unfit = GC_REASON("unknown-function");
    gc_span_copy_text(gc_span_text(name), library->unfit_detail, sizeof library->unfit_detail);
}

static hook_library *identify(const hook_api *api, const elf_object *object, const char *build_id) {
    hook_library *library = calloc(1, sizeof *library + strlen(object->path) + 1);
    if (!library)
        return NULL;
    library->api = api;
    library->object = *object;
    library->object.path = strcpy(library->path, object->path);
    strcpy(library->build_id, build_id);
    library->load_environment = hook_environment();
    if (!build_id[0])
        library->unfit = GC_REASON("unidentified-compiler");
    elf_each_function(object, check_export, library);
    return library;
}

hook_library *hook_library_at(const hook_api *api, const void *anchor) {
    elf_object object;
    char build_id[BUILD_ID_SIZE] = "";
    if (!anchor || !elf_object_at(anchor, &object))
        return NULL;
    if (api->private_soname && gc_after(elf_soname(&object), api->private_soname))
        return NULL;
    build_id_of_object(&object, build_id);

    guest_lock();
    hook_library *library = libraries;
    while (library && (library->api != api || strcmp(library->path, object.path) ||
                       strcmp(library->build_id, build_id)))
        library = library->next;
    if (!library && (library = identify(api, &object, build_id))) {
        library->next = libraries;
        __atomic_store_n(&libraries, library, __ATOMIC_RELEASE);
    } else if (library && library->object.base != object.base) {
        /* It was closed and opened again. */
        object.path = library->path;
        library->object = object;
        library->companion_id = NULL;
        library->load_environment = hook_environment();
    }
    guest_unlock();
    return library;
}
