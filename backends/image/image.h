/* The default sandbox image: the host's own Python as a root filesystem. Knows no engine. */
#pragma once

#include "base/os/deadline.h"
#include "base/os/events.h"

/* Where the image has `python3` and `sh`. */
#define HW_IMAGE_PATH "/usr/local/bin:/usr/bin:/bin"

/* For building, pulling or unpacking one. */
#define HW_IMAGE_TIMEOUT_MS (INT64_C(30) * 60 * 1000)

/* This machine's, as images name it: "amd64" or "arm64". */
const char *hw_image_architecture(void);

/* "hatchway-python:" and a digest of the contents. */
typedef struct hw_image_name {
    char text[96];
} hw_image_name;

/*
 * The name that the last survey found, if the host's Python still looks the same. This is on the
 * path of every run, so it starts no process and reads only a small cache file. `packages` may be
 * NULL.
 */
bool hw_image_recall(const char *const *packages, hw_image_name *out);

/* Takes the lock by which builds take turns. `awaited` is for messages. */
int hw_folder_lock(int fd, hw_events *events, const char *awaited, hw_deadline deadline,
                   hw_error *err);

/* Where pip packages lie between their installation and the end of an image's build. */
typedef struct hw_stage hw_stage;

/*
 * Takes the folder for these requirements, in the user's cache, and waits while another build has
 * it. `packages` ends with NULL, is vetted by the configuration, and must outlive the stage.
 */
int hw_stage_new(const char *const *packages, hw_events *events, hw_deadline deadline,
                 hw_stage **out, hw_error *err);
/* Empties the folder, and lets the next build have it. */
void hw_stage_free(hw_stage *stage);
HW_DEFINE_CLEANUP(hw_stage, hw_stage_free)

typedef struct hw_image hw_image;

/*
 * Asks the `python3` on PATH what the image needs, names it, and remembers that for next time.
 * With a `stage`, which must outlive the image, it first installs the packages there.
 */
int hw_image_survey(const hw_stage *stage, hw_deadline deadline, hw_image **out, hw_error *err);
void hw_image_free(hw_image *image);
HW_DEFINE_CLEANUP(hw_image, hw_image_free)

hw_image_name hw_image_get_name(const hw_image *image);
/* For people: "Python 3.11.2 (/usr/bin/python3)". */
const char *hw_image_describe(const hw_image *image);

/*
 * Writes the root filesystem as an uncompressed tar. `fd` is a regular file. -ESTALE if the host's
 * files no longer match the name.
 */
int hw_image_write(const hw_image *image, int fd, hw_deadline deadline, hw_error *err);

/* ---- Building it for whoever lacks it ---- */

/* Where a backend keeps images. */
typedef struct hw_image_store {
    /* -ENXIO if it has none of this name. */
    int (*find)(void *context, const char *name, hw_error *err);
    /* The same, just before a build: it may wait for another's, and make others wait for ours. */
    int (*find_or_claim)(void *context, const char *name, hw_error *err);
    /* `tar_fd` is a regular file that holds the root filesystem. */
    int (*add)(void *context, const char *name, int tar_fd, hw_deadline deadline, hw_error *err);
    void *context;
} hw_image_store;

/* On success, the last call to `find` has found it. `packages` may be NULL. */
int hw_image_ensure(const hw_image_store *store, const char *const *packages, hw_events *events,
                    int cancel_fd, hw_error *err);

/* ---- The default image as a file, for a registry ---- */

/*
 * Writes a new file that is both an OCI archive and what `docker save` writes, and puts "image"
 * and "id" into `report`. `packages` may be NULL. A failure leaves no file.
 */
int hw_image_export(const char *const *packages, const char *path, hw_events *events, int cancel_fd,
                    hw_json *report, hw_error *err);
