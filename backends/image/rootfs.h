/* Root filesystems as folders, for a runtime that has no store of images. */
#pragma once

#include "base/digest.h"
#include "base/os/deadline.h"
#include "base/os/events.h"

/* Start from { 0 }. */
typedef struct hw_rootfs {
    char *path;
    hw_json *image; /* {"name", "id", "env"}; a plain folder's id is its path */
} hw_rootfs;

void hw_rootfs_clear(hw_rootfs *rootfs);
#define HW_AUTO_ROOTFS __attribute__((cleanup(hw_rootfs_clear)))

/*
 * `source` is the absolute path of a root filesystem, an OCI layout or an archive of an image; or
 * NULL for the default image with `packages`. All but the first are unpacked into the user's cache,
 * once, however many threads and processes ask. `out` is the caller's to clear in every case.
 */
int hw_rootfs_ensure(const char *source, const char *const *packages, hw_events *events,
                     int cancel_fd, hw_rootfs *out, hw_error *err);

/* ---- A folder that holds an image: an OCI layout, or what `docker save` writes ---- */

/* Start from { 0 }. */
typedef struct hw_layout {
    hw_digest id; /* of its configuration, which has the digest of each layer */
    hw_json *config;
    hw_json *layers; /* paths in the folder, lowest first */
} hw_layout;

void hw_layout_clear(hw_layout *layout);
#define HW_AUTO_LAYOUT __attribute__((cleanup(hw_layout_clear)))

/* -ENOENT if the folder is neither. `out` is the caller's to clear in every case. */
int hw_layout_read(int folder_fd, hw_layout *out, hw_error *err);
/* Fails unless each layer has its digest. */
int hw_layout_unpack(int folder_fd, const hw_layout *layout, int root_fd, hw_deadline deadline,
                     hw_error *err);

/* ---- One tar archive ---- */

/*
 * Applies a layer, compressed or not, from the current offset, and gives the digest of its tar.
 * Nothing outside `root_fd` is touched, whatever its names and links say. It makes no device, and
 * no setuid file.
 */
int hw_layer_apply(int fd, int root_fd, hw_deadline deadline, hw_digest *out, hw_error *err);

/* Opens `path` as if `root_fd` were the root. -1, with errno, on failure. */
int hw_open_in_root(int root_fd, const char *path, int flags);
