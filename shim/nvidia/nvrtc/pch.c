/* Remembers what each PCH file was made from, and passes that on to the compiles that load it. */
#include "pch.h"

#include "fields.h"
#include "native/util/reason.h"
#include "native/util/sys.h"
#include "nvidia/compiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every compile includes this first, unless a PCH file holds it. */
#define FIRST_HEADER "__nv_nvrtc_builtin_header.h"

/* The dependencies of older files are forgotten, to bound our memory. */
enum { MAX_KNOWN = 64 };
enum { PCH_CREATED = 0, PCH_NOT_ATTEMPTED = 13 };

/* Never freed. `is_known` and what follows it are under the process's lock. */
typedef struct pch_file {
    struct pch_file *next;
    gc_digest identity, behind_stand_ins, context;
    gc_digest name; /* of the source, if the headers may have expanded it; otherwise zero */
    bool looked_above;
    bool is_known;
    gc_recorder dependencies;
    gc_buf headers; /* for each header in memory, its digest if it was included; otherwise zero */
} pch_file;

static pch_file *_Atomic newest;

/* Before release 13, one path is written again and again, also by other processes. */
static gc_digest identity_of(FILE *file) {
    struct stat status = {0};
    fstat(fileno(file), &status);
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                        gc_timespec_ns(status.st_ctim)};
    return gc_hash(gc_span_of(facts, sizeof facts));
}

/* What decides how the headers read, and that NVRTC does not compare. */
static gc_digest context_of(const job *j) {
    gc_digest state[] = {gc_thread_state_digest(), environment_digest()};
    gc_digest digest = gc_hash(gc_span_of(state, sizeof state));
    digest = gc_hash_combine(digest, roots_folder_of(j->watch.source));
    size_t count;
    for (const program_input *input = program_inputs(j->program, &count); count--; input++)
        if (!strcmp(input->label, NVRTC_HEADER_NAME))
            digest = gc_hash_combine(digest, input->value);
    return digest;
}

static bool is_zero_or(gc_digest digest, gc_digest other) {
    return gc_digest_equal(digest, (gc_digest){0}) || gc_digest_equal(digest, other);
}

static bool has_same_headers(const job *j, const pch_file *file) {
    gc_reader digests = gc_reader_of(gc_buf_span(&file->headers));
    size_t count;
    for (const program_input *input = program_inputs(j->program, &count); count--; input++)
        if (!strcmp(input->label, NVRTC_HEADER) &&
            !is_zero_or(gc_read_digest(&digests), input->digest))
            return false;
    return !digests.overrun;
}

static void bypass(const pch_watch *pch, const char *detail) {
    gc_record_fault(&pch->job->watch.recorder, GC_REASON("precompiled-headers"), detail);
}

void pch_start(pch_watch *pch, job *j, const char *folder) {
    char directory[GC_PATH_SIZE];
    struct stat status;
    *pch = (pch_watch){j};
    gc_digest *hidden = &pch->behind_stand_ins;
    if (j->watch.hides_directory)
        *hidden = gc_hash(gc_span_text(getcwd(directory, sizeof directory)));
    const char *const *options = (const void *)j->call->args[2];
    for (; j->watch.roots && *options; options++)
        *hidden = gc_hash_combine(*hidden, gc_span_text(*options));
    /* Without this folder the compile fails. */
    if (folder)
        gc_record_look(&j->watch.recorder, folder, 0, GC_DEP_FILE,
                       stat(folder, &status) ? gc_observe_error(errno)
                                             : gc_observe_status(&status));
}

void pch_settle(pch_watch *pch) {
    job *j = pch->job;
    const pch_file *file = pch->last_opened;
    /* NVRTC opens each file that it considers, and then the one that it loads. */
    bool loads = !pch->is_settled && pch->has_opened;
    pch->is_settled = true;
    if (!loads)
        return;
    pch->has_loaded = true;
    pch->looked_above |= file && file->looked_above;
    gc_digest context = context_of(j), name = gc_hash(gc_span_text(j->watch.source));
    process_lock();
    if (!file || !file->is_known) {
        bypass(pch, "it is not known what the PCH file was made from");
    } else if (!gc_digest_equal(file->context, context) || !is_zero_or(file->name, name) ||
               !has_same_headers(j, file)) {
        bypass(pch, "the PCH file was made for another source folder or other headers");
    } else {
        gc_record_all(&j->watch.recorder, &file->dependencies);
        pch->mentions_name |= gc_digest_equal(file->name, name);
    }
    process_unlock();
}

static bool is_pch(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strcmp(dot, ".pch");
}

/* The file behind the PCH heap, as in edg.Xe9J63 or edg0_17685. */
static bool is_heap_file(const char *name) {
    const char *rest = gc_after(name, "edg");
    return rest && (*rest == '.' ? strlen(rest) == 7 : *rest && !rest[strspn(rest, "0123456789_")]);
}

bool pch_owns(pch_watch *pch, path_use use, const char *path) {
    const char *name = gc_base_name(path);
    if (use == USE_STAT && !strcmp(name, FIRST_HEADER))
        pch->is_settled = true;
    if (use == USE_READ)
        return !pch->is_settled && is_pch(path);
    if (use == USE_LIST)
        return !pch->is_settled;
    return is_pch(path) || is_heap_file(name) || gc_after(name, "__nvrtc_auto_pch_");
}

static FILE *on_candidate(pch_watch *pch, const char *path, FILE *file) {
    bool is_first = !pch->has_searched;
    pch->has_searched = true;
    if (!file) {
        /* Only the first try is by a name that may be missing. This may be a header. */
        if (!is_first)
            bypass(pch, path);
        return NULL;
    }
    gc_digest identity = identity_of(file);
    pch_file *known = newest;
    while (known && !gc_digest_equal(known->identity, identity))
        known = known->next;
    if (known && !gc_digest_equal(known->behind_stand_ins, pch->behind_stand_ins)) {
        fclose(file);
        errno = ENOENT;
        return NULL;
    }
    pch->has_opened = true;
    pch->last_opened = known;
    return file;
}

FILE *pch_on_own_file(pch_watch *pch, path_use use, const char *path, FILE *file) {
    if (!is_pch(path))
        return file;
    if (use == USE_READ)
        return on_candidate(pch, path, file);
    pch_settle(pch);
    return pch->writing = file;
}

/* NVRTC also looks on disk for each header in memory that it includes. */
static void note_headers(const job *j, pch_file *file) {
    size_t count;
    for (const program_input *input = program_inputs(j->program, &count); count--; input++) {
        if (strcmp(input->label, NVRTC_HEADER))
            continue;
        const char *name = gc_base_name((const char *)input[-1].value.data);
        bool is_included = gc_recorder_has_name(&file->dependencies, name);
        gc_buf_put(&file->headers, is_included ? &input->digest : &(gc_digest){0},
                   sizeof(gc_digest));
    }
}

static void remember(pch_file *file) {
    process_lock();
    file->next = newest;
    newest = file;
    for (size_t i = 0; file && i < MAX_KNOWN; i++)
        file = file->next;
    if (file) {
        file->is_known = false;
        gc_recorder_free(&file->dependencies);
        gc_buf_free(&file->headers);
    }
    process_unlock();
}

void pch_on_close(pch_watch *pch, FILE *stream) {
    const job *j = pch->job;
    if (!stream || stream != pch->writing)
        return;
    pch->writing = NULL;
    fflush(stream);
    pch_file *file = calloc(1, sizeof *file);
    if (!file) {
        /* Step 3 needs a record of every file, so this one must not be usable. */
        if (ftruncate(fileno(stream), 0))
            bypass(pch, "no memory");
        return;
    }
    *file = (pch_file){NULL, identity_of(stream), pch->behind_stand_ins, context_of(j)};
    file->looked_above = pch->looked_above;
    if (pch->mentions_name)
        file->name = gc_hash(gc_span_text(j->watch.source));
    gc_record_all(&file->dependencies, &j->watch.recorder);
    note_headers(j, file);
    file->is_known = !j->watch.recorder.fault.reason && !file->dependencies.fault.reason &&
                     !file->headers.failed && !pch->mentions_time;
    remember(file);
}

void pch_check_outputs(const pch_watch *pch) {
    gc_span outputs = gc_buf_span(&pch->job->outputs), log = gc_field_get(outputs, NVRTC_LOG);
    uint64_t status = gc_field_number(outputs, NVRTC_PCH_STATUS, PCH_NOT_ATTEMPTED);
    const char *detail = NULL;
    if (!pch->has_loaded && gc_span_find(log, "using precompiled header") != SIZE_MAX)
        detail = "gpucache did not see the PCH file being loaded";
    /* An app may then make room and compile again, and must not get the same answer. */
    if (status != PCH_CREATED && status != PCH_NOT_ATTEMPTED)
        detail = "NVRTC could not make its PCH file";
    if (detail)
        gc_note_bypass(&pch->job->request, GC_REASON("precompiled-headers"), detail);
}

bool pch_same_output(const gc_field *stored, const gc_field *fresh) {
    return gc_field_is(stored, NVRTC_LOG) || gc_field_is(stored, NVRTC_LOG ".size") ||
           gc_field_is(stored, NVRTC_PCH_STATUS) || nvidia_same_output(stored, fresh);
}
