/* simulator UNITS: compiles each .cu file in the folder with NVRTC, links them all with LTO, and
 * runs a hundred time steps. Build: nvcc simulator.c -o simulator -lcuda -lnvrtc -lnvJitLink */
#include <cuda.h>
#include <glob.h>
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int code = (call);                                                                         \
        if (code) {                                                                                \
            printf("FAIL %s = %d\n", #call, code);                                                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

enum { CELLS = 1024, VALUES = 8 * CELLS, STEPS = 100 };

static void add_unit(nvJitLinkHandle link, const char *path, const char *arch) {
    char *source = NULL;
    size_t size = 0;
    nvrtcProgram program;
    FILE *file = fopen(path, "r");
    CHECK(!file || getdelim(&source, &size, 0, file) < 0 || fclose(file));
    CHECK(nvrtcCreateProgram(&program, source, path, 0, NULL, NULL));
    CHECK(nvrtcCompileProgram(program, 2, (const char *[]){arch, "-dlto"}));
    CHECK(nvrtcGetLTOIRSize(program, &size));
    char *ir = malloc(size);
    CHECK(nvrtcGetLTOIR(program, ir));
    CHECK(nvJitLinkAddData(link, NVJITLINK_INPUT_LTOIR, ir, size, path));
    CHECK(nvrtcDestroyProgram(&program));
    free(ir);
    free(source);
}

static CUfunction build(const char *folder, const char *arch) {
    char pattern[4096];
    glob_t units;
    nvJitLinkHandle link;
    size_t size;
    CUmodule module;
    CUfunction step;
    snprintf(pattern, sizeof pattern, "%s/*.cu", folder);
    CHECK(glob(pattern, 0, NULL, &units));
    CHECK(nvJitLinkCreate(&link, 2, (const char *[]){arch, "-lto"}));
    for (size_t i = 0; i < units.gl_pathc; i++)
        add_unit(link, units.gl_pathv[i], arch);
    CHECK(nvJitLinkComplete(link));
    CHECK(nvJitLinkGetLinkedCubinSize(link, &size));
    void *cubin = malloc(size);
    CHECK(nvJitLinkGetLinkedCubin(link, cubin));
    CHECK(cuModuleLoadData(&module, cubin));
    CHECK(cuModuleGetFunction(&step, module, "step"));
    return step;
}

int main(int count, char **words) {
    static float values[VALUES];
    char arch[32];
    int major, minor;
    CUcontext context;
    CUdeviceptr cells;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    snprintf(arch, sizeof arch, "-arch=sm_%d%d", major, minor);
    CUfunction step = build(count > 1 ? words[1] : "units", arch);

    for (int i = 0; i < VALUES; i++)
        values[i] = i % 97 * 0.01f;
    CHECK(cuMemAlloc(&cells, sizeof values));
    CHECK(cuMemcpyHtoD(cells, values, sizeof values));
    for (int i = 0; i < STEPS; i++)
        CHECK(cuLaunchKernel(step, CELLS / 128, 1, 1, 128, 1, 1, 0, 0, (void *[]){&cells}, NULL));
    CHECK(cuMemcpyDtoH(values, cells, sizeof values));
    double sum = 0;
    for (int i = 0; i < VALUES; i++)
        sum += values[i];
    printf("OK %.4f\n", sum);
}
