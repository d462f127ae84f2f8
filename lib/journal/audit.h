/* Checks, shows and exports a state folder's journal, or an export. Nothing changes its chain. */
#pragma once

#include "base/os/deadline.h"
#include "journal/fault.h"
#include "journal/snapshot.h"

typedef struct hw_audit_options {
    const hw_link *anchor;  /* optional */
    const char *public_key; /* optional: a PEM file of the only keys whose seals count */
} hw_audit_options;

/* The reports are those of hw_audit_verify() and hw_audit_export() in hatchway.h. */
int hw_journal_verify(const char *dir, const hw_audit_options *options, hw_json **report,
                      hw_error *err);
int hw_journal_export(const char *dir, const char *target, hw_json **report, hw_error *err);

/* -EBADMSG if the last record may be forged, or is not the last that was written. */
int hw_journal_find_end(const char *dir, hw_link *out, hw_error *err);

/* `filter` is an object of strings, which a record must have as members too. */
int hw_journal_read(const char *dir, const hw_json *filter, hw_record_fn *callback, void *user_data,
                    hw_error *err);

/* Appends the id of the task that wrote the program of this run, if one did. */
int hw_journal_find_task(const char *dir, const char *run_id, hw_buf *task_id, hw_error *err);

/* Gives how many texts there were to erase. -ENOENT if there is no such run. */
int hw_journal_erase(const char *dir, const char *run_id, int64_t *count, hw_error *err);

typedef struct hw_caller_erasure {
    int64_t texts;     /* that were erased */
    int64_t records;   /* of theirs, which stay */
    hw_timestamp last; /* the time of the last of those */
} hw_caller_erasure;

/* Erases the texts of all that caller's runs. */
int hw_journal_erase_caller(const char *dir, const char *caller, hw_caller_erasure *out,
                            hw_error *err);

/*
 * Removes the records from before that time, but none since the start of a run that is open. The
 * report is that of hw_audit_prune(). One process at a time may do it.
 */
int hw_journal_prune(const char *dir, int64_t before_ms, const char *by, hw_json **report,
                     hw_error *err);

/* ---- A journal, opened for reading, with the keys that are at hand to check it ---- */

typedef struct hw_view {
    hw_journal_dir folder;
    hw_keys *keys;
    bool pinned; /* its public keys came from the user, not from the folder */
    hw_snapshot files;
    hw_journal_dir markers; /* locked, so that no file is pruned meanwhile; an export has none */
    hw_journal_dir_lock reading;
    bool has_checkpoint;
    hw_buf checkpoint; /* that file, unverified */
} hw_view;

#define HW_VIEW_INIT                                                                               \
    ((hw_view){ .folder = HW_JOURNAL_DIR_INIT,                                                     \
                .files = HW_SNAPSHOT_INIT,                                                         \
                .markers = HW_JOURNAL_DIR_INIT })

/* A folder that does not exist yet holds an empty journal. `view` must not move afterwards. */
int hw_view_open(hw_view *view, const char *dir, const char *public_key, hw_error *err);
/* The same, and visits the marker of each run that is open at that moment. Writers wait for it. */
int hw_view_open_listing(hw_view *view, const char *dir, hw_journal_dir_visit_fn *visit,
                         void *context, hw_error *err);
void hw_view_close(hw_view *view);
#define HW_AUTO_VIEW __attribute__((cleanup(hw_view_close)))

/* Gets a record, unverified, and its line. A positive result ends the walk. */
typedef int hw_view_visit_fn(void *context, hw_json *record, const char *line, hw_error *err);
/* `filter` is as for hw_journal_read(), or NULL. */
int hw_view_each(const hw_view *view, const hw_json *filter, hw_view_visit_fn *visit, void *context,
                 hw_error *err);

/* Gets each line that has passed its own checks. The whole journal may still fail. */
typedef int hw_line_fn(void *context, const char *line, size_t size, hw_error *err);

typedef struct hw_verification {
    const hw_link *anchor; /* optional */
    hw_line_fn *on_line;   /* optional */
    hw_text_fn *on_text;   /* optional */
    void *context;

    hw_json *report; /* the caller's to free */
    hw_link pruned;  /* the last record that the checkpoint stands for; else the origin */
    hw_link last;
    bool end_is_proven; /* by a MAC, a seal or a signed head, and so is all before it */
} hw_verification;

int hw_view_verify(const hw_view *view, hw_verification *verification, hw_error *err);
/* The same with no report: -EBADMSG at a fault. */
int hw_view_require_sound(const hw_view *view, hw_verification *verification, hw_error *err);

/*
 * Where each run's records lie in a rotated file, so that finding them does not read the journal.
 * An index is only a cache: it is made from its file, and made again if it is missing.
 */

/* Bytes of one file. It is empty if `end` is 0. */
typedef struct hw_extent {
    int64_t start, end;
} hw_extent;

/* Covers every record, in that rotated file, of the runs and tasks that are the keys of `ids`. */
int hw_index_find(const hw_snapshot *snapshot, size_t file, const hw_json *ids, hw_extent *out,
                  hw_error *err);

/* Removes those of the files that ended in, or before, that record. */
void hw_index_remove_through(const hw_journal_dir *folder, int64_t last_seq);

/* Makes those that a state folder lacks, until `cancel_fd` is raised. */
void hw_index_complete(const char *dir, int cancel_fd);
