#include "registry.h"

#include <pthread.h>

static registered *all;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static registered **slot_of(const void *handle) {
    registered **slot = &all;
    while (*slot && (*slot)->key != *(const void *const *)handle)
        slot = &(*slot)->next;
    return slot;
}

void registry_add(registered *state, const void *handle) {
    pthread_mutex_lock(&mutex);
    *state = (registered){all, *(const void *const *)handle};
    all = state;
    pthread_mutex_unlock(&mutex);
}

void *registry_find(const void *handle) {
    pthread_mutex_lock(&mutex);
    registered *state = *slot_of(handle);
    pthread_mutex_unlock(&mutex);
    return state;
}

void *registry_remove(const void *handle) {
    pthread_mutex_lock(&mutex);
    registered **slot = slot_of(handle), *state = *slot;
    if (state)
        *slot = state->next;
    pthread_mutex_unlock(&mutex);
    return state;
}
