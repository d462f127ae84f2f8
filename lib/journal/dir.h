/* An open folder, which is also the lock on what it holds: a reader then need not write. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct hw_journal_dir {
    int fd;
    char *path;
} hw_journal_dir;

#define HW_JOURNAL_DIR_INIT ((hw_journal_dir){ .fd = -1 })

int hw_journal_dir_open(hw_journal_dir *folder, const char *path, hw_error *err);
void hw_journal_dir_close(hw_journal_dir *folder);
#define HW_AUTO_JOURNAL_DIR __attribute__((cleanup(hw_journal_dir_close)))

/* Opens a regular file with open()'s `flags`. A new one gets mode 0600. */
int hw_journal_dir_open_file(const hw_journal_dir *folder, const char *name, int flags, int *out_fd,
                             hw_error *err);
int hw_journal_dir_sync(const hw_journal_dir *folder, hw_error *err);

/* Visits each name that does not start with a dot, until a visit fails. */
typedef int hw_journal_dir_visit_fn(void *context, const char *name, hw_error *err);
int hw_journal_dir_each(const hw_journal_dir *folder, hw_journal_dir_visit_fn *visit, void *context,
                        hw_error *err);

/* Start from { 0 }. It excludes other openings of the folder, not other threads with this one. */
typedef struct hw_journal_dir_lock {
    const hw_journal_dir *folder;
} hw_journal_dir_lock;

/* Waiting is cut short, not given up: a run that is cancelled still has its end to record. */
typedef struct hw_journal_dir_wait {
    int cancel_fd;          /* cuts it short; -1 for none */
    bool is_short;          /* from the start */
    pthread_mutex_t *mutex; /* the caller's, released meanwhile; may be NULL */
} hw_journal_dir_wait;

/* `mode` is LOCK_SH or LOCK_EX. -ETIMEDOUT if another process keeps the lock. */
int hw_journal_dir_lock_await(hw_journal_dir_lock *lock, const hw_journal_dir *folder, int mode,
                              hw_journal_dir_wait wait, hw_error *err);
/* The same, with the whole wait. */
int hw_journal_dir_lock_take(hw_journal_dir_lock *lock, const hw_journal_dir *folder, int mode,
                             hw_error *err);
void hw_journal_dir_lock_release(hw_journal_dir_lock *lock);
#define HW_AUTO_JOURNAL_DIR_LOCK __attribute__((cleanup(hw_journal_dir_lock_release)))
