/*
 * Each open run has a marker: an empty file, locked by the run's process, whose name says where in
 * the journal the run began. A marker that nobody has locked is a crash, found without any scan.
 * All but hw_marker_close() need the journal's lock.
 */
#pragma once

#include "journal/writer.h"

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

/* The room that is set aside for one outcome, or for the end, of the run with this origin. */
int64_t hw_promise_bytes(const char *origin);

/* Seals a recovery record for each crashed run, and for any damage at the journal's end. */
int hw_recover(hw_writer *writer, const hw_journal_dir *markers, hw_error *err);
