/* Counts a process's calls to malloc. Any real compile makes thousands, and a hit a few dozen, so
 * the count shows which it was without gpucache's counters, and without a clock. */
#include <stddef.h>

extern void *__libc_malloc(size_t size);
_Atomic long allocations;

void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}
