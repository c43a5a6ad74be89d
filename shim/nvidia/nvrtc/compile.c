/* Builds the key of an nvrtcCompileProgram call, and captures its extra outputs. */
#include "compile.h"

#include "builtins.h"
#include "bundled_headers.h"
#include "hook/library.h"
#include "namesakes.h"
#include "native/util/reason.h"
#include "nvidia/environment.h"
#include "process/process.h"
#include "time_macros.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_NAME "default_program"

enum { ERROR_INVALID_OPTION = 5, ERROR_COMPILATION = 6 };

nvrtc_view nvrtc_exact_view(const hook_call *call) {
    nvrtc_view view = {.options = (const void *)call->args[2]};
    size_t count;
    for (const program_input *input = program_inputs(program_of(call), &count); count--; input++)
        if (!strcmp(input->label, NVRTC_NAME))
            view.name = (const char *)input->value.data;
    return view;
}

static nvrtc_job *job_of(call_watch *watch) {
    return (nvrtc_job *)((char *)watch - offsetof(nvrtc_job, job.watch));
}

static void scan_for_macros(nvrtc_job *n, const char *where, gc_span text) {
    if (!n->mentions_time[0] && may_expand_time_macro(text))
        gc_span_copy_text(gc_span_text(where), n->mentions_time, sizeof n->mentions_time);
    if (n->effects->precompiles) {
        n->pch.mentions_time = n->mentions_time[0];
        n->pch.mentions_name |= gc_span_find(text, "__BASE_FILE__") != SIZE_MAX;
    }
}

static void on_read(call_watch *watch, const char *path, gc_span content) {
    scan_for_macros(job_of(watch), path, content);
}

static bool owns(call_watch *watch, path_use use, const char *path) {
    nvrtc_job *n = job_of(watch);
    n->looked_above |= (path[0] != '/' || gc_after(path, ROOTS_PREFIX)) && strstr(path, "../");
    if (n->effects->precompiles)
        n->pch.looked_above |= n->looked_above;
    return (n->effects->precompiles && pch_owns(&n->pch, use, path)) ||
           (n->effects->bundled_headers && bundled_headers_own(use, path));
}

static FILE *on_own_file(call_watch *watch, path_use use, const char *path, FILE *file) {
    nvrtc_job *n = job_of(watch);
    return n->effects->precompiles ? pch_on_own_file(&n->pch, use, path, file) : file;
}

static void on_close(call_watch *watch, FILE *file) {
    pch_on_close(&job_of(watch)->pch, file);
}

static void on_return(job *j) {
    pch_settle(&((nvrtc_job *)j)->pch);
}

static void bypass_if_timed(nvrtc_job *n) {
    if (n->mentions_time[0])
        gc_note_bypass(&n->job.request, GC_REASON("time-macro"), n->mentions_time);
}

static void before(job *j) {
    nvrtc_job *n = (nvrtc_job *)j;
    job_add_working_directory(j);
    if (n->effects->precompiles) {
        pch_start(&n->pch, j, n->effects->pch_folder);
        j->watch.on_close = on_close;
        j->on_return = on_return;
    }
    size_t count;
    for (const program_input *input = program_inputs(j->program, &count); count--; input++)
        scan_for_macros(n, input->label, input->value);
    for (const char *const *option = (const void *)j->call->args[2]; *option; option++)
        scan_for_macros(n, *option, gc_span_text(*option));
    scan_for_macros(n, "NVRTC_APPEND_FLAGS", gc_span_text(getenv("NVRTC_APPEND_FLAGS")));
    bypass_if_timed(n);
}

static void capture_lowered_names(job *j, hook_word handle) {
    hook_real get = hook_resolve(&j->program->handle, "nvrtcGetLoweredName");
    const char *lowered = NULL;
    int unknown = get ? get(handle, (hook_word) "no such name", (hook_word)&lowered, 0, 0, 0) : 0;
    size_t count;
    if (unknown)
        gc_field_put_number(&j->outputs, NVRTC_UNKNOWN_NAME, (unsigned)unknown);
    for (const program_input *input = program_inputs(j->program, &count); count--; input++) {
        if (!get || strcmp(input->label, NVRTC_EXPRESSION) ||
            get(handle, (hook_word)input->value.data, (hook_word)&lowered, 0, 0, 0) || !lowered)
            continue;
        gc_field_put(&j->outputs, NVRTC_EXPRESSION, input->value);
        gc_field_put(&j->outputs, NVRTC_LOWERED, gc_span_of(lowered, strlen(lowered) + 1));
    }
}

/* Some clients find their headers by compiling, failing and retrying. Such a failure depends only
 * on paths that we recorded as missing; others may come from a lack of memory. */
static bool header_not_found(const job *j) {
    gc_span log = gc_field_get(gc_buf_span(&j->outputs), NVRTC_LOG);
    return j->code == ERROR_COMPILATION &&
           (gc_span_find(log, "catastrophic error: cannot open source file") != SIZE_MAX ||
            gc_span_find(log, "catastrophic error: could not open source file") != SIZE_MAX);
}

static bool may_have_skipped_header(const nvrtc_job *n) {
    const job *j = &n->job;
    const gc_mismatch *fault = &j->watch.recorder.fault;
    struct stat status;
    if (!j->watch.hides_directory)
        return false;
    if (!fault->reason)
        return nvrtc_confuses_headers(gc_buf_span(&j->paths));
    /* There are no paths to compare. A second compile would wait on a pipe for good. */
    return (n->looked_above || (n->effects->precompiles && n->pch.looked_above)) &&
           (stat(fault->path, &status) || !S_ISFIFO(status.st_mode));
}

static void after(job *j, hook_word handle) {
    nvrtc_job *n = (nvrtc_job *)j;
    j->discarded = may_have_skipped_header(n);
    hook_real pch_status = hook_resolve(&j->program->handle, "nvrtcGetPCHCreateStatus");
    if (pch_status)
        gc_field_put_number(&j->outputs, NVRTC_PCH_STATUS,
                            (unsigned)pch_status(handle, 0, 0, 0, 0, 0));
    if (!j->code)
        capture_lowered_names(j, handle);
    j->stores_failure = n->header_missing = header_not_found(j);
    /* NVRTC would have loaded the same PCH file under the app's own name. */
    n->files_hold =
        !job_bypasses(j) || !strcmp(j->request.bypass.reason, GC_REASON("precompiled-headers"));
    if (n->effects->precompiles)
        pch_check_outputs(&n->pch);
    bypass_if_timed(n);
    if (!lasting_unchanged(j, n->effects->lasting, n->earlier_options))
        gc_note_bypass(&j->request, GC_REASON("lasting-option"), NULL);
    if (hook_library_has_unseen_caller(j->program->handle.library, j->call->function->name))
        gc_note_bypass(&j->request, GC_REASON("lasting-option"), "some calls go past gpucache");
    if ((!j->code || j->stores_failure) &&
        !nvrtc_builtins_confirm(j->program->handle.library, n->builtins_id))
        gc_note_bypass(&j->request, GC_REASON("unidentified-compiler"), "libnvrtc-builtins");
}

lasting_outcome nvrtc_lasting_outcome(const nvrtc_job *n) {
    const job *j = &n->job;
    if (!j->code)
        return j->served ? LASTING_SERVED : LASTING_APPLIED;
    /* The only failure that is served is a missing header. */
    bool stopped_early = j->code == ERROR_INVALID_OPTION || j->served || n->header_missing;
    return stopped_early ? LASTING_NO_EFFECT : LASTING_UNKNOWN;
}

/* The recipe has the app's own options, since a replay finds the same stand-ins for them. */
static void add_options(job *j, nvrtc_view view) {
    for (const char *const *option = view.options; *option; option++)
        gc_input_text(&j->request.inputs, "option", *option, GC_IN_CONTEXT);
    for (const char *const *option = (const void *)j->call->args[2]; *option; option++)
        gc_input_text(&j->request.inputs, "option", *option, GC_IN_RECIPE);
    nvidia_describe_target(j, view.options);
}

void nvrtc_job_init(nvrtc_job *n, hook_call *call, nvrtc_view view, const nvrtc_effects *effects) {
    const char *name = view.name;
    job *j = &n->job;
    n->mentions_time[0] = 0;
    n->header_missing = n->looked_above = false;
    n->effects = effects;
    job_init(j, call);
    j->prepare = lasting_apply;
    gc_inputs *inputs = &j->request.inputs;
    const char *shown = name && *name ? name : DEFAULT_NAME;
    gc_describe(&j->request, "name", gc_base_name(shown));
    if (j->program->bypass_reason)
        return;

    if (effects->bypass)
        gc_note_bypass(&j->request, effects->bypass, effects->bypass_option);
    if (!nvrtc_builtins_id(j->program->handle.library, n->builtins_id))
        gc_note_bypass(&j->request, GC_REASON("unidentified-compiler"), "libnvrtc-builtins");
    gc_input_text(inputs, "builtins", n->builtins_id, GC_IN_CONTEXT);
    n->earlier_options = lasting_describe(j, effects->lasting);
    if (name)
        gc_input_text(inputs, NVRTC_NAME, name, GC_IN_CONTEXT);
    job_add_inputs(j);
    add_options(j, view);
    j->watch.hides_directory =
        !(effects->directory || view.shows_directory) || view.hides_directory;
    if (view.shows_directory)
        gc_input_text(inputs, "real-paths", "true", GC_IN_CONTEXT);
    /* `warm` needs the setting too, or its replay might not confuse the headers and reach this key.
     */
    if (view.shows_directory && process_config()->relocate)
        gc_input_text(inputs, "relocate", "true", GC_IN_OPTION);
    if (!j->watch.hides_directory)
        environment_describe_directory(inputs);
    if (view.relocated) {
        roots_describe(view.relocated, &j->request);
        n->resolver = roots_resolver(view.relocated);
        j->request.resolver = &n->resolver;
    }
    if (effects->precompiles)
        j->request.same_output = pch_same_output;

    j->before = before;
    j->after = after;
    j->watch.tracks_files = j->watch.tracks_stats = true;
    j->watch.source = shown;
    j->watch.on_read = on_read;
    j->watch.owns = owns;
    j->watch.on_own_file = on_own_file;
    j->watch.roots = view.relocated;
    bool dates = effects->line_tables && nvidia_dates_line_tables(j);
    j->watch.dated = dates && !view.relocated;
    j->watch.hides_dates = dates && view.relocated;
}
