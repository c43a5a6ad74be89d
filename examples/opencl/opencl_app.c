/* opencl_app [OPTIONS]: builds and runs several OpenCL programs, and prints a checksum of their
 * results. The time that the builds took goes to stderr. Build: cc opencl_app.c -lOpenCL */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cl_int code = (call);                                                                      \
        if (code) {                                                                                \
            printf("FAIL %s = %d\n", #call, code);                                                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

enum { PROGRAMS = 4, ITEMS = 256 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void write_source(char *out, int id) {
    out += sprintf(out, "#ifdef WITH_HEADER\n#include \"scale.h\"\n#else\n#define SCALE 1\n#endif\n"
                        "float noise(float3 q) { float whole; return fract(sin(dot(q, "
                        "(float3)(12.9898f, 78.233f, 37.719f))) * 43758.5453f, &whole); }\n"
                        "__kernel void octaves(__global float *out) {\n"
                        "  int g = get_global_id(0); float v = 0;\n"
                        "  float3 q = (float3)(g, g + 1, g + 2) * .01f;\n");
    for (int i = 0; i < 8 + 2 * id; i++)
        out += sprintf(out, "  v += %ff * noise(q) + exp(-v * v); q = q.yzx * %ff + v;\n",
                       1. / (id + i + 2), 1 + i * .01);
    sprintf(out, "  out[g] = v * SCALE;\n}\n");
}

int main(int count, char **words) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    CHECK(error);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * ITEMS, NULL, NULL);
    unsigned sum = 0, results[ITEMS];
    double seconds = 0;
    for (int id = 0; id < PROGRAMS; id++) {
        char source[4096];
        write_source(source, id);
        double start = now();
        cl_program program =
            clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL);
        CHECK(clBuildProgram(program, 1, &device, count > 1 ? words[1] : "", NULL, NULL));
        cl_kernel kernel = clCreateKernel(program, "octaves", &error);
        CHECK(error);
        seconds += now() - start;
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, 0, 0));
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof results, results, 0, 0, 0));
        for (int i = 0; i < ITEMS; i++)
            sum = sum * 31 + results[i];
    }
    fprintf(stderr, "%.9f\n", seconds);
    printf("OK %08x\n", sum);
}
