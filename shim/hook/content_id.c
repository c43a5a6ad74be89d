#include "content_id.h"

#include "native/hash.h"
#include "native/sys.h"

#include <string.h>

enum { MAX_FILE_SIZE = 256 << 20 }; /* NVRTC's builtins are 7 MB */

static bool is_constant(const ElfW(Phdr) * header) {
    return header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_W)) == PF_R;
}

static bool finish(gc_digest digest, char *hex) {
    if (gc_digest_equal(digest, (gc_digest){0}))
        return false;
    gc_digest_to_hex(digest, hex);
    return true;
}

bool content_id_of_object(const elf_object *object, char *hex) {
    gc_digest digest = {0};
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        const void *start = (const void *)(object->base + header->p_vaddr);
        if (is_constant(header))
            digest = gc_hash_chain(digest, gc_span_of(start, header->p_filesz));
    }
    return finish(digest, hex);
}

/* Empty if the file is too short. */
static gc_span part(gc_span file, uint64_t offset, uint64_t size) {
    gc_reader reader = gc_reader_of(file);
    gc_read(&reader, offset);
    return gc_read(&reader, size);
}

static bool copy_part(gc_span file, uint64_t offset, void *out, size_t size) {
    gc_span found = part(file, offset, size);
    return found.size == size && memcpy(out, found.data, size);
}

static bool content_id_of_bytes(gc_span file, char *hex) {
    ElfW(Ehdr) elf;
    ElfW(Phdr) header;
    gc_digest digest = {0};
    uint64_t hashed = 0;
    if (!copy_part(file, 0, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) ||
        elf.e_phentsize != sizeof header)
        return false;
    for (size_t i = 0; i < elf.e_phnum; i++) {
        if (!copy_part(file, elf.e_phoff + i * sizeof header, &header, sizeof header))
            return false;
        if (!is_constant(&header))
            continue;
        gc_span segment = part(file, header.p_offset, header.p_filesz);
        if (segment.size != header.p_filesz || (hashed += segment.size) > file.size)
            return false;
        digest = gc_hash_chain(digest, segment);
    }
    return finish(digest, hex);
}

bool content_id_of_file(int fd, char *hex) {
    struct stat status;
    gc_buf file = {0};
    bool found = !fstat(fd, &status) && gc_read_fd(fd, &status, MAX_FILE_SIZE, &file) &&
                 content_id_of_bytes(gc_buf_span(&file), hex);
    gc_buf_free(&file);
    return found;
}
