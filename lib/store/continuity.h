/* Keeps a database that has lost calls, to a restore or an erasure, from letting them run again. */
#pragma once

#include "store/store.h"

typedef struct hw_continuity_query {
    const char *lineage;      /* or a plan's id */
    const char *conversation; /* as the ledger names it; or NULL */
    bool is_named;            /* the conversation may be older than this process */
} hw_continuity_query;

/* 1 if earlier calls of this work may have been forgotten, else 0; or a negative errno. */
int hw_continuity_is_broken(hw_store *store, const hw_continuity_query *query, hw_error *err);

/* Before a backup, so that its restore can tell a later state of this database from another. */
int hw_continuity_identify(hw_store *store, hw_error *err);

typedef struct hw_continuity_report {
    int64_t doubt_until_ms; /* 0 unless retries go to a reviewer */
    int64_t held_tokens, voided_decisions;
} hw_continuity_report;

/* Makes the backup's database in `dir` safe to use in place of the one in `newer`, if any. */
int hw_continuity_restore(const char *dir, const char *newer, hw_continuity_report *out,
                          hw_error *err);

/* The tokens that a restore could not vouch for are accepted again. */
int hw_continuity_release_tokens(hw_store *store, hw_error *err);
