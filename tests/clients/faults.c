/* Injects a fault into the libc calls that a process makes.
 *
 *   FAULT_CALLS   the calls to count, between commas, such as ",write,renameat,"
 *   FAULT_PATH    only those whose path, or descriptor's path, holds this text
 *   FAULT_NTH     only the nth of them; by default all
 *   FAULT_ACTION  "kill"; "errno=N"; "ignore", to report success and do nothing; "delay=MS"; or
 *                 "gate=PATH", to make PATH.reached and wait until PATH exists */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GO_ON = 1, IGNORE = 0, FAIL = -1 };

static int selected(const char *call, int fd, const char *name) {
    static _Atomic long count;
    const char *calls = getenv("FAULT_CALLS"), *wanted = getenv("FAULT_PATH");
    const char *nth = getenv("FAULT_NTH");
    char word[32], link[32], path[8192] = "";
    snprintf(word, sizeof word, ",%s,", call);
    if (!calls || !strstr(calls, word))
        return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = fd < 0 ? 0 : readlink(link, path, 4096);
    snprintf(path + (size > 0 ? size : 0), 4096, "/%s", name ? name : "");
    return (!wanted || strstr(path, wanted)) && (!nth || ++count == atol(nth));
}

static int fault(const char *call, int fd, const char *name) {
    int error = errno, hit = selected(call, fd, name);
    errno = error;
    if (!hit)
        return GO_ON;
    const char *action = getenv("FAULT_ACTION");
    if (!strcmp(action, "kill"))
        raise(SIGKILL);
    if (!strcmp(action, "ignore"))
        return IGNORE;
    if (!strncmp(action, "errno=", 6)) {
        errno = atoi(action + 6);
        return FAIL;
    }
    if (!strncmp(action, "delay=", 6)) {
        usleep(1000u * (unsigned)atoi(action + 6));
        return GO_ON;
    }
    char reached[4096];
    snprintf(reached, sizeof reached, "%s.reached", action + 5);
    mknod(reached, S_IFREG | 0666, 0);
    while (access(action + 5, F_OK))
        usleep(2000);
    return GO_ON;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define WRAP(type, name, parameters, arguments, fd, path)                                          \
    type name parameters {                                                                         \
        int verdict = fault(#name, fd, path);                                                      \
        return verdict == GO_ON ? REAL(name) arguments : verdict;                                  \
    }

WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), fd, NULL)
WRAP(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at), fd,
     NULL)
WRAP(ssize_t, pread, (int fd, void *data, size_t size, off_t at), (fd, data, size, at), fd, NULL)
WRAP(int, renameat, (int a, const char *from, int b, const char *to), (a, from, b, to), b, to)
WRAP(int, unlinkat, (int fd, const char *path, int flags), (fd, path, flags), fd, path)
WRAP(int, mkdirat, (int fd, const char *path, mode_t mode), (fd, path, mode), fd, path)
WRAP(int, flock, (int fd, int operation), (fd, operation), fd, NULL)
WRAP(int, close, (int fd), (fd), fd, NULL)

static long last_argument(va_list list) {
    return va_arg(list, long);
}

int openat(int fd, const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    long mode = last_argument(list);
    va_end(list);
    return fault("openat", fd, path) == GO_ON ? REAL(openat)(fd, path, flags, mode) : -1;
}

/* Only locks are counted. */
int fcntl(int fd, int command, ...) {
    va_list list;
    va_start(list, command);
    long argument = last_argument(list);
    va_end(list);
    int verdict = command == F_OFD_SETLK ? fault("fcntl", fd, NULL) : GO_ON;
    return verdict == GO_ON ? REAL(fcntl)(fd, command, argument) : verdict;
}

FILE *fopen(const char *path, const char *mode) {
    return fault("fopen", -1, path) == GO_ON ? REAL(fopen)(path, mode) : NULL;
}
