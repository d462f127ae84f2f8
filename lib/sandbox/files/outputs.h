/* The files that a program leaves, all hostile: judges each, lists it, and passes it on. */
#pragma once

#include "base/os/allowance.h"
#include "config/config.h"
#include "sandbox/files/sink.h"

/* Where files stay with their run, if the caller has named no place for them. */
typedef struct hw_keeper {
    /* Returns a descriptor to write a file to, or a negative errno. It hears of folders too. */
    int (*create)(void *context, const hw_entry *entry, hw_error *err);
    void (*discard)(void *context, const char *path);
    void *context;
    bool is_expected; /* the caller counts on every file, so one past a limit is a loss */
} hw_keeper;

/* Set the members up to `deadline`; zero the rest. */
typedef struct hw_outputs {
    const hw_files_config *limits;
    hw_sink *sink;    /* or NULL */
    hw_keeper keeper; /* or zeros */
    bool inlines;     /* their contents, in the result */
    hw_deadline deadline;

    hw_json *files, *left_out; /* NULL while empty */
    int64_t count, bytes, inlined_bytes, left_out_count;
    hw_share share; /* covers what is inlined */
    bool sink_failed;
    hw_error first_loss; /* of what should have reached the sink or the result; or empty */
} hw_outputs;

/* The most names that are looked at, changed or not. */
static inline int64_t hw_outputs_max_names(const hw_files_config *limits)
{
    return 4 * limits->max_count + 10000;
}

/*
 * An entry without `read` is a file that the guest withheld. Fails only if nothing more should be
 * offered: past the deadline, or out of memory.
 */
int hw_outputs_offer(hw_outputs *outputs, const hw_entry *entry, hw_error *err);
/* For an entry that cannot be passed on. A link or a FIFO holds no data, so is no loss. */
void hw_outputs_refuse(hw_outputs *outputs, const char *path, mode_t mode, const char *reason);
/* Leaves out whatever else there was, under the path ".". */
void hw_outputs_give_up(hw_outputs *outputs, const char *reason);

/* Completes the sink. Fails if a file was to be passed on, and is not. */
int hw_outputs_finish(hw_outputs *outputs, hw_error *err);
/* Moves `files` and `files_left_out` into a result. */
void hw_outputs_report(hw_outputs *outputs, hw_json *result);
void hw_outputs_clear(hw_outputs *outputs);

/* ---- The sources. What either cannot get is among `left_out`. ---- */

/* What a folder held when it was last looked at. Start from { 0 }. */
typedef struct hw_inventory {
    hw_buf stamps;     /* sorted uint64_t */
    int64_t newest_ns; /* the latest time of change among them */
} hw_inventory;

/* Offers what differs from the inventory, and renews that. `ignored` are names at the root. */
void hw_outputs_from_folder(hw_outputs *outputs, const char *path, const char *const *ignored,
                            hw_inventory *inventory);
/* Times of change are coarse. This waits, for a tick at most, until any change would show. */
void hw_inventory_settle(const hw_inventory *inventory);
void hw_inventory_clear(hw_inventory *inventory);

/* Points to the stream's next bytes, and gives their number: 0 at its end, or a negative errno. */
typedef ssize_t hw_next_fn(void *source, const void **data);

/* A member whose owner's name is this, then a size, stands for a file that was not sent. */
#define HW_WITHHELD "withheld:"

void hw_outputs_from_tar(hw_outputs *outputs, hw_next_fn *next, void *source);
