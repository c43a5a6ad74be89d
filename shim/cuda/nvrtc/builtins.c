/* NVIDIA's aarch64 builtins have no build-id, and are named by their content. */
#include "builtins.h"

#include "hook/content_id.h"
#include "native/config.h"
#include "native/sys.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char name[64];
    char hex[BUILD_ID_SIZE];
} builtins;

static builtins name_for(const hook_library *library) {
    builtins wanted = {0};
    int major = 0, minor = 0;
    int (*version)(int *, int *) = elf_symbol(&library->object, "nvrtcVersion", NULL);
    if (version)
        version(&major, &minor);
    snprintf(wanted.name, sizeof wanted.name, "libnvrtc-builtins%s.so.%d.%d",
             strstr(elf_soname(&library->object), ".alt") ? ".alt" : "", major, minor);
    return wanted;
}

static bool is_loaded(const elf_object *object, void *context) {
    builtins *wanted = context;
    return (!strcmp(elf_soname(object), wanted->name) ||
            !strcmp(gc_base_name(object->path), wanted->name)) &&
           (build_id_of_object(object, wanted->hex) || content_id_of_object(object, wanted->hex));
}

static bool is_in_folder(builtins *wanted, const char *folder, size_t size) {
    char path[GC_PATH_SIZE];
    snprintf(path, sizeof path, "%.*s/%s", (int)size, folder, wanted->name);
    int fd = gc_open(AT_FDCWD, path, O_RDONLY);
    bool found =
        fd >= 0 && (build_id_of_file(fd, wanted->hex) || content_id_of_file(fd, wanted->hex));
    gc_close(fd);
    return found;
}

/* The folders that the loader searches for this library's dlopen, in its own order. */
static bool is_on_search_path(builtins *wanted, const hook_library *library) {
    Dl_info info;
    Dl_serinfo size, *list = NULL;
    void *map = NULL;
    bool found = false;
    if (dladdr1(library->object.dynamic, &info, &map, RTLD_DL_LINKMAP) &&
        !dlinfo(map, RTLD_DI_SERINFOSIZE, &size) && (list = malloc(size.dls_size))) {
        *list = size;
        for (unsigned i = 0, count = dlinfo(map, RTLD_DI_SERINFO, list) ? 0 : list->dls_cnt;
             i < count && !found; i++) {
            const char *folder = (list->dls_serpath + i)->dls_name;
            found = is_in_folder(wanted, folder, strlen(folder));
        }
    }
    free(list);
    return found;
}

/* That list leaves out ld.so.cache, which finds a toolkit's builtins beside its NVRTC. */
static bool is_beside(builtins *wanted, const hook_library *library) {
    const char *slash = strrchr(library->path, '/');
    return slash && is_in_folder(wanted, library->path, (size_t)(slash - library->path));
}

/* Other threads may be reading the old text, so it stays. Only reloading NVRTC makes another. */
static void remember(hook_library *library, const char *hex) {
    const char *known = library->companion_id;
    if (!known || strcmp(known, hex))
        library->companion_id = strdup(hex);
}

bool nvrtc_builtins_id(hook_library *library, char *hex) {
    const char *known = library->companion_id;
    strcpy(hex, known ? known : "");
    if (known)
        return true;
    builtins wanted = name_for(library);
    if (!elf_each_object(is_loaded, &wanted) && !is_on_search_path(&wanted, library) &&
        !is_beside(&wanted, library))
        return false;
    remember(library, strcpy(hex, wanted.hex));
    return true;
}

bool nvrtc_builtins_confirm(hook_library *library, const char *hex) {
    builtins loaded = name_for(library);
    if (!elf_each_object(is_loaded, &loaded))
        return false;
    remember(library, loaded.hex);
    return !strcmp(loaded.hex, hex);
}
