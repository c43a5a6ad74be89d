/* Names a library that has no build-id by a digest of its read-only segments, which are the same
 * in its file as in memory. It reads them all, so it suits only a small library. */
#pragma once

#include "object.h"

/* `hex` has room for a build-id. */
bool content_id_of_object(const elf_object *object, char *hex);
bool content_id_of_file(int fd, char *hex);
