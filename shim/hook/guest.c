#include "guest.h"

#include "api.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static gc_config config;
static pthread_once_t config_once = PTHREAD_ONCE_INIT, fork_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void load_config(void) {
    gc_config_fill(&config, (gc_span){0}, environ);
}

/* Another library's constructor can reach a hook before ours has run. */
const gc_config *guest_config(void) {
    pthread_once(&config_once, load_config);
    return &config;
}

__attribute__((constructor)) static void start(void) {
    int error = errno;
    if (!guest_config()->disable)
        hook_on_start();
    errno = error;
}

/* We don't hold the lock across fork: a handler of the app's may then be waiting for a thread that
 * is about to need it. So each change under the lock is published by its last store. */
static void reset_in_child(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void guard_forks(void) {
    pthread_atfork(NULL, NULL, reset_in_child);
}

void guest_lock(void) {
    pthread_once(&fork_once, guard_forks);
    pthread_mutex_lock(&mutex);
}

void guest_unlock(void) {
    pthread_mutex_unlock(&mutex);
}
