/* Visits a tree that may be hostile and changing: in order of name, and never through a link. */
#pragma once

#include "sandbox/files/entry.h"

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
