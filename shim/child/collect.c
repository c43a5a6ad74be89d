/* Sorts a compile's notes into inputs and its own files, and checks that nothing went unseen. */
#include "collect.h"

#include "facts.h"
#include "native/deps/recorder.h"
#include "native/util/reason.h"
#include "native/util/sys.h"
#include "words.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEMP_FOLDERS "/tmp /var/tmp"
#define TEMP_VARIABLES "TMPDIR TMP TEMP TEMPDIR"
/* What these lead to is checked in their place. MAKEFLAGS only names a jobserver. */
#define IGNORED_VARIABLES "PATH LD_LIBRARY_PATH PWD MAKEFLAGS " TEMP_VARIABLES
/* These shape messages, and so count only for a compile that printed some. */
#define LOCALE_VARIABLES "LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES"
#define COLOUR_VARIABLES "GCC_COLORS GCC_URLS TERM_URLS NOCOLOR NO_COLOR"
#define TERMINAL_VARIABLES "TERM COLORTERM COLUMNS"

typedef struct {
    const trace_log *log;
    gc_recorder recorder;
    char **argv;
    gc_buf made;  /* trace_note pointers */
    gc_buf facts; /* fact items */
    /* The working directory and the temp directories. */
    struct stat folders[8];
    size_t folder_count;
} collector;

typedef struct {
    char *name;
    gc_digest seen; /* or zero */
} fact;

#define EACH_NOTE(note, log)                                                                       \
    for (const trace_note *note = NULL; (note = trace_log_next(log, note));)

static void fail(collector *c, const char *reason, const char *detail) {
    gc_record_fault(&c->recorder, reason, detail);
}

static bool stat_located(const collector *c, const char *path, struct stat *status) {
    char buffer[GC_PATH_SIZE];
    const gc_resolver *resolver = c->recorder.resolver;
    return !stat(resolver->locate(resolver->places, path, buffer), status);
}

static bool stat_parent(const collector *c, const char *path, struct stat *status) {
    char parent[GC_PATH_SIZE];
    snprintf(parent, sizeof parent, "%.*s.", (int)(gc_base_name(path) - path), path);
    return stat_located(c, parent, status);
}

/* By name and not by inode, since a temp file is gone by now and its inode may be in use again. */
static bool is_same_path(const collector *c, const char *a, const char *b) {
    struct stat first, second;
    return !strcmp(gc_base_name(a), gc_base_name(b)) &&
           (!strcmp(a, b) || (stat_parent(c, a, &first) && stat_parent(c, b, &second) &&
                              first.st_dev == second.st_dev && first.st_ino == second.st_ino));
}

/* The first note of a write to `path`, or NULL. */
static const trace_note *first_write(const collector *c, const char *path) {
    const trace_note **made = (const trace_note **)c->made.data;
    for (size_t i = 0; i < c->made.size / sizeof *made; i++)
        if (is_same_path(c, path, made[i]->text))
            return made[i];
    return NULL;
}

static bool has_note(const trace_log *log, trace_kind kind, const char *text) {
    return trace_log_has(log, &(trace_note){.kind = kind}, text);
}

static void check_children(collector *c) {
    EACH_NOTE(note, c->log)
    if (note->kind == TRACE_EXECUTED && !has_note(c->log, TRACE_STARTED, note->text))
        fail(c, GC_REASON("untracked-child"), note->text);
    if (!trace_log_has_all_children(c->log))
        fail(c, GC_REASON("untracked-child"), "");
}

static void check_writes(collector *c, const char *const *outputs) {
    struct stat status;
    EACH_NOTE(note, c->log)
    if (note->kind == TRACE_MADE)
        gc_buf_put(&c->made, &note, sizeof note);
    EACH_NOTE(note, c->log) {
        bool is_left = note->kind == TRACE_MADE && stat_located(c, note->text, &status);
        for (const char *const *output = outputs; is_left && *output; output++)
            is_left = !is_same_path(c, note->text, *output);
        if (is_left || (note->kind == TRACE_REMOVED && !first_write(c, note->text)))
            fail(c, GC_REASON("writes-files"), note->text);
    }
}

bool collect_finds_other_writes(const trace_log *log, const char *const *outputs,
                                const gc_resolver *resolver) {
    collector c = {log, {.resolver = resolver}};
    check_writes(&c, outputs);
    gc_buf_free(&c.made);
    return c.recorder.fault.reason;
}

static void find_own_folders(collector *c) {
    char name[16];
    const char *variables = TEMP_VARIABLES, *paths = ". " TEMP_FOLDERS;
    for (gc_span word; (word = words_next(&variables)).size;) {
        gc_span_copy_text(word, name, sizeof name);
        const char *value = getenv(name);
        c->folder_count += value && !stat(value, &c->folders[c->folder_count]);
    }
    for (gc_span word; (word = words_next(&paths)).size;) {
        gc_span_copy_text(word, name, sizeof name);
        c->folder_count += !stat(name, &c->folders[c->folder_count]);
    }
}

static bool is_own_folder(const collector *c, uint64_t device, uint64_t inode) {
    for (size_t i = 0; i < c->folder_count; i++)
        if (c->folders[i].st_dev == device && c->folders[i].st_ino == inode)
            return true;
    return false;
}

static void add_fact(collector *c, const char *kind, const char *text, gc_digest seen) {
    fact item = {malloc(strlen(kind) + strlen(text) + 1), seen};
    if (item.name)
        strcat(strcpy(item.name, kind), text);
    gc_buf_put(&c->facts, &item, item.name ? sizeof item : 0);
    c->facts.failed |= !item.name;
}

static void add_variable(collector *c, const char *name) {
    gc_record_look(&c->recorder, name, 0, GC_DEP_VARIABLE, gc_observe_error(ENOENT));
}

static gc_observation observation_of(const trace_note *note) {
    if (note->error)
        return gc_observe_error((int)note->error);
    gc_observation seen = gc_observe_status(&(struct stat){
        .st_mode = note->mode,
        .st_dev = note->device,
        .st_ino = note->inode,
        .st_size = (off_t)note->bytes,
        .st_mtim = {(time_t)note->modified},
        .st_ctim = {(time_t)(note->changed_ns / GC_SECOND), (long)(note->changed_ns % GC_SECOND)}});
    if (note->kind == TRACE_READ) {
        seen.state = GC_DEP_READ;
        seen.content = note->digest;
    }
    return seen;
}

/* gcc looks for a precompiled header beside each file, also beside a temp file. */
static bool is_beside_temp_file(const collector *c, const char *path) {
    char stem[GC_PATH_SIZE];
    size_t size = strlen(path);
    if (size < 4 || strcmp(path + size - 4, ".gch"))
        return false;
    gc_span_copy_text(gc_span_of(path, size - 4), stem, sizeof stem);
    return first_write(c, stem);
}

/* A look into a folder of PATH is a search for a program, which another PATH could answer
 * differently. */
static bool is_on_path(const char *path) {
    size_t size = (size_t)(gc_base_name(path) - path);
    while (size && path[size - 1] == '/')
        size--;
    for (const char *list = getenv("PATH"); size && list; list = strchr(list, ':')) {
        list += *list == ':';
        const char *rest = strncmp(list, path, size) ? NULL : list + size;
        if (rest && (rest += strspn(rest, "/"), !*rest || *rest == ':'))
            return true;
    }
    return false;
}

/* Whether one of the variables names `folder` or a path below it. A shell checks PWD and OLDPWD as
 * it starts, and bash checks each of their folders. */
static bool leads_to_any(const char *folder, const char *variables) {
    char name[16];
    for (gc_span word; (word = words_next(&variables)).size;) {
        gc_span_copy_text(word, name, sizeof name);
        const char *value = getenv(name), *rest = value ? gc_after(value, folder) : NULL;
        if (rest && (!*rest || *rest == '/'))
            return true;
    }
    return false;
}

static bool ends_an_argument(const collector *c, const char *folder) {
    char argument[GC_PATH_SIZE];
    size_t size = strlen(folder);
    for (char **word = c->argv + 1; *word; word++)
        if (roots_trim(gc_span_text(*word), argument) && strlen(argument) >= size &&
            !strcmp(strchr(argument, 0) - size, folder))
            return true;
    return false;
}

/* Every compile looks at its working directory and its temp directory, which must not tie it to
 * them. But an include folder counts even if it leads there, since a link may be moved. */
static bool is_incidental(const collector *c, const char *path, uint64_t device, uint64_t inode) {
    char folder[GC_PATH_SIZE], buffer[GC_PATH_SIZE], real[GC_PATH_SIZE];
    const gc_resolver *resolver = c->recorder.resolver;
    gc_span name = gc_span_text(path);
    name.size -= name.size > 1 && !strcmp(path + name.size - 2, "/.");
    bool is_own = is_own_folder(c, device, inode);
    if (!roots_trim(name, folder) || !strcmp(folder, "."))
        return is_own;
    if (ends_an_argument(c, folder))
        return false;
    const char *located = resolver->locate(resolver->places, folder, buffer);
    bool is_link = !realpath(located, real) || strcmp(located, real);
    return leads_to_any(folder, "PWD OLDPWD") ||
           (is_own &&
            (!is_link || words_have(TEMP_FOLDERS, folder) || leads_to_any(folder, TEMP_VARIABLES)));
}

static void add_path(collector *c, const trace_note *note) {
    const char *path = note->text;
    const trace_note *write = first_write(c, path);
    if (write && note->kind == TRACE_READ && note < write)
        fail(c, GC_REASON("input-changed"), path);
    if (write || (note->error && is_beside_temp_file(c, path)))
        return;
    if (S_ISDIR(note->mode)) {
        if (is_incidental(c, path, note->device, note->inode))
            return;
        /* A compiler drops an include folder that is another one under a second name. */
        add_fact(c, FACT_REAL_PATH, path, (gc_digest){0});
    } else if (note->kind == TRACE_LOOKED && is_on_path(path)) {
        add_fact(c, FACT_ON_PATH, gc_base_name(path), (gc_digest){0});
    }
    gc_record_look(&c->recorder, path, note->kind == TRACE_DATED ? GC_DEP_DATED : 0, GC_DEP_FILE,
                   observation_of(note));
}

static void add_noted_fact(collector *c, const trace_note *note) {
    struct stat status;
    const char *listed = gc_after(note->text, FACT_LISTING);
    const char *resolved = gc_after(note->text, FACT_REAL_PATH);
    const char *path = listed ? listed : resolved;
    /* A driver lists the temp directory to clean up, and gcc resolves it for the files there. */
    if (path && stat_located(c, path, &status) && is_own_folder(c, status.st_dev, status.st_ino) &&
        is_incidental(c, path, status.st_dev, status.st_ino))
        return;
    if (!resolved || !first_write(c, resolved))
        add_fact(c, "", note->text, note->digest);
}

static void add_inputs(collector *c) {
    bool prints = c->log->printed_size[0] || c->log->printed_size[1];
    bool on_terminal = prints && (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO));
    /* The first use of a path decides its flags. */
    EACH_NOTE(note, c->log)
    if (note->kind == TRACE_DATED)
        add_path(c, note);
    EACH_NOTE(note, c->log) {
        const char *text = note->text;
        if (note->kind == TRACE_LOOKED || note->kind == TRACE_READ) {
            add_path(c, note);
        } else if (note->kind == TRACE_PROGRAM) {
            /* As a file too, which shows if it was replaced during the compile. */
            gc_record_look(&c->recorder, text, 0, GC_DEP_FILE, observation_of(note));
            add_fact(c, FACT_PROGRAM, text, (gc_digest){0});
        } else if (note->kind == TRACE_FACT) {
            add_noted_fact(c, note);
        } else if (note->kind == TRACE_EXPANDED ||
                   (note->kind == TRACE_VARIABLE && !words_have(IGNORED_VARIABLES, text) &&
                    (prints || !words_have(COLOUR_VARIABLES, text)) &&
                    (on_terminal || !words_have(TERMINAL_VARIABLES, text)))) {
            add_variable(c, text);
        }
    }
    if (!prints)
        return;
    add_fact(c, FACT_STREAMS, "", (gc_digest){0});
    char name[16];
    const char *variables = LOCALE_VARIABLES;
    for (gc_span word; (word = words_next(&variables)).size; add_variable(c, name))
        gc_span_copy_text(word, name, sizeof name);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const fact *)a)->name, ((const fact *)b)->name);
}

static void put_facts(collector *c, gc_buf *paths) {
    fact *items = (fact *)c->facts.data;
    size_t count = c->facts.size / sizeof *items;
    gc_dep dep = {GC_DEP_FACT, .path = ""};
    if (count)
        qsort(items, count, sizeof *items, by_name);
    for (const fact *item = items; item < items + count; item++) {
        if (strcmp(item->name, dep.path)) {
            dep.path = item->name;
            dep.digest = c->recorder.resolver->fact(item->name);
            gc_dep_put(paths, &dep);
        }
        if (gc_after(item->name, FACT_PROGRAM) && gc_digest_equal(dep.digest, (gc_digest){0}))
            fail(c, GC_REASON("untracked-child"), item->name);
        if (!gc_digest_equal(item->seen, (gc_digest){0}) &&
            !gc_digest_equal(item->seen, dep.digest))
            fail(c, GC_REASON("input-changed"), item->name);
    }
}

bool collect_dependencies(const trace_log *log, char **argv, const char *const *outputs,
                          const gc_resolver *resolver, gc_buf *paths, gc_mismatch *fault) {
    collector c = {log, {.resolver = resolver}, argv};
    gc_buf facts = {0};
    if (log->has_fault)
        fail(&c, log->fault_reason, log->fault_detail);
    check_children(&c);
    check_writes(&c, outputs);
    for (; *outputs; outputs++)
        if (!first_write(&c, *outputs))
            fail(&c, GC_REASON("unsupported-command"), *outputs);
    if (!c.recorder.fault.reason) {
        find_own_folders(&c);
        add_inputs(&c);
        /* The facts are worked out first, so that the check of the files vouches for them too. */
        put_facts(&c, &facts);
        gc_recorder_finish(&c.recorder, paths);
        gc_buf_put(paths, facts.data, facts.size);
    }
    if (c.made.failed || c.facts.failed || facts.failed || paths->failed)
        fail(&c, GC_REASON("too-large"), "");
    *fault = c.recorder.fault;
    for (size_t i = 0; i < c.facts.size / sizeof(fact); i++)
        free(((fact *)c.facts.data)[i].name);
    gc_buf_free(&c.facts);
    gc_buf_free(&c.made);
    gc_buf_free(&facts);
    gc_recorder_free(&c.recorder);
    return !fault->reason;
}
