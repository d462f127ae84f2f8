/* Approval requests that wait for a decision from another thread or process. */
#pragma once

#include "store/store.h"

typedef struct hw_approval_queue_entry {
    const char *request_id;
    const char *run_id; /* the request is void once this run is neither alive nor suspended */
    const char *request;
    const char *edit_form;
    int64_t expires_ms; /* on the wall clock */
} hw_approval_queue_entry;

/* Deletes the requests that expired more than `retention_ms` ago. Adding one does that too. */
int hw_approval_queue_purge(hw_store *store, int64_t retention_ms, hw_error *err);
int hw_approval_queue_add(hw_store *store, const hw_approval_queue_entry *entry,
                          int64_t retention_ms, hw_error *err);
/* 1 until the request is decided or closed, then 0; or a negative errno. */
int hw_approval_queue_is_waiting(hw_store *store, const char *request_id, hw_error *err);
/* Gives its decision, or NULL, and leaves it as it is. -ENOENT once it is closed. */
int hw_approval_queue_peek(hw_store *store, const char *request_id, hw_json **decision,
                           hw_error *err);
/* Closes it, in the transaction that records what it has approved. */
int hw_approval_queue_spend(hw_txn *txn, const char *request_id, hw_error *err);
/* No decision is taken after this. Gives the one that was taken before it, or NULL. */
int hw_approval_queue_close(hw_store *store, const char *request_id, hw_json **decision,
                            hw_error *err);

/* The requests that can still be decided, oldest first. Their arguments stay text. */
int hw_approval_queue_list(hw_store *store, hw_json **requests, hw_error *err);
/* Their number, or a negative errno. */
int hw_approval_queue_count(hw_store *store, hw_error *err);

/* These two give -ENOENT if there is no such request, and -EALREADY if it cannot be decided. */
int hw_approval_queue_find(hw_store *store, const char *request_id, hw_json **request,
                           hw_json **edit_form, hw_error *err);
int hw_approval_queue_decide(hw_store *store, const char *request_id, const hw_json *decision,
                             const char *submitter, hw_error *err);

/* Suspended runs lose the approvals that rest on that submitter's word, whose requests wait again.
 */
int hw_approval_queue_reopen(hw_txn *txn, const char *submitter, hw_error *err);
