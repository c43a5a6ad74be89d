/* Describes gcc and clang, and picks the compiles that are part of a GPU extension's build. */
#include "nvcc.h"

#include "child/driver.h"
#include "child/option_effects.h"
#include "child/words.h"
#include "native/util/reason.h"
#include "native/util/sys.h"
#include "process/process.h"
#include "programs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const command_syntax host_cc_syntax = {
    .phases = "-c object .o",
    .other_work = "-E -S -M -MM -fsyntax-only -### --version --help -cc1 -cc1as",
    .unsupported = "-v -save-temps --save-temps -time -ftime-report -ftime-trace -fmem-report -Q "
                   "-fplugin -fpass-plugin -fmodules -fmodules-ts -fmodule-mapper",
    .with_depfile = "-MD -MMD",
    .output = "-o",
    .output_folder = "",
    .depfile = "-MF",
    .includes = "-I -isystem -iquote -idirafter -include -imacros",
    .other_values = "-D -U -x -MT -MQ -L -l -B -isysroot -iprefix -iwithprefix -iwithprefixbefore "
                    "-include-pch -Xassembler -Xpreprocessor -Xlinker -Xclang -mllvm --param "
                    "-target --sysroot -dumpbase -dumpbase-ext -dumpdir -wrapper",
    .joins_values = true,
};

/* nvcc's own steps are cached with nvcc or not at all: their sources have random names. */
static bool is_step_of_nvcc(char **argv) {
    while (*++argv)
        if (words_start("-D__NVCC__ -D__CUDA_ARCH__ -D__CUDA_ARCH_LIST__", *argv))
            return true;
    return false;
}

static bool includes_cuda(const command *c) {
    char header[GC_PATH_SIZE];
    const command_path *items = (const command_path *)c->paths.data;
    for (const command_path *item = items; item < items + c->paths.size / sizeof *item; item++) {
        /* Debian has CUDA's headers there, for every program to see. */
        if (!item->is_include || !strcmp(item->path, "/usr/include"))
            continue;
        snprintf(header, sizeof header, "%s/cuda_runtime.h", item->path);
        if (!access(header, F_OK))
            return true;
    }
    return false;
}

/* PyTorch and FlashInfer name nvcc near the top of their ninja files, if the build needs it. */
static bool is_beside_nvcc(void) {
    char start[2048];
    int fd = gc_open(AT_FDCWD, "build.ninja", O_RDONLY);
    ssize_t size = fd < 0 ? 0 : pread(fd, start, sizeof start, 0);
    gc_close(fd);
    return size > 0 && gc_span_find(gc_span_of(start, (size_t)size), "\nnvcc = ") != SIZE_MAX;
}

static bool has_option(char **argv, const char *options) {
    while (*++argv)
        if (words_have(options, *argv))
            return true;
    return false;
}

static void restrict_caching_of_pch(command *c) {
    char program[GC_PATH_SIZE];
    /* Later compiles open the paths in a precompiled header, and to them its stand-ins would mean
     * other folders. */
    c->effects |= EFFECT_REAL_PATHS | EFFECT_DIRECTORY;
    /* clang writes its inputs' mtimes into the file, and refuses to load it once they differ. */
    if (!c->bypass && process_program_path(program) && strstr(gc_base_name(program), "clang") &&
        !has_option(c->argv, "-fno-pch-timestamp")) {
        c->bypass = GC_REASON("unsupported-command");
        c->bypass_detail = "a precompiled header without -Xclang -fno-pch-timestamp";
    }
}

void host_cc_run(command *c) {
    if (has_option(c->argv, "c-header c++-header -xc-header -xc++-header -emit-pch"))
        restrict_caching_of_pch(c);
    const char *suffix = strrchr(c->source, '.');
    if (suffix && words_have(".c .cc .cpp .cxx .c++ .C", suffix) && !is_step_of_nvcc(c->argv) &&
        (includes_cuda(c) || is_beside_nvcc()))
        driver_run(&(driver_api){"host-cc", nvcc_program_role}, c);
}
