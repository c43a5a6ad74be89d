/* Keys a compiler library's call, serves it from the cache, or runs it under a watch. */
#include "job.h"

#include "hook/library.h"
#include "location.h"
#include "native/util/reason.h"
#include "outputs.h"
#include "process/process.h"

#include <stdio.h>
#include <unistd.h>

static void describe_compiler(job *j, const hook_library *library) {
    char text[96];
    hook_version version = hook_library_version(library);
    /* The version hides the patch level, so the build-id is part of the name. */
    snprintf(text, sizeof text, "%s %d.%d (%.8s)", library->api->name, version.major, version.minor,
             library->build_id);
    gc_describe(&j->request, "compiler", text);
    gc_describe(&j->request, "compiler_id", library->build_id);
    gc_input_digest(&j->request.inputs, "compiler", gc_hash(gc_span_text(library->build_id)), text);
}

static void describe_interposers(job *j, hook_handle *handle) {
    handle->interposer_count = handle->library->interposer_count;
    for (size_t i = 0; i < handle->interposer_count; i++)
        gc_input_text(&j->request.inputs, "interposer", handle->library->interposers[i].id,
                      GC_IN_OPTION);
    if (handle->interposer_count)
        gc_input_digest(&j->request.inputs, "interposed-calls", handle->route, NULL);
}

/* A result's key has the thread's state once, though each step may have had another. */
static bool thread_state_is_steady(program *p) {
    gc_digest now = gc_thread_state_digest();
    if (!p->has_had_job)
        p->thread_state = now;
    p->has_had_job = true;
    return gc_digest_equal(now, p->thread_state);
}

/* Takes on the library's and the program's reasons for a bypass. Either may arise at any time. */
static void inherit_bypass(job *j) {
    const hook_library *library = j->program->handle.library;
    gc_note_bypass(&j->request, library->bypass_reason, library->bypass_detail);
    gc_note_bypass(&j->request, j->program->bypass_reason, NULL);
}

bool job_bypasses(const job *j) {
    return j->request.bypass.reason;
}

void job_init(job *j, hook_call *call) {
    program *p = program_of(call);
    *j = (job){.call = call, .program = p};
    const hook_library *library = p->handle.library;
    const library_api *api = program_api(p);
    j->watch.ignores_variable = api->ignores_variable;
    j->watch.recorder = p->step_files;
    p->step_files = (gc_recorder){0};
    gc_request_init(&j->request, process_config(), library->api->name);
    j->request.same_output = api->same_output;
    inherit_bypass(j);
    describe_compiler(j, library);
    describe_interposers(j, &p->handle);
    location_record(p->handle.library);
    if (api->describe_environment)
        api->describe_environment(&j->request, library);
    if (!thread_state_is_steady(p))
        gc_note_bypass(&j->request, GC_REASON("thread-state-changed"), NULL);
    if (!p->bypass_reason)
        p->bypass_reason = j->request.bypass.reason;
}

void job_add_working_directory(job *j) {
    char directory[GC_PATH_SIZE];
    if (getcwd(directory, sizeof directory))
        gc_input_text(&j->request.inputs, "working-directory", directory, GC_IN_RECIPE);
}

void job_add_inputs(job *j) {
    size_t count;
    const program_input *input = program_inputs(j->program, &count);
    for (; count--; input++) {
        if (input->flags & GC_IN_KEY)
            gc_input_digest(&j->request.inputs, input->label, input->digest,
                            input->flags & GC_IN_SHOWN ? (const char *)input->value.data : NULL);
        gc_input(&j->request.inputs, input->label, input->value,
                 (input->flags & GC_IN_RECIPE) | GC_IN_BORROWED);
    }
}

void job_add_options(job *j, const char *const *options) {
    for (; *options; options++)
        gc_input_text(&j->request.inputs, "option", *options, GC_IN_OPTION);
}

bool job_look_up(job *j, unsigned flags) {
    gc_request *request = &j->request;
    j->watch.recorder.folder = request->folder;
    j->watch.recorder.resolver = request->resolver;
    inherit_bypass(j);
    bool serves = gc_begin(request, flags);
    gc_span outputs = request->entry.payload;
    if ((serves || request->checking) && j->accepts && !j->accepts(j, outputs)) {
        gc_reject(request, GC_REASON("file-renamed"));
        return false;
    }
    if (!serves)
        return false;

    uint64_t code = gc_field_number(outputs, "status", UINT64_MAX);
    if (code > INT32_MAX || !program_serve(j->program, j->call, &request->entry.memory, outputs)) {
        gc_reject(request, GC_REASON("damaged"));
        return false;
    }
    j->code = (int)code;
    j->served = true;
    gc_served(request, NULL);
    return true;
}

void job_compile(job *j, hook_call *real) {
    /* A library's own cache may ignore the locale and drop parts of the log, so a result that is
     * stored must not come from there. */
    const gc_config *config = j->request.config;
    const gc_mismatch *fault = &j->watch.recorder.fault;
    j->call->from_scratch = !config->read_only || config->check || config->recache;
    if (j->prepare)
        j->prepare(j);
    program_before_work(j->program);
    watch_start(&j->watch, j->program->handle.library);
    program_run_skipped(j->program);
    j->program->outputs = (gc_span){0};
    j->code = program_forward(j->program, real);
    watch_stop(&j->watch);
    if (j->on_return)
        j->on_return(j);

    gc_field_put_number(&j->outputs, "status", (unsigned)j->code);
    if (!j->status_only)
        outputs_capture(j->program, real->args[0], &j->outputs);
    if (j->request.flags & GC_READS_FILES)
        gc_recorder_finish(&j->watch.recorder, &j->paths);
    gc_note_bypass(&j->request, fault->reason, fault->path);
    if (j->after)
        j->after(j, real->args[0]);
    inherit_bypass(j);
}

void job_finish(job *j) {
    gc_request *request = &j->request;
    if (j->code && !j->stores_failure)
        gc_note_bypass(request, GC_REASON("compile-failed"), NULL);
    if (j->outputs.failed) {
        gc_abandon(request, GC_REASON("too-large"), NULL);
    } else if (request->flags & GC_AS_STEP && !job_bypasses(j)) {
        steps_hold(&j->program->steps, request, &j->outputs);
    } else {
        request->compile_start_ns -= j->program->steps.elapsed_ns; /* a hit saves those too */
        gc_commit(request, gc_buf_span(&j->outputs), gc_buf_span(&j->paths));
    }
    if (job_bypasses(j))
        j->program->bypass_reason = request->bypass.reason;
}

void job_free(job *j) {
    /* After the result is stored, so that whoever finds a step also finds the result. */
    if (j->program->bypass_reason || !(j->request.flags & GC_AS_STEP))
        steps_end(&j->program->steps, !j->program->bypass_reason && !job_bypasses(j));
    if (j->request.flags & GC_AS_STEP && !j->program->bypass_reason)
        j->program->step_files = j->watch.recorder;
    else
        gc_recorder_free(&j->watch.recorder);
    gc_request_free(&j->request);
    gc_buf_free(&j->outputs);
    gc_buf_free(&j->paths);
}

int job_run_step(job *j) {
    /* The call that ends the sequence is the one to count the bypass. */
    if (job_bypasses(j)) {
        job_free(j);
        return program_change(j->call);
    }
    gc_input_digest(&j->request.inputs, "step", j->program->inputs_digest, NULL);
    /* Another process at the same step may go on to other inputs, so waiting could be in vain. */
    return job_run(j, GC_AS_STEP | GC_NO_LOCK);
}

/* Counts the bypass, frees the job and makes the real call, unwatched. */
static int bypass(job *j) {
    gc_abandon(&j->request, NULL, NULL);
    if (j->prepare)
        j->prepare(j);
    job_free(j);
    return j->code = program_change(j->call);
}

int job_run_miss(job *j) {
    if (j->before && !job_bypasses(j))
        j->before(j);
    if (job_bypasses(j))
        return bypass(j);
    job_compile(j, j->call);
    if (!j->discarded)
        job_finish(j);
    job_free(j);
    return j->code;
}

int job_run(job *j, unsigned flags) {
    if (!job_look_up(j, flags))
        return job_run_miss(j);
    job_free(j);
    return j->code;
}
