#include "options.h"

#include "native/bytes.h"
#include "native/reason.h"

#include <stdlib.h>
#include <string.h>

typedef enum { PLAIN, DIRECTORY, DEBUG, NO_CACHE, PCH, WRITES, UNKNOWN } effect;

/* Names without their dashes, each between spaces. An option that is not here is treated like -G.
 */
static const char *const names[] = {
    [PLAIN] =
        " gpu-architecture arch device-c dc device-w dw relocatable-device-code rdc"
        " extensible-whole-program ewp dopt Ofast-compile Ofc ptxas-options Xptxas maxrregcount ftz"
        " prec-sqrt prec-div fmad use_fast_math extra-device-vectorization modify-stack-limit"
        " fno-signed-zeros ffinite-math-only jump-table-density jtd device-stack-protector"
        " frandom-seed define-macro undefine-macro include-path pre-include include"
        " no-source-include std builtin-move-forward builtin-initializer-list disable-warnings w"
        " Wreorder Wconversion warning-as-error Werror fmax-errors restrict"
        " device-as-default-execution-space default-device device-int128 device-float128"
        " optimization-info opt-info display-error-number err-no no-display-error-number no-err-no"
        " diag-error diag-suppress diag-warn brief-diagnostics brief-diag split-compile"
        " fdevice-syntax-only minimal utf-8 version-ident dQ ",
    [DIRECTORY] = " dlink-time-opt dlto gen-opt-lto optix-ir ",
    [DEBUG] = " device-debug G generate-line-info lineinfo ",
    [NO_CACHE] = " no-cache ",
    [PCH] = " pch create-pch use-pch ",
    [WRITES] = " time fdevice-time-trace use-bundled-headers ",
};

static effect effect_of(const char *option) {
    char name[48] = " ";
    option += strspn(option, " \t");
    if (option[0] == '-' && option[1] && strchr("DUI", option[1]))
        return PLAIN;
    option += strspn(option, "-");
    size_t size = strcspn(option, "= \t");
    if (size > sizeof name - 3)
        return UNKNOWN;
    memcpy(name + 1, option, size);
    name[size + 1] = ' ';
    effect found = PLAIN;
    while (found < UNKNOWN && !strstr(names[found], name))
        found++;
    return found;
}

static void apply(nvrtc_effects *effects, const char *option, effect found) {
    effects->directory |= found != PLAIN;
    effects->debug |= found == DEBUG || found == UNKNOWN;
    if (found == NO_CACHE || found == PCH || found == WRITES) {
        effects->bypass = found == NO_CACHE ? GC_REASON("no-cache-option")
                          : found == PCH    ? GC_REASON("precompiled-headers")
                                            : GC_REASON("writes-files");
        effects->bypass_option = option;
    }
}

nvrtc_effects nvrtc_effects_of(const char *const *options) {
    nvrtc_effects effects = {0};
    for (const char *previous = ""; *options; previous = *options++) {
        effect found = effect_of(*options);
        /* As in {"-I", "dir"} and {"-Xptxas", "-v"}. */
        bool is_value = previous[0] == '-' && (**options != '-' || !strcmp(previous, "-Xptxas") ||
                                               !strcmp(previous, "--ptxas-options"));
        apply(&effects, *options, found == UNKNOWN && is_value ? PLAIN : found);
    }
    for (const char *rest = getenv("NVRTC_APPEND_FLAGS"); rest && *(rest += strspn(rest, " "));
         rest += strcspn(rest, " "))
        apply(&effects, rest, effect_of(rest));
    return effects;
}
