#include "build_id.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_HEADERS = 64, MAX_NOTES = 1024 };

/*   note = u32 name size, u32 value size, u32 type, name, value      each padded to `align` */
static bool find_in_notes(gc_span notes, uint64_t align, char *hex) {
    gc_reader reader = gc_reader_of(notes);
    align = align == 8 ? 8 : 4;
    while (gc_reader_more(&reader)) {
        uint64_t name_size = gc_read_int(&reader, 4), size = gc_read_int(&reader, 4);
        uint64_t type = gc_read_int(&reader, 4);
        gc_span name = gc_read(&reader, name_size);
        gc_read(&reader, -(12 + name_size) % align);
        gc_span value = gc_read(&reader, size);
        if (type == NT_GNU_BUILD_ID && gc_span_equal(name, gc_span_of("GNU", 4)) && value.size &&
            2 * value.size < BUILD_ID_SIZE) {
            for (size_t i = 0; i < value.size; i++)
                snprintf(hex + 2 * i, 3, "%02x", value.data[i]);
            return true;
        }
        gc_read(&reader, -size % align);
    }
    return false;
}

bool build_id_of_object(const elf_object *object, char *hex) {
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        const void *notes = (const void *)(object->base + header->p_vaddr);
        if (header->p_type == PT_NOTE && elf_contains(object, notes) &&
            find_in_notes(gc_span_of(notes, header->p_memsz), header->p_align, hex))
            return true;
    }
    return false;
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset) {
    return offset <= INT64_MAX && pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool build_id_of_file(int fd, char *hex) {
    ElfW(Ehdr) file;
    ElfW(Phdr) headers[MAX_HEADERS];
    if (!read_at(fd, &file, sizeof file, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) ||
        file.e_phentsize != sizeof *headers || file.e_phnum > MAX_HEADERS ||
        !read_at(fd, headers, file.e_phnum * sizeof *headers, file.e_phoff))
        return false;
    for (size_t i = 0; i < file.e_phnum; i++) {
        uint8_t notes[MAX_NOTES];
        size_t size = headers[i].p_filesz < sizeof notes ? headers[i].p_filesz : sizeof notes;
        if (headers[i].p_type == PT_NOTE && read_at(fd, notes, size, headers[i].p_offset) &&
            find_in_notes(gc_span_of(notes, size), headers[i].p_align, hex))
            return true;
    }
    return false;
}
