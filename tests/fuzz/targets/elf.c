/* A library's file, read for its build-id.
 * needs: shim/hook/build_id.c */
#include "../harness.h"

#include "hook/build_id.h"
#include "native/sys.h"

#include <string.h>
#include <sys/mman.h>

/* Only for loaded objects, which the loader has checked. The real one needs much of the hook. */
bool elf_contains(const elf_object *object, const void *address) {
    return object && address;
}

static bool read_id(gc_span file) {
    char hex[BUILD_ID_SIZE];
    int fd = memfd_create("library", 0);
    assert(gc_write(fd, file, 0));
    bool found = build_id_of_file(fd, hex);
    assert(!found || (hex[0] && strspn(hex, "0123456789abcdef") == strlen(hex)));
    gc_close(fd);
    return found;
}

bool fuzz_seed(unsigned n, gc_buf *out) {
    ElfW(Ehdr) file = {ELFMAG, .e_phoff = sizeof file, .e_phentsize = sizeof(ElfW(Phdr)), 1};
    uint32_t size = BUILD_ID_SIZE / 2 + (n == 2); /* the longest id, and then one byte more */
    uint32_t notes[32] = {4, 8, NT_GNU_ABI_TAG, 0x554e47, 0, 0, 4, size, NT_GNU_BUILD_ID, 0x554e47};
    ElfW(Phdr) header = {PT_NOTE, .p_offset = sizeof file + sizeof header, .p_filesz = sizeof notes,
                         .p_align = n ? 8 : 4};
    gc_buf_put(out, &file, sizeof file);
    gc_buf_put(out, &header, sizeof header);
    gc_buf_put(out, notes, sizeof notes);
    assert(read_id(gc_buf_span(out)) == (n != 2));
    return n < 3;
}

void fuzz_one(uint8_t *data, size_t size) {
    read_id(gc_span_of(data, size));
}
