/* A lineage is a first run with its resumes. Only one of them may be going on at a time. */
#pragma once

#include "store/store.h"

/* Start from { 0 }. */
typedef struct hw_lineage {
    hw_id id;
    int64_t retention_ms;
    hw_lease lease;
    int64_t joined_ms; /* 0 unless a run has joined it */
} hw_lineage;

typedef struct hw_lineage_claim {
    const char *run_id;
    const char *caller;
    const char *submitter; /* empty if there is none */
    bool any_submitter;
    const hw_json *context;
    const char *resumes; /* an earlier run's id, or NULL */
    int64_t retention_ms;
} hw_lineage_claim;

/*
 * Enters a run in a new lineage, or in the one that it resumes. -EINVAL if that is unknown,
 * expired, still going on, or has another caller, submitter or context.
 */
int hw_lineage_join(hw_lineage *lineage, hw_txn *txn, const hw_lineage_claim *claim, hw_error *err);
/* For a task's program, so that its id too can be resumed. */
int hw_lineage_add_run(const hw_lineage *lineage, hw_store *store, const char *run_id,
                       hw_error *err);
void hw_lineage_leave(hw_lineage *lineage, hw_store *store);
/* 1, 0 or a negative errno. */
int hw_lineage_is_running(const hw_store *store, const char *id, hw_error *err);

/* Each step of a session has a lineage, and for totals all count as that of the first step. */
int hw_lineage_count_with(hw_store *store, const char *id, const char *first, hw_error *err);
/* Gives that `first`, or else `id` itself. */
int hw_lineage_find_first(hw_store *store, const char *id, hw_id *out, hw_error *err);

/*
 * Deletes a few of the lineages that have expired, with the real values in them. Returns 1 if there
 * may be more. `passed` starts at 0, and counts those that had to stay.
 */
int hw_lineage_purge_batch(hw_store *store, int64_t *passed, hw_error *err);
