/* nvrtc_linked [MODE]: a program, or a plug-in, that links NVRTC. It prints a digest of each cubin.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned compile(const char *prefix, int value) {
    char source[256];
    const char *options[] = {"-arch=sm_80"};
    nvrtcProgram program;
    size_t size;
    unsigned digest = 0;
    snprintf(source, sizeof source, "%s__global__ void k(int *y) { *y = %d; }", prefix, value);
    if (nvrtcCreateProgram(&program, source, "k.cu", 0, NULL, NULL) ||
        nvrtcCompileProgram(program, 1, options) || nvrtcGetCUBINSize(program, &size) || !size)
        exit(3);
    char *cubin = malloc(size);
    if (nvrtcGetCUBIN(program, cubin) || nvrtcDestroyProgram(&program))
        exit(4);
    while (size--)
        digest = digest * 31 + (unsigned char)cubin[size];
    free(cubin);
    return digest;
}

static int is_builtins(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size, (void)data;
    return strstr(info->dlpi_name, "libnvrtc-builtins") != NULL;
}

unsigned plugin_compile(void) {
    return compile("", 1);
}

void *plugin_look_up(const char *name) {
    void *volatile found = dlsym(RTLD_DEFAULT, name); /* not a tail call */
    return found;
}

static void *compile_thread(void *value) {
    return (void *)(size_t)compile("", (int)(size_t)value);
}

static void *slow_thread(void *unused) {
    (void)unused;
    return (void *)(size_t)compile("#include \"slow.h\"\n", 1);
}

static void threads(void) {
    pthread_t ids[16];
    for (size_t i = 0; i < 16; i++)
        pthread_create(&ids[i], NULL, compile_thread, (void *)(i % 4));
    for (size_t i = 0; i < 16; i++) {
        void *digest;
        pthread_join(ids[i], &digest);
        printf("%p\n", digest);
    }
}

/* Does `mode` when told to on stdin, while another thread compiles. */
static void meanwhile(const char *mode) {
    pthread_t id;
    void *digest;
    pthread_create(&id, NULL, slow_thread, NULL);
    getchar();
    if (!strcmp(mode, "fork") && !fork()) {
        nvrtcProgram program;
        printf("child %d\n", nvrtcCreateProgram(&program, "", "c.cu", 0, NULL, NULL));
        fflush(stdout);
        getchar();
        _exit(0);
    }
    if (!strcmp(mode, "reopen")) {
        for (int fd = 3; fd < 64; fd++)
            close(fd);
        for (int fd = 3; fd < 64; fd++)
            open("victim", O_WRONLY | O_CREAT, 0600);
        puts("reopened");
        fflush(stdout);
    }
    pthread_join(id, &digest);
    for (int fd = 3; !strcmp(mode, "reopen") && fd < 64; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            exit(5);
    printf("%p\n", digest);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "hostile")) {
        int out = dup(1);
        for (int fd = 0; fd < 1024; fd++)
            if (fd != out)
                close(fd);
        if (clearenv() || chdir("/"))
            return 2;
        unsigned digest = compile("", 1);
        dprintf(out, "%x next=%d\n", digest, open("/dev/null", O_RDONLY));
        _exit(0);
    }
    if (!strcmp(mode, "threads"))
        threads();
    else if (!strcmp(mode, "slow"))
        printf("%p\n", slow_thread(NULL));
    else if (*mode)
        meanwhile(mode);
    else
        printf("%x\n", compile("", 1));
    printf("compiled=%d\n", dl_iterate_phdr(is_builtins, NULL));
}
