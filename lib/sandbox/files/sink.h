/* Where entries arrive: beneath a folder, or in an archive. */
#pragma once

#include "base/cleanup.h"
#include "base/os/events.h"
#include "config/config.h"
#include "sandbox/files/entry.h"

typedef struct hw_sink hw_sink;

/* First member of each sink's private struct. */
struct hw_sink {
    /* The path and type must be fit. -EEXIST: something is in this one's way alone. */
    int (*add)(hw_sink *self, const hw_entry *entry, hw_error *err);
    /* Optional. Without it, what was written is incomplete. */
    int (*finish)(hw_sink *self, hw_error *err);
    void (*destroy)(hw_sink *self);
};

static inline void hw_sink_free(hw_sink *sink)
{
    if (sink)
        sink->destroy(sink);
}
HW_DEFINE_CLEANUP(hw_sink, hw_sink_free)

/* Folders that nothing may be written into, known by identity so that no other name helps. */
typedef struct hw_keep_out {
    struct {
        const char *name; /* for messages; NULL in an unused slot */
        dev_t device;
        ino_t inode;
    } folders[3];
} hw_keep_out;

/* The name of the one that `fd` is, or NULL. */
const char *hw_keep_out_find(const hw_keep_out *keep_out, int fd);

typedef struct hw_folder_policy {
    bool overwrite;
    bool mirror; /* for inputs: heeds no umask, and an entry replaces all that has its name */
    hw_keep_out keep_out;
} hw_folder_policy;

/* Follows no link beneath `fd`, which it borrows. A file appears whole, or not at all. */
int hw_sink_new_folder(int fd, const hw_folder_policy *policy, hw_sink **out, hw_error *err);

/* A file under a temporary name, which goes unless it is published. Start from { .fd = -1 }. */
typedef struct hw_draft {
    int folder_fd; /* borrowed */
    int fd;
    char name[32];
} hw_draft;

int hw_draft_open(hw_draft *draft, int folder_fd, mode_t mode, hw_error *err);
/* -EEXIST if something has that name, and is not to be replaced. */
int hw_draft_publish(hw_draft *draft, const char *name, bool overwrite, hw_error *err);
void hw_draft_clear(hw_draft *draft);

typedef struct hw_archive_format hw_archive_format;

/* By the ending of a file's name, such as ".tar.gz"; NULL if it is no archive's. */
const hw_archive_format *hw_archive_format_of(const char *name);
int hw_sink_new_archive(const hw_archive_format *format, hw_write_fn *write, void *target,
                        hw_sink **out, hw_error *err);

/* ---- The folder or archive that the user named for a run's files ---- */

typedef struct hw_destination_options {
    const char *path;
    bool overwrite;
    const char *config_folder; /* these two, and the working folder, are never written into */
    const char *state_folder;
} hw_destination_options;

/*
 * Fails with -EINVAL now, before the program has had its effects, if files could not go there. A
 * folder is created at once. An archive appears when the sink is finished.
 */
int hw_destination_open(const hw_destination_options *options, hw_sink **out, hw_error *err);

/* ---- What a run is given: a JSON list of paths, {"name", "path"} and {"name", "base64"} ---- */

typedef struct hw_inputs_transfer {
    const hw_files_config *limits;
    hw_sink *sink;     /* NULL to check them only */
    hw_events *events; /* if not NULL, is warned of a folder's FIFOs, sockets and devices */
    hw_deadline deadline;

    /* Both count towards the limits, and grow. A session starts them at what it has had. */
    int64_t count, bytes;
    hw_json *manifest; /* if not NULL, an array that gets {"name", "bytes"} for each input */
} hw_inputs_transfer;

/* A path that is named may be a link. A link within a folder must stay inside that folder. */
int hw_inputs_send(const hw_json *inputs, hw_inputs_transfer *transfer, hw_error *err);
