/* The `files` transport: requests and responses in a folder that the host shares. */
#pragma once

#include <sys/queue.h>

#include "backends/common/live_folder.h"
#include "base/buf.h"
#include "config/config.h"
#include "sandbox/transport/transport.h"

/*
 * Tells of files renamed into folders. A runtime has one for all its sandboxes, because a user
 * commonly gets only 128 inotify instances. Thread-safe.
 */

typedef struct hw_watcher hw_watcher;

typedef struct hw_folder_watch {
    /* Runs on the watcher's thread and must not wait. `name` is NULL if events were lost. */
    void (*on_arrival)(void *context, const char *name);
    void *context;
    int descriptor;
    LIST_ENTRY(hw_folder_watch) link;
} hw_folder_watch;

/* Takes no inotify instance until the first watch. */
int hw_watcher_new(hw_watcher **out, hw_error *err);
void hw_watcher_free(hw_watcher *watcher);

int hw_watcher_add(hw_watcher *watcher, const char *folder, hw_folder_watch *watch, hw_error *err);
/* No callback runs after this returns. */
void hw_watcher_remove(hw_watcher *watcher, hw_folder_watch *watch);

/* `watcher` and `config` must outlive it. */
int hw_files_new(const char *sandbox_name, const hw_sandbox_config *config, hw_watcher *watcher,
                 hw_transport **out, hw_error *err);

/* ---- A sandbox's folder on the host ---- */

typedef enum hw_folder_part {
    HW_FOLDER_WORKSPACE,
    HW_FOLDER_HATCH, /* holds `responses`, and the mount point for the requests */
    HW_FOLDER_REQUESTS,
    HW_FOLDER_HOSTS,
    HW_FOLDER_INPUT,
    HW_FOLDER_PART_COUNT,
} hw_folder_part;

typedef struct hw_folder {
    hw_live_folder live;
    char *parts[HW_FOLDER_PART_COUNT];
    uid_t uid; /* for the guest */
    gid_t gid;
    bool has_own_size; /* false for an operator who may not mount */
} hw_folder;

/* `folder` needs hw_folder_remove() in every case. */
int hw_folder_create(hw_folder *folder, const char *name, const hw_sandbox_config *config,
                     hw_error *err);
int hw_folder_remove(hw_folder *folder, hw_error *err);

/* Removes this user's folders whose owners are dead, and counts them. */
int hw_folder_sweep(int64_t *removed, hw_error *err);

/* The name of a sandbox's folder and container: this, then an hw_id. */
#define HW_SANDBOX_PREFIX "hatchway-"

/* Gives -ENOSPC, and names the cure, if the parent has no room left. */
int hw_folder_check_room(const hw_folder *folder, hw_error *err);
