/* Runs one costly call of a compiler library through the flow of native/cache/flow.h.
 *
 * An API's handler calls job_init, adds the call's own inputs, and then calls job_run. */
#pragma once

#include "program.h"
#include "trace/watch.h"

typedef struct job {
    gc_request request;
    call_watch watch;
    hook_call *call; /* its arguments point to the program's copies, since it may be made later */
    program *program;
    bool served; /* it was a hit */
    int code;
    gc_buf outputs, paths;

    /* Optional. `before` runs on a miss, and `after` once `handle` is compiled, to add outputs.
     * Either may call gc_note_bypass. */
    void (*before)(struct job *job);
    void (*after)(struct job *job, hook_word handle);
    /* Optional. It runs as the real call returns, and may add to the watch's recorder. */
    void (*on_return)(struct job *job);
    /* Optional. It runs before the library does real work, on a bypass too. */
    void (*prepare)(struct job *job);
    /* Optional: a last test of an entry's outputs. */
    bool (*accepts)(const struct job *job, gc_span outputs);
    bool discarded;      /* set by `after` if the result must be neither stored nor counted */
    bool status_only;    /* the getters must not be called yet */
    bool stores_failure; /* set by `after` for a failure that is as repeatable as a success */
} job;

/* Starts the key with the library's identity and the environment. */
void job_init(job *j, hook_call *call);
/* Adds the program's inputs to the key and the recipe. */
void job_add_inputs(job *j);
/* Adds a list of options, which ends with NULL, likewise. */
void job_add_options(job *j, const char *const *options);
/* Notes the working directory in the recipe, since relative paths are looked up there. */
void job_add_working_directory(job *j);
/* Whether a reason for a bypass has been noted. */
bool job_bypasses(const job *j);

/* The whole flow, job_free included. `flags` are gc_begin's. Returns the call's code. */
int job_run(job *j, unsigned flags);
/* The same for a step, which is keyed by the program's inputs so far; see steps.h. */
int job_run_step(job *j);

/* The parts of job_run, for a caller that looks in several places or compiles on a private handle.
 */
bool job_look_up(job *j, unsigned flags); /* true if served; `code` is then set */
int job_run_miss(job *j);                 /* all that follows a look-up that failed */
void job_compile(job *j, hook_call *real);
void job_finish(job *j);
void job_free(job *j);
