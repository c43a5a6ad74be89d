#include "job.h"

#include "environment.h"
#include "hook/guest.h"
#include "kernel_name.h"
#include "native/reason.h"
#include "outputs.h"
#include "registry.h"
#include "steps.h"
#include "twin.h"

#include <stdio.h>
#include <string.h>

static void describe_compiler(job *j, const hook_library *library) {
    char text[96];
    int major = 0, minor = 0;
    hook_real version = (hook_real)elf_symbol(&library->object, library->api->version_function, 0);
    if (version)
        version((hook_word)&major, (hook_word)&minor, 0, 0, 0, 0);
    /* The version hides the patch level, so the build-id is part of the name. */
    snprintf(text, sizeof text, "%s %d.%d (%.8s)", library->api->name, major, minor,
             library->build_id);
    gc_describe(&j->ticket, "compiler", text);
    gc_describe(&j->ticket, "compiler_id", library->build_id);
    gc_input_digest(&j->ticket.inputs, "compiler", gc_hash(gc_span_text(library->build_id)), text);
}

void job_init(job *j, hook_call *call) {
    *j = (job){.call = call, .program = program_of(call)};
    const hook_library *library = j->program->handle.library;
    call->from_scratch = guest_config()->check || guest_config()->recache;
    j->watch.ignores_variable = environment_is_known;
    gc_ticket_init(&j->ticket, guest_config(), library->api->name);
    describe_compiler(j, library);
    registry_note(j->program->handle.library);
    environment_describe(&j->ticket.inputs, library);
    if (!environment_is_certain() && !j->program->unfit)
        j->program->unfit = GC_REASON("variable-set-late");
}

void job_add_inputs(job *j) {
    size_t count;
    const program_input *input = program_inputs(j->program, &count);
    for (; count--; input++) {
        if (input->flags & GC_IN_KEY)
            gc_input_digest(&j->ticket.inputs, input->label, input->digest,
                            input->flags & GC_IN_SHOWN ? (const char *)input->value.data : NULL);
        gc_input(&j->ticket.inputs, input->label, input->value,
                 (input->flags & GC_IN_RECIPE) | GC_IN_BORROWED);
    }
}

void job_add_options(job *j, const char *const *options) {
    const char *target = NULL;
    for (; *options; options++) {
        gc_input_text(&j->ticket.inputs, "option", *options, GC_IN_OPTION);
        /* A hit in the library's own cache would drop what ptxas has to say. */
        j->call->from_scratch |= strstr(*options, "ptxas") || strstr(*options, "verbose");
        const char *name = *options + strspn(*options, " -");
        const char *value = gc_after(name, "gpu-architecture");
        if (value || (value = gc_after(name, "arch")))
            target = *value ? value + strspn(value, " =") : options[1];
    }
    if (target)
        gc_describe(&j->ticket, "target", target);
}

bool job_name_after_kernel(job *j, gc_span code) {
    char name[GC_NAME_SIZE];
    bool found = first_kernel_name(code, name, sizeof name);
    if (found)
        gc_describe(&j->ticket, "name", name);
    return found;
}

void job_spoil(job *j, const char *reason, const char *detail) {
    gc_record_fault(&j->watch.recorder, reason, detail);
}

const char *job_spoiled(const job *j) {
    return j->watch.recorder.fault.reason;
}

bool job_look_up(job *j, unsigned flags) {
    gc_ticket *ticket = &j->ticket;
    j->watch.tracks_files = flags & GC_READS_FILES;
    j->watch.recorder.folder = ticket->folder;
    if (!gc_begin(ticket, flags))
        return false;
    gc_span outputs = ticket->entry.payload;
    if (j->accepts && !j->accepts(j, outputs)) {
        gc_reject(ticket, GC_REASON("file-renamed"));
        return false;
    }
    j->checking = ticket->config->check;
    if (j->checking)
        return false;

    uint64_t code = gc_field_number(outputs, "status", UINT64_MAX);
    if (code > INT32_MAX || !program_serve(j->program, j->call, &ticket->entry.memory, outputs)) {
        gc_reject(ticket, GC_REASON("damaged"));
        return false;
    }
    j->code = (int)code;
    gc_served(ticket, NULL);
    return true;
}

void job_compile(job *j, hook_call *real) {
    twin_make(j->program);
    hook_watch_start(&j->watch, &j->program->handle.library->object);
    program_catch_up(j->program);
    j->program->outputs = (gc_span){0};
    j->code = program_forward(j->program, real);
    hook_watch_stop(&j->watch);

    gc_field_put_number(&j->outputs, "status", (unsigned)j->code);
    if (!j->status_only)
        outputs_capture(j->program, real->args[0], &j->outputs);
    if (j->watch.tracks_files)
        gc_recorder_finish(&j->watch.recorder, &j->paths);
    if (j->after)
        j->after(j, real->args[0]);
    if (j->outputs.failed)
        job_spoil(j, GC_REASON("too-large"), NULL);
}

void job_finish(job *j) {
    char output[64];
    if (j->checking && !j->outputs.failed && !(j->ticket.flags & GC_AS_STEP)) {
        if (!outputs_differ(j->ticket.entry.payload, gc_buf_span(&j->outputs), output,
                            sizeof output)) {
            gc_served(&j->ticket, GC_REASON("checked"));
            return;
        }
        gc_report(&j->ticket, GC_ERROR, GC_REASON("check-differed"), output);
        gc_reject(&j->ticket, GC_REASON("check-differed"));
    }
    if (j->code && !j->stores_failure)
        job_spoil(j, GC_REASON("compile-failed"), NULL);
    if (job_spoiled(j)) {
        gc_abandon(&j->ticket, job_spoiled(j), j->watch.recorder.fault.path);
        j->program->unfit = job_spoiled(j);
    } else if (j->ticket.flags & GC_AS_STEP) {
        steps_hold(j->program, &j->ticket, &j->outputs);
    } else {
        j->ticket.compile_start_ns -= j->program->step_ns; /* a hit saves those too */
        gc_commit(&j->ticket, gc_buf_span(&j->outputs), gc_buf_span(&j->paths));
    }
}

void job_free(job *j) {
    /* After the result is stored, so that whoever waits at a step then finds all of it. */
    if (j->program->unfit || !(j->ticket.flags & GC_AS_STEP))
        steps_end(j->program, !j->program->unfit && !job_spoiled(j));
    gc_ticket_free(&j->ticket);
    gc_recorder_free(&j->watch.recorder);
    gc_buf_free(&j->outputs);
    gc_buf_free(&j->paths);
}

int job_bypass(job *j, const char *reason, const char *detail) {
    gc_abandon(&j->ticket, reason, detail);
    job_free(j);
    return program_change(j->call);
}

int job_run_step(job *j, unsigned flags) {
    program *p = j->program;
    /* The call that ends the sequence is the one to count the bypass. */
    if (p->unfit || p->handle.library->unfit) {
        job_free(j);
        return program_change(j->call);
    }
    gc_input_digest(&j->ticket.inputs, "step", p->chain, NULL);
    /* One lock is enough to keep others off this sequence, and two could deadlock. */
    return job_run(j, flags | GC_AS_STEP | (p->steps.size ? GC_NO_LOCK : GC_LEASE));
}

int job_run(job *j, unsigned flags) {
    const hook_library *library = j->program->handle.library;
    if (library->unfit)
        return job_bypass(j, library->unfit, library->unfit_detail);
    if (j->program->unfit)
        return job_bypass(j, j->program->unfit, NULL);
    if (!job_spoiled(j) && !job_look_up(j, flags)) {
        if (j->before)
            j->before(j);
        if (!job_spoiled(j)) {
            job_compile(j, j->call);
            job_finish(j);
            job_free(j);
            return j->code;
        }
    }
    if (job_spoiled(j))
        return job_bypass(j, job_spoiled(j), j->watch.recorder.fault.path);
    job_free(j);
    return j->code;
}
