#include "lookup.h"

#include "reason.h"
#include "store.h"

static gc_status match_manifest(gc_ticket *ticket, const char *root) {
    gc_entry manifest;
    gc_digest result;
    gc_status status = gc_store_get(root, GC_MANIFEST, ticket->input_key, 0, &manifest);
    if (status == GC_OK)
        status = gc_manifest_match(&manifest, ticket->folder, &result, &ticket->miss);
    gc_entry_free(&manifest);
    if (status == GC_OK) {
        ticket->key = result;
        ticket->miss = (gc_mismatch){.reason = GC_REASON("evicted")};
    }
    return status;
}

static gc_status look_in(gc_ticket *ticket, const char *root, unsigned get_flags) {
    gc_kind kind = ticket->flags & GC_AS_STEP ? GC_STEP : GC_RESULT;
    gc_status status = ticket->flags & GC_READS_FILES ? match_manifest(ticket, root) : GC_OK;
    if (status == GC_OK)
        status = gc_store_get(root, kind, ticket->key, get_flags, &ticket->entry);
    return status;
}

gc_status gc_lookup(gc_ticket *ticket) {
    const gc_config *config = ticket->config;
    ticket->key = ticket->input_key;
    ticket->miss = (gc_mismatch){0};
    gc_status status = look_in(ticket, config->dir, config->read_only ? 0 : GC_GET_TOUCH);
    if (status != GC_OK && status != GC_ABSENT)
        ticket->miss = (gc_mismatch){.reason = status == GC_DAMAGED ? GC_REASON("damaged")
                                               : status == GC_NEWER ? GC_REASON("newer-format")
                                                                    : GC_REASON("read-failed")};
    if (!ticket->miss.reason)
        ticket->miss.reason = GC_REASON("not-found");
    return status;
}
