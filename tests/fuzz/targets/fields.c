/* Fields are valid exactly when reading them accounts for every byte. */
#include "../harness.h"

bool fuzz_seed(unsigned n, gc_buf *out) {
    gc_field_put(out, "name", gc_span_text("kernel"));
    gc_field_put_number(out, "number", UINT64_MAX >> (20 * n));
    return n < 3;
}

void fuzz_one(uint8_t *data, size_t size) {
    gc_span fields = gc_span_of(data, size);
    gc_reader reader = gc_reader_of(fields);
    size_t read = 0;
    for (gc_field field; gc_field_next(&reader, &field);) {
        touch(field.label);
        touch(field.value);
        read += 1 + field.label.size + 4 + field.value.size;
    }
    assert(gc_fields_valid(fields) == (read == size));
    touch(gc_field_get(fields, "name"));
    gc_field_number(fields, "number", 0);
}
