/*
 * The calls that a later program must know of, so that no effect happens twice. Thread-safe.
 *
 * A resume knows of all the calls of its lineage. A conversation is a series of programs from one
 * author, each of which may be a correction of the last: it knows of calls until they are closed.
 */
#pragma once

#include "base/digest.h"
#include "store/store.h"

typedef struct hw_ledger hw_ledger;

typedef struct hw_ledger_claim {
    hw_id lineage; /* which the run has joined */
    const char *caller, *submitter;
    const hw_json *context;
    bool reads_lineage;       /* it is to know of the calls of its lineage */
    const char *conversation; /* or NULL; another caller, submitter or context has another one */
    bool is_named;            /* by its caller, so it may be older than this process */
} hw_ledger_claim;

/* Names the claim's conversation, which it must have, among those of all callers. */
int hw_conversation_key(const hw_ledger_claim *claim, hw_digest *out, hw_error *err);

/* It keeps a copy of `store`. */
int hw_ledger_open(hw_store *store, const hw_ledger_claim *claim, hw_ledger **out, hw_error *err);
void hw_ledger_close(hw_ledger *ledger);
HW_DEFINE_CLEANUP(hw_ledger, hw_ledger_close)

bool hw_ledger_reads_lineage(const hw_ledger *ledger);
/* 1 if it may lack earlier calls, after a restore or an erasure; 0; or a negative errno. */
int hw_ledger_has_forgotten(hw_ledger *ledger, hw_error *err);

/* The first three are in the order of the doubt that they leave. */
typedef enum hw_ledger_state {
    HW_LEDGER_REFUSED, /* it had no effect */
    HW_LEDGER_FAILED,  /* an irreversible tool said that it had failed, and may be wrong */
    HW_LEDGER_UNKNOWN,
    HW_LEDGER_DONE,
    HW_LEDGER_DENIED, /* a reviewer did not let it run as it was */
} hw_ledger_state;

typedef enum hw_ledger_origin {
    HW_FROM_LINEAGE,
    /* The rest are from the conversation. */
    HW_FROM_RECENT_PROGRAM,
    HW_FROM_OLD_PROGRAM,
    HW_FROM_RUNNING_PROGRAM,
} hw_ledger_origin;

/* Texts that version 1 did not store are empty. */
typedef struct hw_ledger_entry {
    int64_t id; /* 0 until it is stored */
    hw_ledger_state state;
    hw_ledger_origin origin;
    const char *tool;
    hw_digest identity;        /* of the call as it was requested */
    hw_digest edited_identity; /* of the call that ran, if a reviewer changed it; else empty */
    char call_id[48];          /* as the tool saw it */
    char charged_as[48]; /* the id of its charges to totals, which hw_ledger_put() spends; or empty
                          */
    bool approved;       /* by a reviewer */
    hw_id spends;        /* a request that hw_ledger_put() is to close; or empty */
    const char *run_id;  /* that is about to try it; only for hw_ledger_put() */
    bool packs_result;   /* as {"value", "extras"} */
    size_t result_bytes;
    char subjects[264]; /* see gate/state/precedents.h */
} hw_ledger_entry;

typedef struct hw_ledger_entries {
    hw_ledger_entry *items; /* the caller's to free; their `tool` lives as long as the ledger */
    size_t count;
    bool incomplete; /* the conversation has more open calls than can be held */
} hw_ledger_entries;

/* Once, before the run's first entry. */
int hw_ledger_load(hw_ledger *ledger, hw_ledger_entries *out, hw_error *err);

/* Its lineage's calls, oldest first, as {"call_id", "tool", "arguments", "outcome"}. */
int hw_ledger_list(hw_ledger *ledger, hw_json **out, hw_error *err);

/* What people are shown of an entry: {"arguments", "reason"}, each of which may be null. */
int hw_ledger_describe(hw_ledger *ledger, const hw_ledger_entry *entry, hw_json **out,
                       hw_error *err);

/* The result of an entry that is done, as a string of JSON. The entry becomes this run's, and may
 * get a new `id`. */
int hw_ledger_replay(hw_ledger *ledger, hw_ledger_entry *entry, hw_json **result, hw_error *err);

/*
 * Several runs of a conversation may know of one refused call. Only one may repeat it under its id,
 * or a tool that acts once for each id would drop the others' calls. A resume always may: its call
 * is that very one. 1 if this run may, 0 if its call is a new one, or a negative errno.
 */
int hw_ledger_claim_refused(hw_ledger *ledger, const hw_ledger_entry *entry, hw_error *err);
/* The repeat was not made. If this fails, the next one only gets a new id. */
void hw_ledger_release_refused(hw_ledger *ledger, const hw_ledger_entry *entry);

/*
 * Stores a new entry, or makes an earlier one this run's, and sets its `id`. If its state is
 * unknown, it is on disk on return. A NULL `reason` leaves the earlier one. -EALREADY if the
 * earlier one has since been resolved as having happened.
 */
int hw_ledger_put(hw_ledger *ledger, hw_ledger_entry *entry, const hw_json *arguments,
                  const char *reason, hw_error *err);

/* Stores the entry's new state, with its `result` if it is done. `reason` is as above. */
int hw_ledger_settle(hw_ledger *ledger, const hw_ledger_entry *entry, const hw_json *result,
                     const char *reason, hw_error *err);

/* Counts an entry as this run's, which made it before it was suspended. */
void hw_ledger_own(hw_ledger *ledger, const hw_ledger_entry *entry);

/*
 * The conversation forgets the calls that this run has finished, replayed or seen refused. If the
 * run has changed anything itself, the other finished calls become old.
 */
int hw_ledger_confirm(hw_ledger *ledger, hw_error *err);

/* Which plans were made here, and how far each has been applied. */

typedef enum hw_progress {
    HW_PROGRESS_PENDING,
    HW_PROGRESS_FAILED,  /* its irreversible tool said so, and may be wrong */
    HW_PROGRESS_UNKNOWN, /* started, and its end was not seen */
    HW_PROGRESS_DONE,
} hw_progress;

const char *hw_progress_name(hw_progress progress);

/* It is forgotten `retention_ms` after it has expired. */
int hw_plans_add(hw_store *store, const char *id, int64_t expires_ms, int64_t retention_ms,
                 hw_error *err);

/* Fills in the progress of each of the plan's `count` calls. -ENOENT if it is not on record. */
int hw_plans_load(hw_store *store, const char *id, size_t count, hw_progress *progress,
                  int64_t *expires_ms, hw_error *err);

/* On disk when it returns. */
int hw_plans_mark(hw_store *store, const char *id, size_t position, hw_progress progress,
                  hw_error *err);

/* What people are shown of a call for as long as it is unknown. */
typedef struct hw_plan_try {
    const char *tool;
    const hw_json *arguments; /* masked */
    const char *run_id, *caller, *submitter;
} hw_plan_try;

/* Marks it unknown, likewise. -EALREADY if it has been resolved as having happened. */
int hw_plans_begin_try(hw_store *store, const char *id, size_t position, const hw_plan_try *try,
                       hw_error *err);
/* Why it has stayed unknown. A failure loses only that. */
void hw_plans_explain(hw_store *store, const char *id, size_t position, const char *reason);
