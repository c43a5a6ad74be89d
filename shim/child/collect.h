/* Turns the notes of a finished compile into its dependency set. */
#pragma once

#include "trace_log.h"

/* Whether the compile has left a file other than `outputs` behind. */
bool collect_finds_other_writes(const trace_log *log, const char *const *outputs,
                                const gc_resolver *resolver);
/* `outputs` are the paths that the compile must have written and may leave behind; the list ends
 * with NULL. `argv` is the driver's. The environment must be as when the compile started. False
 * leaves the cause in `fault`. */
bool collect_dependencies(const trace_log *log, char **argv, const char *const *outputs,
                          const gc_resolver *resolver, gc_buf *paths, gc_mismatch *fault);
