/* Caches the compiles of NVRTC 11.2 and later: the handler for each of its functions. */
#include "bundled_headers.h"
#include "hook/library.h"
#include "library/table.h"
#include "native/util/reason.h"
#include "stand_ins.h"

#include <stdlib.h>
#include <string.h>

enum { ERROR_INTERNAL = 11 };

static int create(hook_call *call) {
    int code;
    program *p = program_create(call, &code);
    if (!p)
        return code;
    const char *source = (const char *)call->args[1], *name = (const char *)call->args[2];
    const char **headers = (const char **)call->args[4], **names = (const char **)call->args[5];
    int count = (int)call->args[3];
    program_add(p, NVRTC_SOURCE, gc_span_text(source), GC_IN_SOURCE);
    /* The key has the name that is compiled under, which may be another. */
    if (name)
        program_add(p, NVRTC_NAME, gc_span_text(name), GC_IN_RECIPE);
    bool valid = source && (count == 0 || (count > 0 && headers && names));
    for (int i = 0; valid && i < count && (valid = headers[i] && names[i]); i++) {
        program_add(p, NVRTC_HEADER_NAME, gc_span_text(names[i]), GC_IN_OPTION);
        program_add(p, NVRTC_HEADER, gc_span_text(headers[i]), GC_IN_SOURCE);
    }
    if (!valid)
        p->bypass_reason = GC_REASON("unusual-call");
    return code;
}

static int add_expression(hook_call *call) {
    int code = program_ask_library(call);
    if (!code)
        program_add(program_of(call), NVRTC_EXPRESSION, gc_span_text((const char *)call->args[1]),
                    GC_IN_OPTION);
    return code;
}

static int set_flow_callback(hook_call *call) {
    program_of(call)->bypass_reason = GC_REASON("flow-callback");
    return program_ask_library(call);
}

/* In this release, which does not document the option, it stays in force for the process. */
static bool keeps_split_compile(const hook_library *library) {
    hook_version version = hook_library_version(library);
    return version.major == 12 && version.minor == 0;
}

static int compile(hook_call *call) {
    program *p = program_of(call);
    const char **options = nvidia_keep_options(p, (int)call->args[1], (const void *)call->args[2]);
    nvrtc_effects effects = {0};
    if (options) {
        call->args[2] = (hook_word)options;
        effects = nvrtc_effects_of(options);
    }
    nvrtc_job n;
    /* An interposer may add any option. */
    if (p->handle.library->interposer_count)
        effects.directory = effects.always_directory = effects.line_tables = effects.debug = true;
    nvidia_check_passed_on(p, getenv("NVRTC_APPEND_FLAGS"));
    if (effects.lasting_too_long)
        p->handle.library->bypass_reason = GC_REASON("lasting-option");
    if (effects.splits && keeps_split_compile(p->handle.library))
        hook_library_bypass(p->handle.library, GC_REASON("lasting-option"), "--split-compile");
    if (effects.bundled_headers && !effects.bypass &&
        !bundled_headers_install(p, effects.bundled_headers)) {
        effects.bypass = GC_REASON("writes-files");
        effects.bypass_option = effects.bundled_headers;
    }
    lasting_begin(call, effects.lasting);
    nvrtc_compile(&n, call, &effects);
    lasting_end(call, effects.lasting, nvrtc_lasting_outcome(&n));
    /* A handle that is compiled again keeps parts of its first result. */
    p->bypass_reason = GC_REASON("handle-reused");
    return n.job.code;
}

/* cuDNN makes its programs with an undocumented function, so we can't key them. NVRTC's own cache
 * can, and its entries reach us through the driver; but their keys hold the working directory. */
static int on_unknown_handle(hook_call *call) {
    int count = (int)call->args[1];
    const char *const *given = (const void *)call->args[2];
    if (call->function->handler != compile || !program_options_are_valid(count, given) ||
        !elf_contains(&call->library->object, (void *)call->real))
        return hook_forward(call);
    const char **options = calloc((size_t)count + 1, sizeof *options);
    for (int i = 0; options && i < count; i++)
        options[i] = given[i];
    nvrtc_effects effects = options ? nvrtc_effects_of(options) : (nvrtc_effects){0};
    bool hides = options && !effects.bypass && !effects.precompiles &&
                 (!effects.directory || process_config()->relocate);
    free(options);
    return hides ? watch_forward_without_directory(call) : hook_forward(call);
}

static int stored_status(hook_call *call, const char *label) {
    uint64_t status = gc_field_number(program_outputs(call), label, UINT64_MAX);
    return status <= INT32_MAX ? (int)status : program_ask_library(call);
}

static bool is_expression(const program *p, const char *text) {
    size_t count;
    for (const program_input *input = program_inputs(p, &count); count--; input++)
        if (!strcmp(input->label, NVRTC_EXPRESSION) &&
            gc_span_equal(input->value, gc_span_text(text)))
            return true;
    return false;
}

static int get_lowered_name(hook_call *call) {
    const char *wanted = (const char *)call->args[1], **lowered = (const char **)call->args[2];
    gc_reader reader = gc_reader_of(program_outputs(call));
    for (gc_field field; wanted && lowered && gc_field_next(&reader, &field);) {
        if (gc_field_is(&field, NVRTC_EXPRESSION) &&
            gc_span_equal(field.value, gc_span_text(wanted)) && gc_field_next(&reader, &field) &&
            field.value.size && !field.value.data[field.value.size - 1]) {
            *lowered = (const char *)field.value.data;
            return 0;
        }
    }
    if (wanted && lowered && !is_expression(program_of(call), wanted))
        return stored_status(call, NVRTC_UNKNOWN_NAME);
    return program_ask_library(call);
}

static int get_pch_status(hook_call *call) {
    return stored_status(call, NVRTC_PCH_STATUS);
}

#define FUNCTIONS(X)                                                                               \
    X(nvrtcCreateProgram, create, NULL, HOOK_CREATES)                                              \
    X(nvrtcDestroyProgram, program_destroy, NULL, HOOK_DESTROYS)                                   \
    X(nvrtcAddNameExpression, add_expression, NULL, HOOK_USES)                                     \
    X(nvrtcSetFlowCallback, set_flow_callback, NULL, HOOK_USES)                                    \
    X(nvrtcCompileProgram, compile, NULL, HOOK_USES)                                               \
    X(nvrtcGetLoweredName, get_lowered_name, NULL, HOOK_USES)                                      \
    X(nvrtcGetPCHCreateStatus, get_pch_status, NULL, HOOK_USES)                                    \
    X(nvrtcGetPCHHeapSizeRequired, program_ask_library, NULL, HOOK_USES)                           \
    OUTPUT(X, nvrtcGetProgramLog, NVRTC_LOG)                                                       \
    OUTPUT(X, nvrtcGetPTX, "ptx")                                                                  \
    OUTPUT(X, nvrtcGetCUBIN, "cubin")                                                              \
    OUTPUT(X, nvrtcGetLTOIR, "ltoir")                                                              \
    OUTPUT(X, nvrtcGetNVVM, "nvvm")                                                                \
    OUTPUT(X, nvrtcGetOptiXIR, "optixir")                                                          \
    OUTPUT(X, nvrtcGetTileIR, "tileir")

static const hook_function functions[] = {FUNCTIONS(ROW)};

static const char *const handleless[] = {
    "nvrtcGetErrorString",        "nvrtcGetNumSupportedArchs",
    "nvrtcGetSupportedArchs",     "nvrtcGetPCHHeapSize",
    "nvrtcSetPCHHeapSize",        "nvrtcGetBundledHeadersInfo",
    "nvrtcInstallBundledHeaders", "nvrtcRemoveBundledHeaders",
    "__nvrtcNvvmHandle",          NULL,
};

static const library_api api = {
    .hook.name = "nvrtc",
    .hook.prefix = "nvrtc",
    .hook.anchor = "__nvrtcCPEx",
    .hook.version_function = "nvrtcVersion",
    .hook.functions = functions,
    .hook.function_count = GC_COUNT(functions),
    .hook.handleless = handleless,
    .hook.helpers = (const char *const[]){"libnvrtc-builtins", "libcuda.so", NULL},
    .hook.failure = ERROR_INTERNAL,
    .hook.on_unknown_handle = on_unknown_handle,
    NVIDIA_CALLBACKS,
};

const hook_module nvrtc_module = {.api = &api.hook};

#define EXPORT(name, ...)                                                                          \
    HOOK_EXPORT(name##_11, api.hook, #name, "libnvrtc.so.11.2", "libnvrtc.so.11.2")                \
    HOOK_EXPORT(name##_12, api.hook, #name, "libnvrtc.so.12", "libnvrtc.so.12")                    \
    HOOK_EXPORT(name##_13, api.hook, #name, "libnvrtc.so.13", "libnvrtc.so.13")
FUNCTIONS(EXPORT)
