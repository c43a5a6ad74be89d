/* What NVRTC's options mean for caching. All of them are in the key as they are. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *bypass, *bypass_option;
    bool directory; /* the working directory can reach the output */
    bool debug;     /* so can the program's exact name, and files' times */
} nvrtc_effects;

/* Covers NVRTC_APPEND_FLAGS too. */
nvrtc_effects nvrtc_effects_of(const char *const *options);
