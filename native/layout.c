#include "layout.h"

#include "config.h"
#include "hash.h"
#include "sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY)
/* No live writer leaves its file untouched this long; if one does, it only loses that write. */
#define DEBRIS_SECONDS 60

/* What the owner and the group may do carries over. Others never get to write, even under /tmp. */
static void inherit_mode(int fd, int parent, mode_t mask) {
    struct stat status;
    if (!fstat(parent, &status))
        fchmod(fd, (status.st_mode | S_IRWXU) & mask);
}

int gc_layout_folder(int parent, const char *name, bool create) {
    int fd = gc_open(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd >= 0 || errno != ENOENT || !create)
        return fd;
    bool made = !mkdirat(parent, name, 0770);
    if (!made && errno != EEXIST)
        return -1;
    fd = gc_open(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd >= 0 && made)
        inherit_mode(fd, parent, 02775);
    return fd;
}

static int create_file(int folder, const char *name, int flags) {
    int fd = gc_open(folder, name, flags | O_RDWR | O_CREAT | O_EXCL);
    if (fd >= 0)
        inherit_mode(fd, folder, 0664);
    return fd;
}

int gc_layout_file(int folder, const char *name, int flags) {
    /* Another process may make or remove the file between the two calls. */
    for (int attempt = 0; attempt < 4; attempt++) {
        int fd = gc_open(folder, name, flags | O_RDWR | O_NOFOLLOW);
        if (fd < 0 && errno == ENOENT)
            fd = create_file(folder, name, flags);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

static void write_tag(int folder) {
    int fd = create_file(folder, "CACHEDIR.TAG", 0);
    if (fd >= 0)
        gc_write(fd,
                 gc_span_text("Signature: 8a477f597d28d172789f06886806bc55\n"
                              "# This folder is a cache made by gpucache.\n"),
                 0);
    gc_close(fd);
}

static int make_root(const char *root) {
    char path[GC_PATH_SIZE];
    gc_span_copy_text(gc_span_text(root), path, sizeof path);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) && errno != EEXIST ? -1 : gc_open(AT_FDCWD, path, FOLDER_FLAGS);
}

static void note_stranger(void *found, int folder, const char *name) {
    (void)folder;
    if (strcmp(name, GC_STORE_FOLDER))
        *(bool *)found = true;
}

int gc_layout_open(const char *root, bool create) {
    int top = gc_open(AT_FDCWD, root, FOLDER_FLAGS);
    if (top < 0 && errno == ENOENT && create)
        top = make_root(root);
    if (top < 0)
        return -1;
    int store = gc_layout_folder(top, GC_STORE_FOLDER, false);
    if (store < 0 && create && (store = gc_layout_folder(top, GC_STORE_FOLDER, true)) >= 0) {
        bool shared_with_others = false;
        write_tag(store);
        if (gc_list_dir(top, note_stranger, &shared_with_others) && !shared_with_others)
            write_tag(top);
    }
    gc_close(top);
    return store;
}

static void remove_if_debris(void *now, int folder, const char *name) {
    gc_digest digest;
    struct stat status;
    const char *suffix = gc_digest_from_hex(name, &digest);
    if (!suffix || (strcmp(suffix, ".tmp") && strcmp(suffix, ".lock")) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        status.st_mtime > *(time_t *)now - DEBRIS_SECONDS)
        return;
    int fd = gc_open(folder, name, O_RDWR | O_NOFOLLOW);
    bool held = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
    if (!held)
        unlinkat(folder, name, 0);
    gc_close(fd);
}

/* Listing the folder takes a fifth of a small write, and a prefetch makes hundreds. */
static bool is_time_to_sweep(void) {
    static _Atomic uint64_t next;
    uint64_t now = gc_now_ns();
    if (now < next)
        return false;
    next = now + GC_SECOND;
    return true;
}

bool gc_draft_write(gc_draft *draft, int store, gc_span data) {
    snprintf(draft->name, sizeof draft->name, "%016llx%016llx.tmp", (unsigned long long)gc_random(),
             (unsigned long long)gc_random());
    draft->folder = gc_layout_folder(store, "tmp", true);
    if (draft->folder < 0)
        return false;
    struct stat status;
    int fd = create_file(draft->folder, draft->name, 0);
    /* Age is judged by the new file's own time, since a file server's clock may not be ours. */
    if (fd >= 0 && is_time_to_sweep() && !fstat(fd, &status))
        gc_list_dir(draft->folder, remove_if_debris, &status.st_mtime);

    /* No fsync: the checksum turns a file torn by a power cut into a miss. NFS reports a full
     * disk only on close. */
    bool ok = fd >= 0 && gc_write(fd, data, 0);
    if (ok)
        ok = !close(fd);
    else
        gc_close(fd);
    if (!ok)
        gc_draft_finish(draft, -1, NULL);
    return ok;
}

bool gc_draft_finish(gc_draft *draft, int folder, const char *name) {
    bool ok = folder >= 0 && !renameat(draft->folder, draft->name, folder, name);
    int error = errno;
    if (!ok)
        unlinkat(draft->folder, draft->name, 0);
    gc_close(draft->folder);
    errno = error;
    return ok;
}
