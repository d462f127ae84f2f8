/* What reviewers have made of a request that still waits: their approvals, and their last edit. */
#pragma once

#include "store/store.h"

/* Start from { 0 }. */
typedef struct hw_ballot {
    hw_json *votes; /* an array, oldest first, without those of tokens that were revoked since */
    hw_json *edit;  /* or NULL */
} hw_ballot;

int hw_ballot_read(hw_store *store, const char *request_id, hw_ballot *out, hw_error *err);
void hw_ballot_clear(hw_ballot *ballot);
#define HW_AUTO_BALLOT __attribute__((cleanup(hw_ballot_clear)))

/* Waits for any other thread or process that is deciding this request. */
int hw_ballot_lock(hw_store *store, const char *request_id, hw_lease *lease, hw_error *err);

typedef struct hw_ballot_change {
    const hw_json *edit; /* if there is one, every earlier vote is dropped */
    const hw_json *vote;
    const char *person, *submitter; /* whose vote it is */
} hw_ballot_change;

/* Durably, under that lock. -EALREADY if the request no longer waits. */
int hw_ballot_write(hw_store *store, const char *request_id, const hw_ballot_change *change,
                    hw_error *err);

/*
 * Rows with the `id` of at most `limit` requests that may still wait, oldest first, from behind the
 * request `after` unless that is NULL. -ENOENT if that one is no longer known.
 */
int hw_ballot_list_waiting(hw_store *store, const char *after, int64_t limit, hw_json **rows,
                           hw_error *err);
