/* A library that chains through RTLD_NEXT, and says so. -DNAME names it; -DWRAP_DLSYM,
 * -DWRAP_NVRTC and -DWRAP=FUNCTION, for one of at most three arguments, make it interpose more. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef WRAP_DLSYM
void *dlsym(void *handle, const char *name) {
    static void *(*next)(void *, const char *);
    if (!next && !(next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5")))
        next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    if (!strcmp(name, "getpgrp"))
        dprintf(1, NAME " saw dlsym\n");
    return next(handle, name);
}
#else
pid_t getsid(pid_t pid) {
    dprintf(1, NAME " getsid\n");
    return ((pid_t (*)(pid_t))dlsym(RTLD_NEXT, "getsid"))(pid);
}
#endif

#ifdef WRAP_NVRTC
int nvrtcCompileProgram(void *program, int count, const char *const *options) {
    dprintf(1, NAME " compile\n");
    int (*next)(void *, int, const char *const *) = dlsym(RTLD_NEXT, "nvrtcCompileProgram");
    return next(program, count, options);
}

int nvrtcGetCUBIN(void *program, char *out) {
    return ((int (*)(void *, char *))dlsym(RTLD_NEXT, "nvrtcGetCUBIN"))(program, out);
}
#endif

#ifdef WRAP
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
int WRAP(void *a, void *b, void *c) {
    dprintf(1, NAME " compile\n");
    return ((int (*)(void *, void *, void *))dlsym(RTLD_NEXT, TEXT(WRAP)))(a, b, c);
}
#endif
