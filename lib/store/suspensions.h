/*
 * Runs that have given up their sandbox to wait for a reviewer. Only the holder of a run's lease
 * suspends or continues it. Any process may cancel it.
 */
#pragma once

#include "store/recording.h"
#include "store/runs.h"

typedef struct hw_suspension {
    const hw_stored_run *run; /* with its counts and its `bytes` */
    const char *const *parts; /* as for hw_runs_finish() */
    const char *lineage;
    int64_t retention_ms;
    const char *state;
    const char *approvals;
    hw_recording *recording;
    const hw_json *awaited; /* the ids of the requests that it waits for */
    const hw_json *kept;    /* and of those that it will need later; all its others are closed */
} hw_suspension;

/* 1 if suspended runs would hold at most `limit` bytes, and this submitter's half that; else 0. */
int hw_suspensions_have_room(hw_store *store, const hw_stored_run *run, int64_t bytes,
                             int64_t limit, hw_error *err);
/* It is on disk on return, and replaces the run's last one. -ECANCELED if that was cancelled. */
int hw_suspensions_add(hw_store *store, const hw_suspension *suspension, hw_error *err);

/* Start from { 0 }. */
typedef struct hw_suspended_run {
    hw_id lineage;
    int64_t attempt; /* how many of its continuations were cut short */
    hw_json *state;
    hw_recorded_span recording;
    hw_json *rows;  /* what a small recording points into */
    bool is_mapped; /* a large one */
} hw_suspended_run;

/* These three give -ENOENT unless the run's status is `suspended`. */
int hw_suspensions_load(hw_store *store, const char *id, hw_suspended_run *out, hw_error *err);
/* When it has something to go on with, on the wall clock: a decision, or a request's expiry. */
int hw_suspensions_due(hw_store *store, const char *id, int64_t *due_ms, hw_error *err);
/* Makes it `running`. Should its process die now, it is suspended again. */
int hw_suspensions_claim(hw_store *store, const char *id, hw_error *err);
void hw_suspended_run_clear(hw_suspended_run *run);

/* Undoes a claim. `has_run`: it may have made calls since. */
int hw_suspensions_put_back(hw_store *store, const char *id, bool has_run, hw_error *err);
/* For one that is due, but cannot be continued now. */
int hw_suspensions_put_off(hw_store *store, const char *id, int64_t due_ms, hw_error *err);

/* As hw_pauses_check(), for its caller and for each tool that it has asked about. */
int hw_suspensions_check_pauses(hw_store *store, const hw_stored_run *run, hw_error *why);

/* From now on, a run that is being continued cannot go back to its last suspension. */
int hw_suspensions_use_up(hw_store *store, const char *id, hw_error *err);

/* A list of the ids of at most `limit` served runs that are due, and when the next is. */
int hw_suspensions_list_due(hw_store *store, int64_t limit, hw_json **ids, int64_t *next_ms,
                            hw_error *err);

/* By id, the `event` and the `request` of each request that the run waits for. */
int hw_suspensions_list_requests(hw_store *store, const char *id, hw_json **out, hw_error *err);

/* ---- For the rest of the store ---- */

/* Ends the run, if it is suspended, and says whether it has. */
bool hw_suspensions_cancel(hw_store *store, const char *id);
/* The same for all that nobody has continued in time. */
int hw_suspensions_cancel_forgotten(hw_store *store, hw_error *err);
/* For a run whose process has died: suspends it again, if it can be, and says whether it has. */
bool hw_suspensions_recover(hw_store *store, const char *id);
/* In the transaction that ends a run. hw_suspensions_remove_files() follows its commit. */
int hw_suspensions_remove(hw_txn *txn, const char *id, hw_error *err);
void hw_suspensions_remove_files(const char *dir, const char *id);

/* Where a suspended run's copy of its inputs is, to free(); or NULL. */
char *hw_suspensions_inputs_path(const char *dir, const char *id);
