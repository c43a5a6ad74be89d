/* Automatic precompiled headers (--pch).
 *
 * NVRTC writes a PCH file during one compile, and later compiles of the process load it and open no
 * header. It never checks whether a header has changed, in memory or on disk. So:
 *
 * 1. As NVRTC closes a new PCH file, we keep what its compile has depended on so far.
 * 2. A compile that loads the file takes on those dependencies, which must still hold. If they are
 *    unknown, or another source could mean other headers, it is bypassed.
 * 3. NVRTC compares the options and the working directory, but under stand-ins it can't. So we hide
 *    a PCH file that was made where the same stand-ins meant other folders. */
#pragma once

#include "library/job.h"

typedef struct {
    job *job;
    gc_digest behind_stand_ins; /* the paths that NVRTC does not get to see */
    /* What the text so far may expand: __BASE_FILE__, and a time macro. The caller sets these. */
    bool mentions_name, mentions_time;
    bool looked_above; /* as in nvrtc_job; the caller sets it, and so may a file that is loaded */
    bool is_settled;   /* it is known whether the compile uses a PCH file */
    bool has_searched, has_opened, has_loaded;
    struct pch_file *last_opened; /* NULL for one that we don't know */
    FILE *writing;
} pch_watch;

/* Starts to follow the job's compile. `folder` is the value of --pch-dir, or NULL. */
void pch_start(pch_watch *pch, job *j, const char *folder);
/* These three are as in call_watch. */
bool pch_owns(pch_watch *pch, path_use use, const char *path);
FILE *pch_on_own_file(pch_watch *pch, path_use use, const char *path, FILE *file);
void pch_on_close(pch_watch *pch, FILE *file);
/* Does step 2. Call it after the compile, and before its recorder is finished. */
void pch_settle(pch_watch *pch);
/* Bypasses the job if its outputs show a use of PCH files that we did not follow. */
void pch_check_outputs(const pch_watch *pch);
/* The log and the PCH status depend on what else the process has compiled. */
bool pch_same_output(const gc_field *stored, const gc_field *fresh);
