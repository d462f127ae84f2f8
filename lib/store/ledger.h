/* The effects of a run and all its resumes, so that none happens twice. Thread-safe. */
#pragma once

#include "store/store.h"

typedef struct hw_ledger hw_ledger;

typedef struct hw_ledger_claim {
    const char *run_id;
    const char *caller;
    const char *submitter; /* empty if there is none */
    bool any_submitter;
    const char *resumes; /* an earlier run's id, or NULL */
    int64_t retention_ms;
} hw_ledger_claim;

/*
 * Holds the lineage's lease until it is closed. -EINVAL if the earlier run is unknown, expired,
 * another caller's or submitter's, or still going on, itself or in a resume.
 */
int hw_ledger_open(hw_store *store, const hw_ledger_claim *claim, hw_ledger **out, hw_error *err);
void hw_ledger_close(hw_ledger *ledger);
HW_DEFINE_CLEANUP(hw_ledger, hw_ledger_close)

/* Deletes the lineages that have expired, with the real values in them. */
int hw_ledger_purge(hw_store *store, hw_error *err);

typedef enum hw_precedent {
    HW_PRECEDENT_NONE,
    HW_PRECEDENT_DONE,     /* an earlier run finished it, and this run has not yet had its result */
    HW_PRECEDENT_UNKNOWN,  /* an earlier run started it, and did not see it end */
    HW_PRECEDENT_DIVERGED, /* it is new, while this run has yet to meet earlier calls to its tool */
} hw_precedent;

/* For HW_PRECEDENT_DONE this gives the result, and uses up one occurrence. */
int hw_ledger_match(hw_ledger *ledger, const char *tool, const char *identity, hw_precedent *out,
                    hw_json **result, hw_error *err);

/* On disk on return. Until it is finished or withdrawn, the call counts as unknown. */
int hw_ledger_begin(hw_ledger *ledger, const char *tool, const char *identity, int64_t *entry,
                    hw_error *err);
int hw_ledger_finish(hw_ledger *ledger, int64_t entry, const hw_json *result, hw_error *err);
/* For a call that is known to have had no effect. */
int hw_ledger_withdraw(hw_ledger *ledger, int64_t entry, hw_error *err);
