/* A sandbox's private folder on the host. Its owner keeps it locked, so a dead owner's is known. */
#pragma once

#include "config/config.h"

typedef enum hw_folder_part {
    HW_FOLDER_WORKSPACE,
    HW_FOLDER_HATCH, /* holds `responses`, and the mount point for the requests */
    HW_FOLDER_REQUESTS,
    HW_FOLDER_HOSTS,
    HW_FOLDER_INPUT,
    HW_FOLDER_PART_COUNT,
} hw_folder_part;

typedef struct hw_folder {
    char *path;
    char *parts[HW_FOLDER_PART_COUNT];
    int fd;
    uid_t uid; /* for the guest */
    gid_t gid;
    bool has_own_size; /* false for an operator who may not mount */
} hw_folder;

/* Where these folders are kept. */
const char *hw_folder_parent(void);

/* `folder` needs hw_folder_remove() in every case. */
int hw_folder_create(hw_folder *folder, const char *name, const hw_sandbox_config *config,
                     hw_error *err);
int hw_folder_remove(hw_folder *folder, hw_error *err);

/* Removes this user's folders whose owners are dead, and counts them. */
int hw_folder_sweep(int64_t *removed, hw_error *err);

/* The name of a sandbox's folder and container: this, then an hw_id. */
#define HW_SANDBOX_PREFIX "hatchway-"
