/* A program, or a plug-in, that links the driver or its double, and loads one module. With -DEARLY
 * it does so in a constructor, before the preload library's has run. */
#include <stdio.h>

int cuInit(unsigned flags);
int cuModuleLoadData(void **module, const void *image);
int cuDevicePrimaryCtxRetain(void **context, int device) __attribute__((weak));
int cuCtxSetCurrent(void *context) __attribute__((weak));

#ifdef EARLY
__attribute__((constructor))
#endif
int load_module(void) {
    void *context, *module;
    int code = cuInit(0);
    if (!code && cuCtxSetCurrent)
        code = cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
    if (!code)
        code = cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                                         ".visible .entry k() { ret; }\n");
    printf("loaded: %d\n", code);
    fflush(stdout);
    return code;
}

int main(void) {
    return load_module();
}
