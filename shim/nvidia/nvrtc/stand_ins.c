/* Chooses the stand-ins of a compile, and runs it on a private handle. */
#include "stand_ins.h"

#include "native/util/reason.h"
#include "paths/temp_folder.h"
#include "process/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIN_HASH_DIGITS = 32 };

typedef struct {
    nvrtc_view view;
    roots *table;
    const root *temp_folder; /* or NULL */
} plan;

/* Planning */

static bool start_table(program *p, plan *plan) {
    char directory[GC_PATH_SIZE];
    return (plan->table = program_new_roots(p)) && getcwd(directory, sizeof directory) &&
           roots_add(plan->table, ROOTS_HERE, directory, ".");
}

/* A copy of `text`, which ends with a path at `path`, with that row's stand-in. */
static const char *rewritten(program *p, const char *text, const char *path, const root *row) {
    if (!row)
        return text;
    gc_buf copy = {0};
    const char *rest = path + strlen(row->given);
    gc_buf_put(&copy, text, (size_t)(path - text));
    gc_buf_put(&copy, row->stand_in, strlen(row->stand_in));
    gc_buf_put(&copy, rest, strlen(rest) + 1);
    const char *kept = copy.failed ? NULL : program_keep(p, gc_buf_span(&copy));
    gc_buf_free(&copy);
    return kept ? kept : text;
}

static const root *add_folder(roots *table, const char *role, gc_span path) {
    char folder[GC_PATH_SIZE];
    /* NVRTC may trim or split such an option. */
    bool is_plain =
        path.size && path.data[path.size - 1] != ' ' && gc_span_find(path, " -") == SIZE_MAX;
    return is_plain && roots_trim(path, folder) ? roots_add_folder(table, role, folder, folder)
                                                : NULL;
}

/* With NULL, whether the program has any header in memory. */
static bool has_header(const program *p, const char *name) {
    size_t count;
    for (const program_input *input = program_inputs(p, &count); count--; input++)
        if (!strcmp(input->label, NVRTC_HEADER_NAME) &&
            (!name || gc_span_equal(input->value, gc_span_text(name))))
            return true;
    return false;
}

static const char *relocated_option(program *p, roots *table, const char *previous,
                                    const char *option) {
    const char *path;
    nvrtc_path_kind kind = nvrtc_path_in(previous, option, &path);
    /* Any other header is searched for. */
    if (!kind || (kind == NVRTC_FILE && (path[0] != '/' || has_header(p, path))))
        return option;
    gc_span folder = kind == NVRTC_FILE ? roots_folder_of(path) : gc_span_text(path);
    return rewritten(p, option, path, add_folder(table, "include#", folder));
}

/* CuPy names a program by a hash that covers its include folders. That is a root too, whose
 * stand-in is a digest of what NVRTC sees: units in one link still need different names. */
static root *add_hashed_name(roots *table, const char *name) {
    char folder[GC_PATH_SIZE], stem[GC_PATH_SIZE];
    const char *base = gc_base_name(name);
    size_t digits = strspn(base, "0123456789abcdef");
    if (digits < MIN_HASH_DIGITS || base[digits] != '.' || name[0] != '/' ||
        !roots_trim(roots_folder_of(name), folder) || !is_temp_folder(folder))
        return NULL;
    gc_span_copy_text(gc_span_of(name, (size_t)(base - name) + digits), stem, sizeof stem);
    root *row = roots_add(table, ROOTS_PREFIX "src/", stem, stem);
    if (row)
        row->is_stem = true;
    return row;
}

static void name_by_digest(root *row, const program *p, const char *const *options) {
    gc_digest digest = p->inputs_digest;
    for (; *options; options++)
        digest = gc_hash_combine(digest, gc_span_text(*options));
    gc_digest_to_hex(digest, strchr(row->stand_in, 0));
}

static bool plan_relocation(program *p, plan *plan) {
    const char *name = plan->view.name, *const *given = plan->view.options;
    size_t count = 0;
    while (given[count])
        count++;
    const char **options = program_own(p, calloc(count + 1, sizeof *options));
    if (!options || !start_table(p, plan))
        return false;
    /* The first row that fits a stand-in counts. */
    root *hashed = name ? add_hashed_name(plan->table, name) : NULL;
    const root *folder = name ? add_folder(plan->table, "src", roots_folder_of(name)) : NULL;
    for (size_t i = 0; i < count; i++)
        options[i] = relocated_option(p, plan->table, i ? given[i - 1] : "", given[i]);
    if (hashed)
        name_by_digest(hashed, p, options);
    name = rewritten(p, name, name, hashed ? hashed : folder);
    plan->view = (nvrtc_view){name, options, .hides_directory = true, .relocated = plan->table};
    return true;
}

/* A guess, which the output must then confirm. */
static bool has_only_absolute_paths(const program *p, nvrtc_view view) {
    size_t count;
    const char *path;
    bool absolute = view.name && view.name[0] == '/' && !has_header(p, NULL);
    for (size_t i = 0; absolute && view.options[i]; i++)
        absolute =
            !nvrtc_path_in(i ? view.options[i - 1] : "", view.options[i], &path) || path[0] == '/';
    for (const program_input *input = program_inputs(p, &count); absolute && count--; input++)
        absolute = gc_span_find(input->value, "#line") == SIZE_MAX;
    return absolute;
}

static bool plan_default(program *p, const nvrtc_effects *effects, plan *plan) {
    char folder[GC_PATH_SIZE];
    nvrtc_view *view = &plan->view;
    view->hides_directory =
        effects->directory && !effects->always_directory && has_only_absolute_paths(p, *view);
    bool is_temp = !process_config()->exact_names && !effects->debug && view->name &&
                   view->name[0] == '/' && roots_trim(roots_folder_of(view->name), folder) &&
                   is_temp_folder(folder);
    if (!(is_temp || view->hides_directory) || !start_table(p, plan))
        return false;
    plan->temp_folder = is_temp ? roots_add_folder(plan->table, "tmp", folder, folder) : NULL;
    view->name = rewritten(p, view->name, view->name, plan->temp_folder);
    return true;
}

/* Compiling */

static hook_word create_private(const program *p, const char *name) {
    hook_real add_expression = hook_resolve(&p->handle, "nvrtcAddNameExpression");
    gc_buf names = {0}, headers = {0};
    hook_word source = 0, handle = 0;
    size_t count;
    const program_input *inputs = program_inputs(p, &count);
    for (const program_input *input = inputs; input < inputs + count; input++) {
        if (!strcmp(input->label, NVRTC_SOURCE))
            source = (hook_word)input->value.data;
        else if (!strcmp(input->label, NVRTC_HEADER_NAME))
            gc_buf_put(&names, &input->value.data, sizeof(char *));
        else if (!strcmp(input->label, NVRTC_HEADER))
            gc_buf_put(&headers, &input->value.data, sizeof(char *));
    }
    if (!names.failed && !headers.failed && add_expression &&
        p->handle.creator((hook_word)&handle, source, (hook_word)name, names.size / sizeof(char *),
                          (hook_word)headers.data, (hook_word)names.data))
        handle = 0;
    for (const program_input *input = inputs; handle && input < inputs + count; input++)
        if (!strcmp(input->label, NVRTC_EXPRESSION))
            add_expression(handle, (hook_word)input->value.data, 0, 0, 0, 0);
    gc_buf_free(&names);
    gc_buf_free(&headers);
    return handle;
}

/* Whether the private compile can stand for one with the app's own paths. */
static bool is_usable(const nvrtc_job *n, const plan *plan) {
    const job *j = &n->job;
    if (j->outputs.failed || j->discarded)
        return false;
    if (plan->view.shows_directory)
        return true;
    /* A second compile might wait on a pipe for good, so only a failure is repeated. */
    if (plan->view.relocated)
        return !j->watch.recorder.fault.reason || !j->code;
    return n->files_hold && !(plan->view.hides_directory &&
                              gc_span_find(gc_buf_span(&j->outputs), ROOTS_HERE) != SIZE_MAX);
}

static bool compile_private(nvrtc_job *n, const plan *plan) {
    job *j = &n->job;
    hook_real destroy = hook_resolve(&j->program->handle, "nvrtcDestroyProgram");
    hook_call private = *j->call;
    private.args[2] = (hook_word)plan->view.options;
    j->before(j);
    if (job_bypasses(j) || !destroy ||
        !(private.args[0] = create_private(j->program, plan->view.name)))
        return false;
    job_compile(j, &private);
    j->call->error = private.error;
    destroy((hook_word)&private.args[0], 0, 0, 0, 0, 0);
    if (!is_usable(n, plan))
        return false;
    job_finish(j);
    return program_serve(j->program, j->call, &j->outputs, gc_buf_span(&j->outputs));
}

static nvrtc_view view_with_real_directory(const hook_call *call) {
    nvrtc_view view = nvrtc_exact_view(call);
    view.shows_directory = true;
    return view;
}

/* An earlier compile may have found that it needs this view. */
static bool served_as(nvrtc_job *n, hook_call *call, nvrtc_view view,
                      const nvrtc_effects *effects) {
    job *j = &n->job;
    nvrtc_job_init(n, call, view, effects);
    bool served = job_look_up(j, GC_READS_FILES | GC_NO_LOCK | GC_LOCAL_ONLY);
    job_free(j);
    return served;
}

/* Looks for the job's own entry, and then for one whose headers could not be told apart. */
static bool look_up(nvrtc_job *n) {
    job *j = &n->job;
    nvrtc_job other;
    if (job_look_up(j, GC_READS_FILES))
        return true;
    if (!j->watch.hides_directory || job_bypasses(j) ||
        !served_as(&other, j->call, view_with_real_directory(j->call), n->effects))
        return false;
    j->code = other.job.code;
    return j->served = true;
}

/* Each of these two returns true if the call was answered. Otherwise nothing has been counted. */

static bool compile_under_stand_ins(nvrtc_job *n, hook_call *call, const nvrtc_effects *effects) {
    program *p = program_of(call);
    job *j = &n->job;
    const hook_library *library = p->handle.library;
    plan plan = {nvrtc_exact_view(call)};
    /* An interposer must see the app's own calls. */
    if (effects->bypass || p->bypass_reason || library->bypass_reason ||
        library->interposer_count ||
        !(process_config()->relocate ? plan_relocation(p, &plan) : plan_default(p, effects, &plan)))
        return false;
    if (!plan.view.relocated && served_as(n, call, nvrtc_exact_view(call), effects))
        return true;
    if (p->bypass_reason)
        return false;

    nvrtc_job_init(n, call, plan.view, effects);
    if (plan.temp_folder) {
        j->request.folder = plan.temp_folder->real;
        j->watch.alias_folder = plan.temp_folder->stand_in;
    }
    bool served = look_up(n) || (!job_bypasses(j) && compile_private(n, &plan));
    if (served)
        p->roots = plan.table;
    job_free(j);
    return served;
}

static bool compile_as_given(nvrtc_job *n, hook_call *call, const nvrtc_effects *effects) {
    nvrtc_job_init(n, call, nvrtc_exact_view(call), effects);
    if (look_up(n))
        job_free(&n->job);
    else
        job_run_miss(&n->job);
    return !n->job.discarded;
}

/* On a private handle, since the app's may have been compiled already. */
static void compile_under_real_paths(nvrtc_job *n, hook_call *call, const nvrtc_effects *effects) {
    job *j = &n->job;
    plan plan = {view_with_real_directory(call)};
    nvrtc_job_init(n, call, plan.view, effects);
    if (job_look_up(j, GC_READS_FILES) || (!job_bypasses(j) && compile_private(n, &plan))) {
        job_free(j);
        return;
    }
    gc_note_bypass(&j->request, GC_REASON("too-large"), NULL);
    job_run_miss(j);
}

void nvrtc_compile(nvrtc_job *n, hook_call *call, const nvrtc_effects *effects) {
    n->job.discarded = false;
    if (compile_under_stand_ins(n, call, effects))
        return;
    if (n->job.discarded || !compile_as_given(n, call, effects))
        compile_under_real_paths(n, call, effects);
}
