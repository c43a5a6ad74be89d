/* The table of compiler libraries. One more is one file and one row here. */
#include "hook/api.h"

extern const hook_api nvrtc_api;

const hook_api *const hook_apis[] = {&nvrtc_api, NULL};

void hook_on_start(void) {}

void hook_on_lookup(const char *name, bool versioned, const void *caller) {
    (void)name, (void)versioned, (void)caller;
}
