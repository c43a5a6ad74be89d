/* A stored entry as a FILE that the driver reads, inflated as it goes. */
#pragma once

#include "native/inflate.h"

#include <stdio.h>

/* Takes `stream`, and on success the `memory` that it reads. */
FILE *source_open(gc_buf *memory, gc_stream stream);
/* As fread, for any FILE. One of ours is inflated straight into `out`, where stdio would have it
 * go through zstd's window and its own buffer. */
size_t source_fread(void *out, size_t size, size_t count, FILE *file);
