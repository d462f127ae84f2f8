/* Files that outlast their run: the results that a replay needs, and the arguments of a plan. */
#pragma once

#include "store/store.h"

#define HW_KEPT_FOLDER "kept"

typedef struct hw_kept_file {
    const char *name;    /* of the host's choosing */
    const char *lineage; /* with which it expires */
    const char *caller;
    int64_t bytes;
} hw_kept_file;

/*
 * Links `path`, which is in the state folder. Older files go, so that all stay within `limit`.
 * -EFBIG if this one would have to.
 */
int hw_kept_files_add(hw_store *store, const hw_kept_file *file, const char *path, int64_t limit,
                      hw_error *err);
/* To free(); NULL when out of memory. */
char *hw_kept_file_path(const hw_store *store, const char *name);
/* Removes those whose lineages have all gone. */
int hw_kept_files_sweep(hw_store *store, hw_error *err);
