/* Finds and identifies the compiler libraries that the app has loaded. We load none ourselves. */
#pragma once

#include "api.h"

/* The table row for a symbol: the plain name, or nvJitLink's `__<name>_<major>_<minor>`. It calls
 * no library function. */
const hook_function *hook_function_named(const hook_api *api, const char *symbol);
/* The record for the library that holds `anchor`. It lasts as long as the process. NULL for a
 * library that we leave alone. */
hook_library *hook_library_at(const hook_api *api, const void *anchor);
