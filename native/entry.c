#include "entry.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>
#include <zstd_errors.h>

#define MAGIC "GPUC"
/* Level 1 makes PTX and cubins smaller than level 3 does, and as fast as the negative levels. Those
 * are faster on bitcode, which matters for recipes: they are written on each miss and seldom read.
 */
#define ZSTD_LEVEL 1
#define RECIPE_ZSTD_LEVEL (-1)
/* Below this a zstd context costs more time than the bytes saved are worth. */
#define MIN_COMPRESSED 512

enum { CODEC_RAW, CODEC_ZSTD };
enum { CODEC_OFFSET = 7, STORED_SIZE_OFFSET = 32 };

const char *gc_kind_name(gc_kind kind) {
    static const char names[GC_KINDS][9] = {"result", "recipe", "manifest", "depset",
                                            "step",   "label",  "tuning"};
    return kind < GC_KINDS ? names[kind] : "";
}

/* Fills `out`, which is as large as `payload`, and returns the size used; 0 if that is no gain. */
static size_t compress(gc_kind kind, gc_span payload, uint8_t *out) {
    /* A manifest's sets are compressed one by one, so that a look-up inflates only those it tries.
     */
    if (kind == GC_MANIFEST || payload.size < MIN_COMPRESSED)
        return 0;
    size_t size = ZSTD_compress(out, payload.size - 1, payload.data, payload.size,
                                kind == GC_RECIPE ? RECIPE_ZSTD_LEVEL : ZSTD_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

bool gc_entry_seal(gc_buf *out, gc_kind kind, gc_digest key, gc_span meta, gc_span payload) {
    if (meta.size > GC_MAX_META || payload.size > GC_MAX_PAYLOAD)
        return false;
    out->size = 0;
    gc_buf_put(out, MAGIC, 4);
    gc_buf_put_int(out, GC_FORMAT_VERSION, 2);
    gc_buf_put_int(out, kind, 1);
    gc_buf_put_int(out, CODEC_RAW, 1);
    gc_buf_put(out, &key, sizeof key);
    gc_buf_put_int(out, meta.size, 4);
    gc_buf_put_int(out, payload.size, 4);
    gc_buf_put_int(out, payload.size, 4);
    gc_buf_put(out, meta.data, meta.size);
    uint8_t *stored = gc_buf_grow(out, payload.size);
    if (!stored)
        return false;

    size_t compressed = compress(kind, payload, stored);
    if (compressed) {
        out->data[CODEC_OFFSET] = CODEC_ZSTD;
        gc_encode_int(out->data + STORED_SIZE_OFFSET, compressed, 4);
        out->size -= payload.size - compressed;
    } else if (payload.size) {
        memcpy(stored, payload.data, payload.size);
    }
    gc_digest checksum = gc_hash(gc_buf_span(out));
    gc_buf_put(out, &checksum, sizeof checksum);
    return !out->failed;
}

gc_status gc_entry_parse(gc_span file, gc_entry *entry) {
    if (file.size < GC_DIGEST_SIZE)
        return GC_DAMAGED;
    gc_reader whole = gc_reader_of(file);
    gc_span body = gc_read(&whole, file.size - GC_DIGEST_SIZE);
    gc_reader reader = gc_reader_of(body);
    if (!gc_span_equal(gc_read(&reader, 4), gc_span_text(MAGIC)) ||
        !gc_digest_equal(gc_hash(body), gc_read_digest(&whole)))
        return GC_DAMAGED;

    uint64_t version = gc_read_int(&reader, 2);
    uint64_t kind = gc_read_int(&reader, 1), codec = gc_read_int(&reader, 1);
    if (version > GC_FORMAT_VERSION || kind >= GC_KINDS || codec > CODEC_ZSTD)
        return GC_NEWER;
    entry->kind = (gc_kind)kind;
    entry->compressed = codec == CODEC_ZSTD;
    entry->key = gc_read_digest(&reader);
    uint64_t meta_size = gc_read_int(&reader, 4);
    entry->payload_size = gc_read_int(&reader, 4);
    uint64_t stored_size = gc_read_int(&reader, 4);
    entry->meta = gc_read(&reader, meta_size);
    entry->payload = gc_read(&reader, stored_size);

    bool sound = version && !reader.overrun && !reader.rest.size && meta_size <= GC_MAX_META &&
                 entry->payload_size <= GC_MAX_PAYLOAD && gc_fields_valid(entry->meta);
    if (sound && entry->compressed)
        sound = ZSTD_getFrameContentSize(entry->payload.data, stored_size) == entry->payload_size;
    else if (sound)
        sound = stored_size == entry->payload_size && gc_fields_valid(entry->payload);
    return sound ? GC_OK : GC_DAMAGED;
}

/* A new context asks CPUID, which traps in a virtual machine and then costs more than a small
 * entry does. So one is kept; threads that find it taken make their own. */
static size_t decompress(void *out, size_t size, gc_span stored) {
    static ZSTD_DCtx *_Atomic spare;
    ZSTD_DCtx *context = atomic_exchange(&spare, NULL);
    if (!context && !(context = ZSTD_createDCtx()))
        return (size_t)-ZSTD_error_memory_allocation;
    size_t got = ZSTD_decompressDCtx(context, out, size, stored.data, stored.size);
    ZSTD_freeDCtx(atomic_exchange(&spare, context));
    return got;
}

/* Page faults are a quarter of a large hit. malloc maps a block of this size on its own, so the
 * advice reaches none of the app's memory. */
static void prefer_huge_pages(uint8_t *data, size_t size) {
    const uintptr_t huge = 2 << 20, start = ((uintptr_t)data + huge - 1) & -huge;
    if (size > 32 << 20)
        madvise((void *)start, ((uintptr_t)data + size - start) & -huge, MADV_HUGEPAGE);
}

gc_status gc_entry_inflate(gc_entry *entry) {
    if (!entry->compressed)
        return GC_OK;
    /* The meta moves too, so that the compressed bytes can be given back at once. */
    gc_buf memory = {0};
    size_t size = entry->payload_size;
    uint8_t *payload = gc_buf_grow(&memory, size + entry->meta.size);
    if (!payload)
        return GC_FAILED;
    prefer_huge_pages(payload, size);
    size_t got = decompress(payload, size, entry->payload);
    if (got != size || !gc_fields_valid(gc_span_of(payload, size))) {
        gc_buf_free(&memory);
        return ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation ? GC_FAILED : GC_DAMAGED;
    }
    entry->meta.data = memcpy(payload + size, entry->meta.data, entry->meta.size);
    entry->payload = gc_span_of(payload, size);
    entry->compressed = false;
    gc_buf_free(&entry->memory);
    entry->memory = memory;
    return GC_OK;
}

void gc_entry_free(gc_entry *entry) {
    gc_buf_free(&entry->memory);
    *entry = (gc_entry){0};
}
