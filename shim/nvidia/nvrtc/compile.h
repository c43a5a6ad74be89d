/* The inputs and outputs of nvrtcCompileProgram. */
#pragma once

#include "fields.h"
#include "lasting.h"
#include "nvidia/compiler.h"
#include "options.h"
#include "pch.h"

/* A compile as NVRTC gets to see it, which may be with stand-ins for the app's paths. */
typedef struct {
    const char *name; /* may be NULL */
    const char *const *options;
    bool hides_directory;   /* even though an option may bring it into the output */
    bool shows_directory;   /* a stand-in made two headers look alike; see namesakes.h */
    const roots *relocated; /* NULL unless this is under the `relocate` setting */
} nvrtc_view;

typedef struct {
    job job;
    const nvrtc_effects *effects;
    gc_resolver resolver;
    pch_watch pch;
    gc_digest earlier_options; /* from lasting_describe */
    char builtins_id[BUILD_ID_SIZE];
    char mentions_time[GC_DETAIL_SIZE]; /* where, or "" */
    bool looked_above;                  /* it tried a path that leaves a stand-in by ".." */
    bool header_missing;                /* that is why the compile failed */
    bool files_hold; /* all that the compile did on disk was seen, and is so for the app too */
} nvrtc_job;

/* The call as the app made it. */
nvrtc_view nvrtc_exact_view(const hook_call *call);
/* What the finished job did to the options that outlive it. */
lasting_outcome nvrtc_lasting_outcome(const nvrtc_job *n);
/* Prepares the job for compiling the call's program as `view` has it. */
void nvrtc_job_init(nvrtc_job *n, hook_call *call, nvrtc_view view, const nvrtc_effects *effects);
