/* Serves a driver's compile from the cache, or watches the compile and stores it. */
#include "driver.h"

#include "collect.h"
#include "facts.h"
#include "native/cache/flow.h"
#include "native/cache/library_id.h"
#include "native/deps/probe.h"
#include "native/util/reason.h"
#include "native/util/sys.h"
#include "option_effects.h"
#include "output_files.h"
#include "process/process.h"
#include "relay.h"
#include "stand_ins.h"
#include "tracker.h"
#include "words.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A process is the driver of one compile at most. It is allocated, to cost other processes nothing.
 */
static struct {
    command command;
    gc_config config;
    gc_request request;
    gc_resolver resolver;
    bool relocates, output_is_uncompressed;
    bool (*links_with_its_copy)(gc_span output); /* only if the source has a stand-in */
    char program[GC_PATH_SIZE];
    const char *temp_prefix;
    /* As the process started. */
    char **argv, **environment;
    sigset_t mask;
    /* While the compile is watched. */
    trace_log *_Atomic log;
    relay relay;
    const char *outputs[3]; /* the output, any depfile and NULL, with stand-ins */
    char output[GC_PATH_SIZE], depfile[GC_PATH_SIZE];
    roots roots;
} *self;

static gc_digest fact(const char *name) {
    return fact_digest(name, &self->roots, &self->config);
}

static sigset_t block_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

/* The strings are copied too, since a driver may cut them up. There is room for one more. */
static char **copy_list(char **list) {
    size_t count = 0;
    while (list && list[count])
        count++;
    char **copy = calloc(count + 2, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        if (!(copy[i] = strdup(list[i])))
            return NULL;
    return copy;
}

/* The key */

static void describe_compiler(gc_request *request) {
    char text[96];
    gc_library_id id = {0};
    if (!process_program_path(self->program) ||
        !gc_identify_library(self->program, &self->config, &id))
        gc_note_bypass(request, GC_REASON("unidentified-compiler"), self->program);
    snprintf(text, sizeof text, "%.64s (%.8s)", gc_base_name(self->program), id.hex);
    gc_describe(request, "compiler", text);
    gc_describe(request, "compiler_id", id.hex);
    gc_input_digest(&request->inputs, "compiler", gc_hash(gc_span_text(id.hex)), text);
    /* A driver finds its steps and its headers through both of these. */
    gc_input_text(&request->inputs, "program", self->program, GC_IN_CONTEXT);
    gc_input_text(&request->inputs, "command", self->argv[0], GC_IN_CONTEXT);
    for (const char *rest = getenv("LD_PRELOAD"); rest && *rest; rest += strspn(rest, ": ")) {
        gc_span library = gc_span_of(rest, strcspn(rest, ": "));
        if (library.size && gc_span_find(library, "libgpucache-preload.so") == SIZE_MAX)
            gc_input(&request->inputs, "preload", library, GC_IN_CONTEXT);
        rest += library.size;
    }
}

/* The source is a dependency too. It is in the key so that kernels which share a file name share no
 * manifest and no lock. */
static void describe_source(gc_request *request) {
    gc_buf content = {0};
    struct stat status;
    const char *source = self->command.source;
    /* Even to open a FIFO would disturb its writer. */
    if (stat(source, &status) ||
        (S_ISREG(status.st_mode) && gc_read_file(AT_FDCWD, source, GC_MAX_INPUT_FILE, &content)))
        gc_input(&request->inputs, "source", gc_buf_span(&content), GC_IN_KEY);
    else
        gc_note_bypass(request, GC_REASON("untracked-input"), source);
    gc_buf_free(&content);
}

/* Whether the working directory may change the output in a way that a search for it would miss. */
static bool uses_directory(unsigned effects) {
    const command *c = &self->command;
    return c->source[0] != '/' || effects & EFFECT_DIRECTORY ||
           (effects & EFFECT_LINE_TABLES && !self->output_is_uncompressed);
}

static void describe_directory(gc_request *request) {
    working_directory here;
    if (!working_directory_find(&self->roots, &here)) {
        gc_note_bypass(request, GC_REASON("untracked-input"), FACT_DIRECTORY);
    } else if (uses_directory(self->command.effects)) {
        gc_input_text(&request->inputs, "directory", here.path, GC_IN_CONTEXT);
        if (here.pwd)
            gc_input_text(&request->inputs, "pwd", here.pwd, GC_IN_CONTEXT);
    }
}

static void describe(gc_request *request, const driver_api *api, char **argv) {
    describe_compiler(request);
    describe_source(request);
    for (char **word = argv + 1; *word; word++)
        gc_input_text(&request->inputs, "option", *word, GC_IN_CONTEXT);
    describe_directory(request);
    if (self->relocates) {
        gc_input_digest(&request->inputs, "equal-folders", stand_ins_equalities(&self->roots),
                        NULL);
        roots_describe(&self->roots, request);
    }
    /* Units that share a name now share a stand-in too, and their hashes must still differ. */
    if (api->links_with_its_copy &&
        stand_ins_for_unit(&self->command, gc_hash(gc_buf_span(&request->inputs.description)),
                           &self->roots))
        self->links_with_its_copy = api->links_with_its_copy;
}

/* ccache or sccache would store the output, and give the stand-ins to builds that did not ask for
 * them. */
static bool parent_is_a_cache(void) {
    char link[32], program[GC_PATH_SIZE] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", (int)getppid());
    return readlink(link, program, sizeof program - 1) > 0 &&
           words_have("ccache sccache", gc_base_name(program));
}

static void plan_stand_ins(const command *c) {
    bool needs_real_paths = c->effects & EFFECT_REAL_PATHS;
    self->relocates = self->config.relocate && !needs_real_paths && !parent_is_a_cache();
    bool hides_temp_names =
        !self->config.exact_names && !needs_real_paths && (self->relocates || !c->is_for_debugger);
    if (hides_temp_names)
        stand_ins_for_temp_files(c, &self->roots);
    if (self->relocates)
        stand_ins_for_all_folders(c, &self->roots);
    else if (hides_temp_names)
        stand_ins_for_temp_folders(c, &self->roots);
    self->resolver = roots_resolver(&self->roots);
    self->resolver.fact = fact;
}

/* A hit */

/* Returns only if the entry can't be used. */
static void serve(gc_request *request) {
    const command *c = &self->command;
    gc_span outputs = request->entry.payload;
    if (!gc_field_get(outputs, c->label).size ||
        (c->depfile[0] && !gc_field_get(outputs, DEPFILE_LABEL).size)) {
        gc_reject(request, GC_REASON("damaged"));
        return;
    }
    block_signals();
    bool written = output_files_write(c, &self->roots, outputs);
    sigprocmask(SIG_SETMASK, &self->mask, NULL);
    if (!written) {
        /* The real compile gives the error. */
        gc_reject(request, GC_REASON("output-failed"));
        return;
    }
    gc_served(request, NULL);
    relay_print(STDERR_FILENO, &self->roots, gc_field_get(outputs, STDERR_LABEL));
    relay_print(STDOUT_FILENO, &self->roots, gc_field_get(outputs, STDOUT_LABEL));
    _exit(0);
}

/* A miss */

static void remove_temp_files(const trace_log *log) {
    for (const trace_note *note = NULL; self->temp_prefix && (note = trace_log_next(log, note));)
        if (note->kind == TRACE_MADE && gc_after(gc_base_name(note->text), self->temp_prefix))
            unlink(note->text);
}

/* A program that we don't track can't follow a stand-in, and a file that we don't know may be left
 * holding one. So such a compile starts again, without us. */
static void restart_uncached(const trace_log *log, const char *reason) {
    gc_abandon(&self->request, reason, log->fault_detail);
    remove_temp_files(log);
    output_files_restore_depfile(&self->command, &self->roots);
    char **end = self->environment;
    while (*end)
        end++;
    *end = "GPUCACHE_DISABLE=1";
    sigprocmask(SIG_SETMASK, &self->mask, NULL);
    execve(self->program, self->argv, self->environment);
    _exit(127);
}

static void depend_on(const char *name, gc_buf *paths) {
    gc_dep_put(paths, &(gc_dep){GC_DEP_FACT, .digest = fact(name), .path = name});
}

/* Copies of such a source in two folders may be in one link, and so must not share an entry. */
static void tie_to_location(gc_span output, gc_buf *paths) {
    char buffer[GC_PATH_SIZE], name[sizeof FACT_LOCATION + GC_PATH_SIZE];
    if (!self->links_with_its_copy || !self->links_with_its_copy(output))
        return;
    snprintf(name, sizeof name, FACT_LOCATION "%s",
             roots_stand_in(&self->roots, self->command.source, buffer));
    depend_on(name, paths);
}

/* The key lacks the working directory if the command gave no sign of needing it. */
static void tie_to_directory(const trace_log *log, gc_span outputs, gc_buf *paths) {
    working_directory here;
    if (uses_directory(self->command.effects))
        return;
    if (uses_directory(log->effects) || !working_directory_find(&self->roots, &here) ||
        gc_span_find(outputs, here.path) != SIZE_MAX ||
        (here.pwd && gc_span_find(outputs, here.pwd) != SIZE_MAX))
        depend_on(FACT_DIRECTORY, paths);
}

static void store(const trace_log *log) {
    const command *c = &self->command;
    gc_buf outputs = {0}, paths = {0};
    gc_mismatch fault;
    gc_field_put_number(&outputs, "status", 0);
    if (!collect_dependencies(log, c->argv, self->outputs, &self->resolver, &paths, &fault))
        gc_note_bypass(&self->request, fault.reason, fault.path);
    else if (!output_files_read(c, &outputs))
        gc_note_bypass(&self->request, GC_REASON("output-failed"), c->output);
    else
        tie_to_location(gc_field_get(gc_buf_span(&outputs), c->label), &paths);
    gc_field_put(&outputs, STDERR_LABEL, gc_span_of(log->printed[0], log->printed_size[0]));
    gc_field_put(&outputs, STDOUT_LABEL, gc_span_of(log->printed[1], log->printed_size[1]));
    tie_to_directory(log, gc_buf_span(&outputs), &paths);
    if (outputs.failed || paths.failed)
        gc_note_bypass(&self->request, GC_REASON("too-large"), NULL);
    if (self->request.bypass.reason)
        gc_abandon(&self->request, NULL, NULL);
    else
        gc_commit(&self->request, gc_buf_span(&outputs), gc_buf_span(&paths));
    gc_buf_free(&outputs);
    gc_buf_free(&paths);
}

/* Ends the watch, once. `bypass` is a reason, or NULL after a compile that succeeded.
 * With `restarts` it returns only if the user has interrupted the compile. */
static void finish(const char *bypass, bool restarts) {
    trace_log *log = atomic_exchange(&self->log, NULL);
    if (!log)
        return;
    if (relay_stop(&self->relay, log, restarts))
        restart_uncached(log, bypass);
    /* The driver's signal handlers allocate, and so must not interrupt us. */
    sigset_t mask = block_signals();
    char **changed = environ;
    environ = self->environment;
    if (bypass)
        gc_abandon(&self->request, bypass, NULL);
    else
        store(log);
    gc_request_free(&self->request);
    environ = changed;
    bool has_depfile = output_files_restore_depfile(&self->command, &self->roots);
    if ((bypass || !has_depfile) &&
        trace_log_has(log, &(trace_note){.kind = TRACE_MADE}, self->outputs[0]))
        output_files_outdate(&self->command);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

static bool has_lost_track(void) {
    const trace_log *log = self->log;
    return log && self->roots.count && !trace_log_has_all_children(log);
}

/* A handler runs with its own signal blocked. */
static bool is_in_signal_handler(void) {
    sigset_t now;
    sigprocmask(SIG_BLOCK, NULL, &now);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&now, number) != sigismember(&self->mask, number))
            return true;
    return false;
}

/* The option came from a file or a script, since the command alone would have got no stand-ins. */
static bool needed_real_paths(void) {
    const trace_log *log = self->log;
    return log && self->roots.count && log->effects & EFFECT_REAL_PATHS;
}

static void on_driver_exit(int status) {
    if (has_lost_track() && !(status && is_in_signal_handler()))
        finish(GC_REASON("untracked-child"), true);
    else if (status) /* A build that works with its real paths must not fail for a stand-in. */
        finish(GC_REASON("compile-failed"), self->relocates && !is_in_signal_handler());
    else if (needed_real_paths())
        finish(GC_REASON("unsupported-command"), true);
    else if (self->log && self->roots.count &&
             collect_finds_other_writes(self->log, self->outputs, &self->resolver))
        finish(GC_REASON("writes-files"), true);
    else
        finish(NULL, false);
}

/* It was registered before main, and so runs after the driver's own handlers. */
static void on_exit_call(int status, void *unused) {
    (void)unused;
    if (getpid() != tracker.driver)
        return;
    fflush(NULL);
    on_driver_exit(status);
}

static void on_driver_exec(void) {
    finish(GC_REASON("untracked-child"), self->roots.count);
}

static void restart_if_lost(void) {
    if (has_lost_track())
        finish(GC_REASON("untracked-child"), true);
}

/* A driver tries its host compiler before the first step, so that is the cheapest time to restart.
 */
static void on_driver_command(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, restart_if_lost);
}

/* make would stop at a stand-in, for which it has no rule. */
static bool clean_up_after_kill(const trace_log *log) {
    return !self->outputs[1] ||
           (trace_log_has(log, &(trace_note){.kind = TRACE_MADE}, self->outputs[1]) &&
            output_files_restore_depfile(&self->command, &self->roots));
}

static bool watch(const driver_api *api, char **argv) {
    char real[GC_PATH_SIZE], buffer[GC_PATH_SIZE];
    trace_log *log = trace_log_create();
    if (!log || on_exit(on_exit_call, NULL) || setenv(TRACE_VARIABLE_NAME, log->name, true))
        return false;
    memcpy(&log->roots, &self->roots, offsetof(roots, rows) + self->roots.count * sizeof(root));
    self->outputs[0] = roots_stand_in(&self->roots, self->command.output, self->output);
    if (self->command.depfile[0])
        self->outputs[1] = roots_stand_in(&self->roots, self->command.depfile, self->depfile);
    if (!relay_start(&self->relay, log, &self->request, clean_up_after_kill)) {
        unsetenv(TRACE_VARIABLE_NAME);
        return false;
    }
    if (getcwd(real, sizeof real) && roots_stand_in(&self->roots, real, buffer) != real)
        setenv("PWD", buffer, true);
    for (size_t i = 0; argv[i]; i++)
        self->command.argv[i] = argv[i];
    self->log = log;
    tracker =
        (tracker_state){.driver = getpid(), on_driver_exit, on_driver_exec, on_driver_command};
    /* No parent of the driver is there to expect it. */
    log->executed++;
    process_start_tracking(log, self->command.argv, api->role_of);
    return true;
}

void driver_run(const driver_api *api, const command *given) {
    char buffer[GC_PATH_SIZE];
    if (gc_config_disables(process_config(), api->api) || !(self = calloc(1, sizeof *self)))
        return;
    const command *c = &self->command;
    gc_request *request = &self->request;
    self->command = *given;
    self->temp_prefix = api->temp_prefix;
    self->output_is_uncompressed =
        api->uncompressed_outputs && words_have(api->uncompressed_outputs, c->label);
    self->config = *process_config();
    if (!gc_span_text(getenv("GPUCACHE_LOCK_TIMEOUT")).size)
        self->config.lock_timeout_ns = GC_LONG_LOCK_SECONDS * GC_SECOND;
    sigprocmask(SIG_BLOCK, NULL, &self->mask);
    plan_stand_ins(c);
    char **argv = stand_ins_apply(c, &self->roots);
    if (!argv || !(self->argv = copy_list(c->argv)) || !(self->environment = copy_list(environ)))
        return;

    gc_request_init(request, &self->config, api->api);
    request->resolver = &self->resolver;
    request->same_output = api->same_output;
    gc_describe(request, "name", gc_base_name(roots_stand_in(&self->roots, c->source, buffer)));
    if (api->target)
        gc_describe(request, "target", api->target);
    gc_note_bypass(request, c->bypass, c->bypass_detail);
    if (!output_files_are_plain(c))
        gc_note_bypass(request, GC_REASON("unsupported-command"), c->output);
    if (!request->bypass.reason)
        describe(request, api, argv);

    /* make runs what a depfile says. */
    bool runs_on_cpu = !strcmp(c->label, OBJECT_LABEL) || c->depfile[0];
    if (gc_begin(request, GC_READS_FILES | GC_LONG | (runs_on_cpu ? GC_HOST_CODE : 0)))
        serve(request);
    if (request->bypass.reason || !watch(api, argv)) {
        gc_abandon(request, GC_REASON("untracked-child"), "the compile can't be watched");
        gc_request_free(request);
    }
}
