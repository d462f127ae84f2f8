#include "sandbox/files/entry.h"

#include <fcntl.h>
#include <string.h>

#include "base/os/file.h"

typedef struct listing {
    char **names;
    size_t count, capacity;
} listing;

static void listing_clear(listing *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free((void *)list->names);
}

static bool listing_add(listing *list, const char *name)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        char **grown = (char **)reallocarray((void *)list->names, capacity, sizeof *grown);
        if (!grown)
            return false;
        list->names = grown;
        list->capacity = capacity;
    }
    list->names[list->count] = strdup(name);
    return list->names[list->count++];
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool is_among(const char *const *names, const char *name)
{
    for (; names && *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

static int descend(hw_walk *walk, DIR *folder, const char *path, const char *const *ignored,
                   hw_error *err);

static int visit(hw_walk *walk, int parent_fd, const char *parent, const char *name, hw_error *err)
{
    HW_AUTO_FREE char *path = parent ? hw_path_join(parent, name) : strdup(name);
    if (!path)
        return hw_fail_memory(err);
    hw_found found = { .path = path, .parent_fd = parent_fd, .name = name };
    if (fstatat(parent_fd, name, &found.status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno == ENOENT)
            return 0;
        found.fault = "it cannot be read";
    }
    if (!found.fault)
        found.fault = hw_entry_type_fault(found.status.st_mode);
    if (!found.fault) /* this bounds the recursion too */
        found.fault = hw_entry_path_fault(path);

    HW_AUTO(DIR) *folder = NULL;
    if (!found.fault && S_ISDIR(found.status.st_mode)) {
        folder = hw_tree_open(parent_fd, name);
        found.fault = folder ? NULL : "it cannot be read";
    }
    int rc = walk->visit(walk->context, &found, err);
    return rc == 0 && folder ? descend(walk, folder, path, NULL, err) : rc;
}

static int descend(hw_walk *walk, DIR *folder, const char *path, const char *const *ignored,
                   hw_error *err)
{
    __attribute__((cleanup(listing_clear))) listing list = { 0 };
    const char *name;
    while ((name = hw_tree_next(folder)) && walk->names_left > 0) {
        if (is_among(ignored, name))
            continue;
        if (!listing_add(&list, name))
            return hw_fail_memory(err);
        walk->names_left--;
    }
    if (list.count > 1)
        qsort((void *)list.names, list.count, sizeof *list.names, by_name);
    for (size_t i = 0; i < list.count; i++) {
        int rc = hw_deadline_check(walk->deadline);
        if (rc < 0)
            return hw_fail(err, rc, "%s", strerrordesc_np(-rc));
        rc = visit(walk, dirfd(folder), path, list.names[i], err);
        if (rc < 0)
            return rc;
    }
    return name ? hw_fail(err, -E2BIG, "there are too many files; raise sandbox.files.max_count")
                : 0;
}

int hw_walk_run(hw_walk *walk, int root_fd, hw_error *err)
{
    HW_AUTO(DIR) *root = hw_tree_open(root_fd, ".");
    if (!root)
        return hw_fail_errno(err, "the folder cannot be read");
    return descend(walk, root, walk->prefix, walk->ignored, err);
}

int hw_found_open(const hw_found *found, int *fd, hw_entry *entry, hw_error *err)
{
    /* The name is one component. O_NONBLOCK: a FIFO or a lease must not make us wait. */
    *fd = openat(found->parent_fd, found->name,
                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return hw_fail_errno(err, "it cannot be read");
    if (!S_ISREG(status.st_mode))
        return hw_fail(err, -EINVAL, "it was replaced while it was read");
    *entry = (hw_entry){ found->path, status.st_mode, status.st_size, hw_read_descriptor, fd };
    return 0;
}
