/* Keeps the store under its caps, by sampling shards.
 *
 * Least-recently-used would evict each entry just before its next use when a cyclic working set
 * is a little over the cap. So victims are drawn at random, weighted by the square root of the
 * time since their last use: old entries go first, and a cycle at 120% of the cap still hits
 * about 60% of the time. */
#pragma once

#include "config.h"
#include "hash.h"

/* A result shares this many leading key bytes with its manifest, so that eviction can tell from
 * names alone when a manifest has no result left. */
enum { GC_FAMILY_SIZE = 4 };

/* Spares `keep` if it can. The work is bounded, so a store far above a newly lowered cap takes
 * several calls. Returns how many of the evicted results had been used in the last week. */
uint64_t gc_evict(int store, const gc_config *config, gc_digest keep);
