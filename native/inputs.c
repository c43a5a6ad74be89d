#include "inputs.h"

#include <stdio.h>
#include <string.h>

/* Longer text is cut where it is shown; its digest still covers all of it. */
#define MAX_SHOWN 1024

typedef struct {
    const char *label;
    const uint8_t *borrowed;
    size_t offset, size; /* `offset` is into the copies, if not borrowed */
} recipe_item;

static void describe(gc_inputs *inputs, const char *label, gc_digest digest, gc_span shown) {
    size_t size = shown.size < MAX_SHOWN ? shown.size : MAX_SHOWN;
    uint8_t *at = gc_field_reserve(&inputs->description, label, sizeof digest + size);
    if (at)
        memcpy(at, &digest, sizeof digest);
    if (at && size)
        memcpy(at + sizeof digest, shown.data, size);
}

void gc_input_digest(gc_inputs *inputs, const char *label, gc_digest digest, const char *shown) {
    describe(inputs, label, digest, gc_span_text(shown));
}

void gc_input(gc_inputs *inputs, const char *label, gc_span value, unsigned flags) {
    if (flags & GC_IN_KEY)
        describe(inputs, label, gc_hash(value), flags & GC_IN_SHOWN ? value : (gc_span){0});
    if (!(flags & GC_IN_RECIPE))
        return;
    recipe_item item = {label, NULL, inputs->copies.size, value.size};
    if (flags & GC_IN_BORROWED && value.size)
        item.borrowed = value.data;
    else
        gc_buf_put(&inputs->copies, value.data, value.size);
    gc_buf_put(&inputs->recipe_items, &item, sizeof item);
}

void gc_input_text(gc_inputs *inputs, const char *label, const char *text, unsigned flags) {
    gc_input(inputs, label, gc_span_text(text), flags);
}

void gc_input_number(gc_inputs *inputs, const char *label, uint64_t value, unsigned flags) {
    char text[24];
    snprintf(text, sizeof text, "%llu", (unsigned long long)value);
    gc_input_text(inputs, label, text, flags & ~(unsigned)GC_IN_BORROWED);
}

void gc_inputs_recipe(const gc_inputs *inputs, gc_buf *payload) {
    payload->failed |= inputs->recipe_items.failed || inputs->copies.failed;
    for (size_t at = 0; at < inputs->recipe_items.size && !payload->failed;
         at += sizeof(recipe_item)) {
        const recipe_item *item = (const recipe_item *)(inputs->recipe_items.data + at);
        const uint8_t *data = item->borrowed ? item->borrowed : inputs->copies.data + item->offset;
        gc_field_put(payload, item->label, gc_span_of(data, item->size));
    }
}

void gc_inputs_free(gc_inputs *inputs) {
    gc_buf_free(&inputs->description);
    gc_buf_free(&inputs->recipe_items);
    gc_buf_free(&inputs->copies);
}
