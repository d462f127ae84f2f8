/* An open folder, which is also the lock on what it holds: a reader then needs no right to write.
 */
#pragma once

#include <stdbool.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct hw_folder {
    int fd;
    char *path;
} hw_folder;

#define HW_FOLDER_INIT ((hw_folder){ .fd = -1 })

int hw_folder_open(hw_folder *folder, const char *path, hw_error *err);
void hw_folder_close(hw_folder *folder);
#define HW_AUTO_FOLDER __attribute__((cleanup(hw_folder_close)))

/* Opens a regular file with open()'s `flags`. A new one gets mode 0600. */
int hw_folder_open_file(const hw_folder *folder, const char *name, int flags, int *out_fd,
                        hw_error *err);
int hw_folder_sync(const hw_folder *folder, hw_error *err);

/* Visits each name that does not start with a dot, until a visit fails. */
typedef int hw_folder_visit_fn(void *context, const char *name, hw_error *err);
int hw_folder_each(const hw_folder *folder, hw_folder_visit_fn *visit, void *context,
                   hw_error *err);

/* Start from { 0 }. It excludes other openings of the folder, not other threads with this one. */
typedef struct hw_folder_lock {
    const hw_folder *folder;
} hw_folder_lock;

/* `mode` is LOCK_SH or LOCK_EX. */
int hw_folder_lock_take(hw_folder_lock *lock, const hw_folder *folder, int mode, hw_error *err);
void hw_folder_lock_release(hw_folder_lock *lock);
#define HW_AUTO_FOLDER_LOCK __attribute__((cleanup(hw_folder_lock_release)))
