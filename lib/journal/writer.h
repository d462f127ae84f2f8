/*
 * Private to the journal: appending to it, and mending it after a crash.
 *
 * Each open run holds a lock in open-runs/, so a live one is never recovered. head.json has a MAC
 * in place of a seal, and is written after each record, so a crash may leave it behind. A power
 * failure may leave it ahead: that is no fault if the machine has restarted since and no synced
 * record is missing. Each intent sets disk aside for its outcome, which a copy-on-write file
 * system, or one without fallocate(), may not honour.
 */
#pragma once

#include "journal/snapshot.h"

/* Adds lines to the journal's files. For one thread at a time, which holds the folder's lock. */

typedef struct hw_writer {
    const hw_journal_dir *folder;
    const hw_keys *keys;
    int64_t file_bytes;

    bool current;      /* the rest was true when we last held the lock */
    hw_snapshot files; /* its head is the one to store next */
    hw_link lost;      /* a head that a power failure left ahead of the journal; else seq 0 */
    int head_fd;
    int64_t room_end; /* the live file has disk space up to here */
} hw_writer;

hw_writer hw_writer_of(const hw_journal_dir *folder, const hw_keys *keys, int64_t file_bytes);
void hw_writer_clear(hw_writer *writer);

/* Call after taking the lock. Refuses a journal whose end cannot be trusted. */
int hw_writer_catch_up(hw_writer *writer, hw_error *err);

/* Whether the next record must be a recovery: there is a torn line, or records were lost. */
bool hw_writer_is_damaged(const hw_writer *writer);

typedef struct hw_append {
    hw_journal_entry entry;
    bool durable;
    /* Positive: room to set aside for a later record. Negative: this is that record. */
    int64_t promise_bytes;
} hw_append;

/* Whole or not at all, in place of any torn line. -ENOSPC if it would use room that is promised. */
int hw_writer_append(hw_writer *writer, const hw_append *append, hw_error *err);

/*
 * Each open run has a marker: an empty file, locked by the run's process, whose name says where in
 * the journal the run began. A marker that nobody has locked is a crash, found without any scan.
 * All but hw_marker_close() need the journal's lock.
 */

#define HW_MARKERS_FOLDER "open-runs"

typedef struct hw_marker {
    int fd;
    char name[112];
} hw_marker;

/* Call before the run's first record. */
int hw_marker_create(hw_marker *marker, const hw_journal_dir *markers, const hw_writer *writer,
                     const char *run_id, hw_error *err);
void hw_marker_remove(const hw_marker *marker, const hw_journal_dir *markers);
/* Unless the marker was removed, this leaves the run to be recovered. */
void hw_marker_close(hw_marker *marker);

/* The last record before any run that is still open; INT64_MAX if none is. It needs no lock. */
int hw_markers_find_oldest(const hw_journal_dir *markers, int64_t *after_seq, hw_error *err);

/* The room that is set aside for one outcome, or for the end, of the run with this origin. */
int64_t hw_promise_bytes(const char *origin);

/* Seals a recovery record for each crashed run, and for any damage at the journal's end. */
int hw_recover(hw_writer *writer, const hw_journal_dir *markers, hw_error *err);
