/* A library's file that has no build-id, read for its read-only segments.
 * needs: shim/hook/content_id.c */
#include "../harness.h"

#include "hook/content_id.h"
#include "native/hash.h"
#include "native/sys.h"

#include <string.h>
#include <sys/mman.h>

static bool read_id(gc_span file) {
    char hex[GC_HEX_SIZE];
    int fd = memfd_create("library", 0);
    assert(gc_write(fd, file, 0));
    bool found = content_id_of_file(fd, hex);
    assert(!found || strlen(hex) == GC_HEX_SIZE - 1);
    gc_close(fd);
    return found;
}

bool fuzz_seed(unsigned n, gc_buf *out) {
    ElfW(Ehdr) file = {ELFMAG, .e_phoff = sizeof file, .e_phentsize = sizeof(ElfW(Phdr)), 2};
    ElfW(Phdr) headers[] = {
        {PT_LOAD, PF_R, .p_filesz = sizeof file},
        {PT_LOAD, n ? PF_R : PF_R | PF_W, .p_offset = sizeof file, .p_filesz = sizeof(ElfW(Phdr))},
    };
    gc_buf_put(out, &file, sizeof file);
    gc_buf_put(out, headers, sizeof headers);
    assert(read_id(gc_buf_span(out)));
    return n < 2;
}

void fuzz_one(uint8_t *data, size_t size) {
    read_id(gc_span_of(data, size));
}
