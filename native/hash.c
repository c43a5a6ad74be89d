#include "hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef __x86_64__
XXH128_hash_t gc_xxh3_avx2(const void *data, size_t size);
#endif

static XXH128_hash_t xxh3(gc_span data) {
#ifdef __x86_64__
    /* Shorter inputs use no vector code. libgcc's constructor has already asked the processor;
     * before it has, the answer is no. */
    if (data.size > 240 && __builtin_cpu_supports("avx2"))
        return gc_xxh3_avx2(data.data, data.size);
#endif
    return XXH3_128bits(data.data, data.size);
}

gc_digest gc_hash(gc_span data) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, xxh3(data));
    gc_digest digest;
    memcpy(digest.bytes, canonical.digest, sizeof digest.bytes);
    return digest;
}

gc_digest gc_hash_chain(gc_digest first, gc_span then) {
    gc_digest pair[] = {first, gc_hash(then)};
    return gc_hash(gc_span_of(pair, sizeof pair));
}

bool gc_digest_equal(gc_digest a, gc_digest b) {
    return !memcmp(a.bytes, b.bytes, sizeof a.bytes);
}

gc_digest gc_read_digest(gc_reader *reader) {
    gc_digest digest = {0};
    gc_span span = gc_read(reader, sizeof digest.bytes);
    if (span.size)
        memcpy(digest.bytes, span.data, span.size);
    return digest;
}

void gc_digest_to_hex(gc_digest digest, char *hex) {
    for (size_t i = 0; i < GC_DIGEST_SIZE; i++) {
        *hex++ = "0123456789abcdef"[digest.bytes[i] >> 4];
        *hex++ = "0123456789abcdef"[digest.bytes[i] & 15];
    }
    *hex = 0;
}

const char *gc_digest_from_hex(const char *hex, gc_digest *digest) {
    *digest = (gc_digest){0};
    for (size_t i = 0; i < 2 * GC_DIGEST_SIZE; i++, hex++) {
        bool letter = *hex >= 'a' && *hex <= 'f';
        if (!letter && (*hex < '0' || *hex > '9'))
            return NULL;
        int value = letter ? *hex - 'a' + 10 : *hex - '0';
        digest->bytes[i / 2] = (uint8_t)(digest->bytes[i / 2] << 4 | value);
    }
    return hex;
}
