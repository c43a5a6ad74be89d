/* Compares the paths of a compile's headers as NVRTC does. */
#include "namesakes.h"

#include "native/deps/dep.h"
#include "paths/roots.h"

#include <string.h>

enum { NORMAL_SIZE = sizeof ROOTS_HERE + GC_PATH_SIZE };

/* Writes an absolute path with no "." or "..", and does not look at the disk. */
static const char *normalize(const char *path, char *out) {
    strcpy(out, path[0] == '/' ? "" : ROOTS_HERE);
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        gc_span name = gc_span_of(path, size);
        char *last = strrchr(out, '/');
        if (gc_span_equal(name, gc_span_text("..")))
            *(last ? last : out) = 0;
        else if (!gc_span_equal(name, gc_span_text(".")) && strlen(out) + size + 2 <= NORMAL_SIZE)
            strncat(strcat(out, "/"), path, size);
    }
    return out;
}

static bool look_alike(const char *a, const char *b) {
    char first[NORMAL_SIZE], second[NORMAL_SIZE];
    return !strcmp(gc_base_name(a), gc_base_name(b)) &&
           !strcmp(normalize(a, first), normalize(b, second));
}

static bool is_file(const gc_dep *dep) {
    return dep->state == GC_DEP_READ || dep->state == GC_DEP_FILE;
}

/* Whether a file other than `climbing`, whose number is `file`, looks like it. */
static bool has_namesake(gc_span dependencies, const gc_dep *climbing, uint32_t file) {
    gc_dep dep;
    gc_reader reader = gc_reader_of(dependencies);
    for (uint32_t index = 1; gc_dep_next(&reader, &dep); index++)
        if (is_file(&dep) && (dep.alias ? dep.alias : index) != file &&
            look_alike(climbing->path, dep.path))
            return true;
    return false;
}

bool nvrtc_confuses_headers(gc_span dependencies) {
    gc_dep dep;
    gc_reader reader = gc_reader_of(dependencies);
    for (uint32_t index = 1; gc_dep_next(&reader, &dep); index++)
        if (is_file(&dep) && strstr(dep.path, "../") &&
            has_namesake(dependencies, &dep, dep.alias ? dep.alias : index))
            return true;
    return false;
}
