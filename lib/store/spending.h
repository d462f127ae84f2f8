/* What each caller has used of each daily budget. Knows nothing of limits. */
#pragma once

#include "store/store.h"

typedef struct hw_spending_key {
    int64_t day;
    const char *caller;
    const char *meter;
} hw_spending_key;

typedef struct hw_spending {
    int64_t spent;
    int64_t warned_limit; /* the limit whose approach has been announced, or 0 */
} hw_spending;

/* Gives zeros if nothing is recorded. */
int hw_spending_get(hw_txn *txn, hw_spending_key key, hw_spending *out, hw_error *err);
int hw_spending_put(hw_txn *txn, hw_spending_key key, hw_spending spending, hw_error *err);
/* Never below zero. */
int hw_spending_reduce(hw_txn *txn, hw_spending_key key, int64_t amount, hw_error *err);
int hw_spending_purge(hw_txn *txn, int64_t before_day, hw_error *err);
