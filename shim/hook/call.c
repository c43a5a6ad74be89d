#include "call.h"

#include "guest.h"

#include <errno.h>

enum { BUCKETS = 1021 };

static hook_handle *handles[BUCKETS];
/* The call that this thread is handling. */
static GUEST_THREAD_LOCAL const hook_call *current;

const hook_call *hook_current_call(void) {
    return current;
}

static hook_handle **bucket(hook_word value) {
    return &handles[value / 16 % BUCKETS];
}

void hook_handle_add(hook_handle *handle) {
    guest_lock();
    handle->next = *bucket(handle->value);
    __atomic_store_n(bucket(handle->value), handle, __ATOMIC_RELEASE);
    guest_unlock();
}

void hook_handle_remove(hook_handle *handle) {
    guest_lock();
    hook_handle **link = bucket(handle->value);
    while (*link && *link != handle)
        link = &(*link)->next;
    if (*link)
        *link = handle->next;
    guest_unlock();
}

hook_handle *hook_handle_of(const hook_api *api, const hook_function *function, hook_word first) {
    if (!first || function->role == HOOK_CREATES)
        return NULL;
    hook_word value = function->role == HOOK_DESTROYS ? *(const hook_word *)first : first;
    guest_lock();
    hook_handle *handle = *bucket(value);
    while (handle && (handle->value != value || handle->library->api != api))
        handle = handle->next;
    guest_unlock();
    return handle;
}

hook_real hook_resolve(const hook_handle *handle, const char *name) {
    /* If an interposer made the handle, it may be one that only the interposer understands. */
    const elf_object *library = &handle->library->object;
    elf_object maker;
    void *found = NULL;
    if (!elf_contains(library, (void *)handle->creator) &&
        elf_object_at((void *)handle->creator, &maker))
        found = elf_symbol(&maker, name, NULL);
    return (hook_real)(found ? found : elf_symbol(library, name, NULL));
}

int hook_forward(hook_call *call) {
    const hook_word *a = call->args;
    errno = call->error;
    int code = call->real(a[0], a[1], a[2], a[3], a[4], a[5]);
    call->error = errno;
    return code;
}

int hook_dispatch(hook_call *call) {
    const hook_call *outer = current;
    bool ours = call->library && !guest_config()->disable;
    call->handle = ours ? hook_handle_of(call->library->api, call->function, call->args[0]) : NULL;
    /* An interposer under us may come back through a wrapper with the call that we gave it. */
    if (call->function->role == HOOK_CREATES)
        ours = ours && !outer;
    else
        ours = call->handle && !(outer && outer->handle == call->handle);
    if (!ours)
        return hook_forward(call);

    current = call;
    int code = call->function->handler(call);
    current = outer;
    errno = call->error;
    return code;
}
