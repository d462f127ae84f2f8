/*
 * The host's private copies of the files that one run's calls take and give. They are in the run's
 * folder, so they outlast a suspension, and go at its end. Thread-safe.
 */
#pragma once

#include <limits.h>

#include "base/digest.h"
#include "base/os/deadline.h"

typedef struct hw_transfer {
    hw_id id;
    char name[NAME_MAX + 1];
    int64_t bytes;
    hw_digest sha256; /* empty unless someone has needed it */
    bool is_result;   /* and not an argument; its `id` says so too */
} hw_transfer;

/* Why a file cannot have that name; NULL if it can. */
const char *hw_transfer_name_fault(const char *name);

typedef struct hw_transfers hw_transfers;

/* Touches no file until it is used. */
int hw_transfers_new(const char *dir, const char *run_id, int64_t max_bytes, int64_t max_count,
                     hw_transfers **out, hw_error *err);
/* Removes the files that were offered and not claimed, and leaves the rest. */
void hw_transfers_free(hw_transfers *transfers);
HW_DEFINE_CLEANUP(hw_transfers, hw_transfers_free)

const char *hw_transfers_folder(const hw_transfers *transfers);
/* To free(); NULL when out of memory. */
char *hw_transfers_path(const hw_transfers *transfers, const hw_transfer *file);

/*
 * Each counts a file of that `name` and `bytes` against the limits, and gives it an `id` unless it
 * has one. They return a descriptor to read and write it, or a negative errno: -EFBIG past a limit.
 */
int hw_transfers_create(hw_transfers *transfers, hw_transfer *file, hw_error *err);
int hw_transfers_copy(hw_transfers *transfers, hw_transfer *file, int from_fd, hw_deadline deadline,
                      hw_error *err);
int hw_transfers_move(hw_transfers *transfers, hw_transfer *file, const char *from, hw_error *err);

/* By its `id`, which may be any text. Fills in all but `sha256`, and returns as those do. */
int hw_transfers_open(hw_transfers *transfers, hw_transfer *file, hw_error *err);
void hw_transfers_remove(hw_transfers *transfers, const hw_transfer *file);

/* A program's upload is whole. One call may now claim it, by `name`, `bytes` and `sha256`. */
int hw_transfers_offer(hw_transfers *transfers, const hw_transfer *file, hw_error *err);
/* Fills in the `id`. The file is then the caller's to remove. */
bool hw_transfers_claim(hw_transfers *transfers, hw_transfer *file);

/* What the run holds now. */
int64_t hw_transfers_bytes(hw_transfers *transfers);

/* The same for a run that has no such object, and the removal of all its files. */
int64_t hw_run_transfers_measure(const char *dir, const char *run_id);
void hw_run_transfers_remove(const char *dir, const char *run_id);

/* Reads the file, and fills in its `sha256`. */
int hw_transfer_digest(hw_transfer *file, int fd, hw_error *err);
