/* Preloaded into an app. At its exit this writes to the file AT_EXIT_REPORT the state of the
 * process, and what look-ups give in the loaded library AT_EXIT_LIBRARY. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void show_process(FILE *out) {
    const char *wanted[] = {"Umask", "Threads", "SigBlk", "SigIgn", "SigCgt"};
    char line[4096];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
            if (!strncmp(line, wanted[i], strlen(wanted[i])))
                fputs(line, out);
    fclose(status);
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            fprintf(out, "descriptor %d\n", fd);
    fprintf(out, "directory %s\n", getcwd(line, sizeof line));
}

static void show_look_ups(FILE *out, void *handle) {
    /* Each that gpucache wraps is absent from the other libraries, or from another release. */
    const char *names[] = {"absent",
                           "nvrtcAbsent",
                           "nvrtcCompileProgram",
                           "nvrtcGetNVVM",
                           "nvJitLinkComplete",
                           "__nvJitLinkComplete_12_0",
                           "__nvJitLinkComplete_13_9",
                           "nvvmCompileProgram",
                           "cuInit",
                           "vkCreateComputePipelines"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *found = dlsym(handle, names[i]) ? "found" : "null", *error = dlerror();
        fprintf(out, "%s: %s, %s\n", names[i], found, error ? error : "-");
    }
}

__attribute__((destructor)) static void report(void) {
    FILE *out = fopen(getenv("AT_EXIT_REPORT"), "w");
    show_process(out);
    show_look_ups(out, dlopen(getenv("AT_EXIT_LIBRARY"), RTLD_LAZY | RTLD_NOLOAD));
    fclose(out);
}
