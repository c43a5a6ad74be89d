/* GNU build-ids, which tell apart every release of a library wherever it is installed. */
#pragma once

#include "object.h"

enum { BUILD_ID_SIZE = 65 }; /* as hex, with its NUL */

bool build_id_of_object(const elf_object *object, char *hex);
bool build_id_of_file(int fd, char *hex);
