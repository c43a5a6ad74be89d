/* Prints what dlsym, dlvsym, dlerror and errno give, with no compiler library loaded. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

extern int nvrtcCreateProgram(void) __attribute__((weak));
extern int cuInit(void) __attribute__((weak));

static void show(const char *what, void *found) {
    int error = errno;
    const char *message = dlerror();
    printf("%s: %s, errno %d, %s\n", what, found ? "found" : "null", error,
           message ? message : "-");
    errno = 42;
}

int main(void) {
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen("libm.so.6", RTLD_NOW), dlopen(0, RTLD_NOW)};
    const char *names[] = {"absent",          "nvrtcCompileProgram", "nvrtcVersion",
                           "nvJitLinkCreate", "nvvmCreateProgram",   "cuInit",
                           "getpgrp"};
    setbuf(stdout, NULL);
    errno = 42;
    for (size_t h = 0; h < sizeof handles / sizeof *handles; h++)
        for (size_t n = 0; n < sizeof names / sizeof *names; n++)
            show(names[n], dlsym(handles[h], names[n]));
    for (size_t h = 0; h < sizeof handles / sizeof *handles; h++)
        printf("versioned: %d\n",
               dlvsym(handles[h], "nvrtcGetPTX", "libnvrtc.so.13") || !dlerror());
    printf("weak: %d %d\n", nvrtcCreateProgram != NULL, cuInit != NULL);
    return getsid(0) < 0;
}
