#include "evict.h"

#include "shard.h"
#include "sys.h"

#include <stdlib.h>
#include <string.h>

/* Enough files for old ones to stand out, where shards are nearly empty. */
#define SAMPLE_FILES 48
#define SAMPLE_SHARDS 16
/* What one call may look at: about 30 ms of stat calls. */
#define FILE_BUDGET 20000
#define RECENT (7 * 86400 * GC_SECOND)

typedef struct {
    int store;
    gc_usage each[GC_SHARDS], total, goal;
    gc_digest keep;
    gc_file *files; /* the sample, sorted by key; a removed file's kind is GC_KINDS */
    size_t count;
    uint64_t now, recent_results;
} eviction;

static bool above(gc_usage usage, gc_usage limit) {
    return usage.bytes > limit.bytes || usage.files > limit.files;
}

static void close_shard(eviction *e, gc_shard *shard) {
    e->total.bytes += shard->usage.bytes - e->each[shard->index].bytes;
    e->total.files += shard->usage.files - e->each[shard->index].files;
    e->each[shard->index] = shard->usage;
    gc_shard_close(shard);
}

static int by_key(const void *a, const void *b) {
    return memcmp(&((const gc_file *)a)->key, &((const gc_file *)b)->key, sizeof(gc_digest));
}

static void take_sample(eviction *e, gc_buf *files) {
    uint64_t start = gc_random(), stride = start >> 8 | 1; /* odd, so it visits every shard */
    files->size = 0;
    for (unsigned i = 0, taken = 0; i < GC_SHARDS && taken < SAMPLE_SHARDS; i++) {
        unsigned index = (start + i * stride) % GC_SHARDS;
        gc_shard shard;
        if (!e->each[index].files || !gc_shard_open(&shard, e->store, index, false))
            continue;
        gc_shard_recount(&shard, files);
        close_shard(e, &shard);
        taken++;
        if (files->size >= SAMPLE_FILES * sizeof(gc_file))
            break;
    }
    e->files = (gc_file *)files->data;
    e->count = files->size / sizeof(gc_file);
    if (e->count)
        qsort(e->files, e->count, sizeof(gc_file), by_key);
}

/* How many leading key bytes a file shares with the result that it serves; 0 if it serves none. */
static size_t tie_to_result(gc_kind kind) {
    return kind == GC_RECIPE ? GC_DIGEST_SIZE : kind == GC_MANIFEST ? GC_FAMILY_SIZE : 0;
}

static bool same_start(const gc_file *a, const gc_file *b, size_t size) {
    return !memcmp(&a->key, &b->key, size);
}

static gc_file *family_start(const eviction *e, gc_file *file) {
    while (file > e->files && same_start(file - 1, file, GC_FAMILY_SIZE))
        file--;
    return file;
}

static bool in_family(const eviction *e, const gc_file *other, const gc_file *file) {
    return other < e->files + e->count && same_start(other, file, GC_FAMILY_SIZE);
}

static bool serves_a_result(const eviction *e, gc_file *file) {
    size_t tie = tie_to_result(file->kind);
    for (gc_file *other = family_start(e, file); tie && in_family(e, other, file); other++)
        if (other->kind == GC_RESULT && same_start(other, file, tie))
            return true;
    return false;
}

static uint64_t age(const eviction *e, const gc_file *file) {
    return e->now > file->used_ns ? e->now - file->used_ns : 0;
}

static uint64_t weight(const eviction *e, gc_file *file) {
    if (file->kind == GC_KINDS || gc_digest_equal(file->key, e->keep) || serves_a_result(e, file))
        return 0;
    uint64_t seconds = age(e, file) / GC_SECOND, root = 0;
    for (uint64_t bit = 1 << 17; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= seconds)
            root += bit;
    return root + 1;
}

static gc_file *draw_victim(const eviction *e) {
    uint64_t sum = 0;
    for (size_t i = 0; i < e->count; i++)
        sum += weight(e, &e->files[i]);
    uint64_t lot = sum ? gc_random() % sum : 0;
    for (size_t i = 0; sum && i < e->count; i++) {
        uint64_t share = weight(e, &e->files[i]);
        if (lot < share)
            return &e->files[i];
        lot -= share;
    }
    return NULL;
}

/* Takes along the recipe and the manifest that served only the victim. */
static void remove_victim(eviction *e, gc_file *victim) {
    gc_shard shard;
    gc_kind kind = victim->kind;
    victim->kind = GC_KINDS;
    if (!gc_shard_open(&shard, e->store, victim->key.bytes[0], false))
        return;
    if (gc_shard_remove(&shard, kind, victim->key) >= 0 && kind == GC_RESULT)
        e->recent_results += age(e, victim) < RECENT;
    for (gc_file *other = family_start(e, victim); in_family(e, other, victim); other++) {
        size_t tie = tie_to_result(other->kind);
        if (tie && same_start(other, victim, tie) && !serves_a_result(e, other)) {
            gc_shard_remove(&shard, other->kind, other->key);
            other->kind = GC_KINDS;
        }
    }
    close_shard(e, &shard);
}

uint64_t gc_evict(int store, const gc_config *config, gc_digest keep) {
    gc_usage cap = {.bytes = config->max_size, .files = config->max_files};
    eviction e = {.store = store, .keep = keep, .now = gc_wall_ns()};
    e.total = gc_shards_usage(store, e.each, false);
    if (!above(e.total, cap))
        return 0;

    /* Going a little below the cap spreads the cost of a sample over several writes. */
    e.goal =
        (gc_usage){.bytes = cap.bytes - cap.bytes / 4096, .files = cap.files - cap.files / 4096};
    gc_buf files = {0};
    for (size_t seen = 0; above(e.total, cap) && seen < FILE_BUDGET; seen += e.count + 16) {
        take_sample(&e, &files);
        /* A sample gives up only a part, or the weights would mean nothing. */
        size_t quota = e.count / 16 + 1;
        gc_file *victim;
        for (size_t i = 0; i < quota && i < 64 && above(e.total, e.goal); i++)
            if ((victim = draw_victim(&e)))
                remove_victim(&e, victim);
    }
    gc_buf_free(&files);
    return e.recent_results;
}
