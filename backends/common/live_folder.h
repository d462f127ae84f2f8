/*
 * A private folder on a tmpfs, for the life of one sandbox. Its owner keeps it locked, so a dead
 * owner's is known.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Where these folders are kept. */
const char *hw_live_folder_parent(void);
/* Gives -ENOSPC, and names the cure. */
int hw_live_folder_fail_full(hw_error *err);

/* Start from { .fd = -1 }. */
typedef struct hw_live_folder {
    char *path;
    int fd;
} hw_live_folder;

/* Undoes what the contents stand for, before they go. */
typedef int hw_live_folder_undo_fn(const hw_live_folder *folder, hw_error *err);

/* `folder` needs hw_live_folder_remove() in every case. */
int hw_live_folder_create(hw_live_folder *folder, const char *name, hw_error *err);
/* `undo` may be NULL. After a failure the folder is left to a sweep. It can be called again. */
int hw_live_folder_remove(hw_live_folder *folder, hw_live_folder_undo_fn *undo, hw_error *err);

/* Removes and counts this user's folders of dead owners, named `prefix` and an hw_id. */
int hw_live_folder_sweep(const char *prefix, hw_live_folder_undo_fn *undo, int64_t *removed,
                         hw_error *err);
