/* The pool of wrappers that dlsym hands out; shared with the assembly. */
#pragma once

#define THUNK_COUNT 1024
#define THUNK_SIZE 16
