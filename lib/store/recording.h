/*
 * All that a sandbox has been told since it started, so that another can be brought to the same
 * state. It reaches the state folder only if its run is suspended, or is a task.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/digest.h"

/* These values are stored. */
typedef enum hw_recorded_kind {
    HW_RECORDED_READ = 'r',   /* the response to a call that has changed nothing */
    HW_RECORDED_CHANGE = 'c', /* the response to any other */
    HW_RECORDED_CLOCK = 't',  /* what the program has read from its clocks, in its own words */
    HW_RECORDED_STEP = 's',   /* a step that has ended, to which the entries before it belong */
} hw_recorded_kind;

typedef struct hw_recorded {
    hw_recorded_kind kind;
    const char *text;
    size_t size;

    /* Of a call. */
    hw_digest key;
    int64_t index;     /* among its program's requests */
    int64_t ledger_id; /* or 0 */
} hw_recorded;

/* Thread-safe. Once it is large, it moves to a file with no name. Its members are private. */
typedef struct hw_recording {
    pthread_mutex_t mutex;
    int fd;
    hw_buf tail; /* what follows the file */
    size_t size, clock_size;
    const char *fault;
} hw_recording;

#define HW_RECORDING_INIT ((hw_recording){ .mutex = PTHREAD_MUTEX_INITIALIZER, .fd = -1 })

/* It can be used again. */
void hw_recording_clear(hw_recording *recording);

/* Never fails: what cannot be kept spoils the recording. */
void hw_recording_add(hw_recording *recording, const hw_recorded *entry);
/* From now on it keeps nothing. `why` is static, and the first one stands. */
void hw_recording_spoil(hw_recording *recording, const char *why);
/* Why no sandbox can be rebuilt from it, or NULL. */
const char *hw_recording_fault(hw_recording *recording);
size_t hw_recording_size(hw_recording *recording);

/* These three only while nothing is added. The first gives NULL if it is in its file. */
const char *hw_recording_text(const hw_recording *recording);
int hw_recording_write(const hw_recording *recording, int fd, hw_error *err);
/* Appends all that follows `offset`. */
void hw_recording_copy(const hw_recording *recording, size_t offset, hw_buf *out);

/* Some whole entries of a stored recording, which it borrows. */
typedef struct hw_recorded_span {
    const char *text;
    size_t size;
} hw_recorded_span;

/* Appends an entry as a recording has it. */
void hw_recorded_write(hw_buf *out, const hw_recorded *entry);
/* Takes the first entry off. False at the end, and at an entry that is damaged. */
bool hw_recorded_next(hw_recorded_span *span, hw_recorded *out);
void hw_recording_extend(hw_recording *recording, hw_recorded_span stored);
/* Starts afresh, from one that was stored. */
void hw_recording_restore(hw_recording *recording, hw_recorded_span stored);
/* Takes the first step off, with its entries. False, and no change, if no step is left. */
bool hw_recorded_next_step(hw_recorded_span *span, hw_recorded_span *entries, hw_recorded *step);
