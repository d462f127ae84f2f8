/* A file or folder on its way into or out of a sandbox. Contents stream, and are never held. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/os/deadline.h"

#define HW_MAX_ENTRY_PATH 1024
#define HW_MAX_ENTRY_DEPTH 32
#define HW_CHUNK_SIZE ((size_t)64 << 10)

/* Gives some bytes, 0 at the end, or a negative errno. */
typedef ssize_t hw_read_fn(void *source, void *data, size_t size);
/* Takes all the bytes: 0 or a negative errno. */
typedef int hw_write_fn(void *target, const void *data, size_t size);

typedef struct hw_entry {
    const char *path; /* relative */
    mode_t mode;      /* only its type, and whether its owner may execute it, are heeded */
    int64_t size;
    hw_read_fn *read;
    void *source;
} hw_entry;

/* Why `path` is unfit to be created beneath a folder or put in an archive; NULL if it is fit. */
const char *hw_entry_path_fault(const char *path);
/* Why something of this type may not travel; NULL for a regular file or a folder. */
const char *hw_entry_type_fault(mode_t mode);

/* The permissions that it gets wherever it arrives. */
static inline mode_t hw_entry_permissions(const hw_entry *entry)
{
    return S_ISDIR(entry->mode) || (entry->mode & S_IXUSR) ? 0755 : 0644;
}

/* Passes on exactly `size` bytes; -ENODATA if there are fewer. A NULL `write` discards them. */
int hw_entry_copy(const hw_entry *entry, hw_write_fn *write, void *target, hw_error *err);

/* For these, the source or target points to a descriptor. */
hw_read_fn hw_read_descriptor;
hw_write_fn hw_write_descriptor;
/* Its source points to a pointer, which it advances. The entry's size is its only bound. */
hw_read_fn hw_read_memory;

/* Visits a tree that may be hostile and changing: in order of name, and never through a link. */

typedef struct hw_found {
    const char *path; /* from the root, after the walk's prefix */
    struct stat status;
    const char *fault; /* why it may not travel, or NULL */
    int parent_fd;
    const char *name;
} hw_found;

typedef struct hw_walk {
    /* Sees a folder before its contents. A negative errno ends the walk. */
    int (*visit)(void *context, const hw_found *found, hw_error *err);
    void *context;
    const char *prefix;         /* a folder's name to put before each path, or NULL */
    const char *const *ignored; /* names at the root; ends with NULL, or is NULL */
    int64_t names_left;         /* the walk fails with -E2BIG rather than read more */
    hw_deadline deadline;
} hw_walk;

int hw_walk_run(hw_walk *walk, int root_fd, hw_error *err);

/* Opens a regular file, whatever has taken its place since. `entry` then reads from `*fd`. */
int hw_found_open(const hw_found *found, int *fd, hw_entry *entry, hw_error *err);
