/* forks none|own: forks, and loads a library in each child, while a thread is busy in NVRTC. With
 * "own", the app guards NVRTC with a mutex and fork handlers of its own. A hang is an alarm. */
#include <dlfcn.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int rounds, own_handlers;

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

static void *stay_busy(void *unused) {
    for (;; rounds++) {
        nvrtcProgram program;
        lock();
        if (own_handlers)
            usleep(500);
        nvrtcCreateProgram(&program, "", "k.cu", 0, NULL, NULL);
        nvrtcDestroyProgram(&program);
        unlock();
        if (own_handlers)
            usleep(200);
    }
    return unused;
}

int main(int count, char **words) {
    pthread_t thread;
    if ((own_handlers = count > 1 && !strcmp(words[1], "own")))
        pthread_atfork(lock, unlock, unlock);
    alarm(120);
    pthread_create(&thread, NULL, stay_busy, NULL);
    for (int i = 0; i < (own_handlers ? 10 : 100); i++) {
        int status;
        for (int seen = rounds; rounds < seen + 2;)
            usleep(300);
        if (!fork()) {
            alarm(30);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        if (wait(&status) < 0 || status)
            _exit(1);
    }
    puts("done");
    fflush(stdout);
    _exit(0);
}
