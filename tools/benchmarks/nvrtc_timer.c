/* nvrtc_timer LIBRARY SOURCE OUTPUT OPTION...: prints the seconds from create to the last getter,
 * and writes the cubin. With "-" for LIBRARY, the seconds to read OUTPUT instead. With
 * TIMER_CLOCK=cpu, they are CPU seconds. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(getenv("TIMER_CLOCK") ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END))
        exit(2);
    size_t size = ftell(file);
    char *data = malloc(size + 1);
    rewind(file);
    data[fread(data, 1, size, file)] = 0;
    fclose(file);
    return data;
}

int main(int count, char **words) {
    if (!strcmp(words[1], "-")) {
        double start = now();
        char *volatile data = read_file(words[3]);
        return printf("%.9f\n", now() - start) < 0 || !data;
    }
    void *library = dlopen(words[1], RTLD_NOW), *program;
    int (*create)(void **, char *, char *, int, void *, void *) =
        dlsym(library, "nvrtcCreateProgram");
    int (*compile)(void *, int, char **) = dlsym(library, "nvrtcCompileProgram");
    int (*log_size)(void *, size_t *) = dlsym(library, "nvrtcGetProgramLogSize");
    int (*log)(void *, char *) = dlsym(library, "nvrtcGetProgramLog");
    int (*cubin_size)(void *, size_t *) = dlsym(library, "nvrtcGetCUBINSize");
    int (*cubin)(void *, char *) = dlsym(library, "nvrtcGetCUBIN");
    char *source = read_file(words[2]), *data;
    size_t size;

    double start = now();
    if (create(&program, source, "kernel.cu", 0, NULL, NULL) ||
        compile(program, count - 4, words + 4) || log_size(program, &size) ||
        log(program, malloc(size)) || cubin_size(program, &size) ||
        cubin(program, data = malloc(size)))
        return 1;
    printf("%.9f\n", now() - start);
    FILE *output = fopen(words[3], "wb");
    return !output || fwrite(data, 1, size, output) != size || fclose(output);
}
