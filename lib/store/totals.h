/* What calls have added to the guards' totals, for all threads and processes. */
#pragma once

#include "base/json/decimal.h"
#include "store/store.h"

/* One call's part in one total. Several may name the same, which is then charged once. */
typedef struct hw_total_claim {
    char total[33];
    const char *amount;  /* see hw_decimal_is_amount() */
    const char *planned; /* more that is to count, but is not stored; or NULL */
    const char *max;     /* or NULL */
    int64_t window_ms;   /* 0 for all time */
    int64_t keep_ms;     /* 0 for good */
    const char *lineage; /* with which it is kept beyond that; or NULL */
    bool refuses;        /* past its `max`, nothing is charged to any total */

    /* The answer. A call that was charged before keeps its place, and so its figure. */
    hw_sum reached, added;
    bool exceeds;
} hw_total_claim;

typedef struct hw_reservation {
    const char *call_id;
    const char *run_id; /* whose end releases it, until hw_totals_spend(); or NULL */
    int64_t now_ms;
    bool is_new; /* nothing can have been charged to this id yet */
    bool
        replaces; /* no earlier try of the call stands, so what differs from `claims` is released */
    bool is_trial; /* nothing is stored */
    bool is_durable;
} hw_reservation;

/* Charges all of `claims` or none, and says which: 1 or 0. */
int hw_totals_reserve(hw_store *store, const hw_reservation *reservation, hw_total_claim *claims,
                      size_t count, hw_error *err);
/* Gives a charged call that is about to wait the `run_id` that its reservation lacked. */
int hw_totals_hold(hw_txn *txn, const char *call_id, const char *run_id, hw_error *err);
/* It has waited, and its windows are to count from now. */
int hw_totals_renew(hw_txn *txn, const char *call_id, int64_t now_ms, hw_error *err);
/* The call may be made from now on. */
int hw_totals_spend(hw_txn *txn, const char *call_id, hw_error *err);
/* It surely has not happened. */
int hw_totals_release(hw_txn *txn, const char *call_id, hw_error *err);

/* Deletes a few charges that no total counts any more. Returns 1 if there may be more. */
int hw_totals_purge_batch(hw_store *store, hw_error *err);
