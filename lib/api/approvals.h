/* The reviewer's side of the queue, for front ends that know who the reviewer is. */
#pragma once

#include "store/tokens.h"

/* In each of these, `who` has the role `approve`. A NULL one is the operator. */

/*
 * A waiting request as it stands after any edit, with its votes, and with `own`, `voted`,
 * `may_approve` and `may_deny`. -ENOENT or -EALREADY as for hw_approvals_decide().
 */
int hw_approvals_show(hw_store *store, const char *request_id, const hw_identity *who,
                      hw_json **out, hw_error *err);

/*
 * The same for at most `limit` of them, oldest first, from behind the request `after` unless that
 * is NULL. Large ones make a page shorter. If others follow, its last has `"more": true`.
 */
int hw_approvals_page(hw_store *store, const char *after, int64_t limit, const hw_identity *who,
                      hw_json **out, hw_error *err);

/* As hw_approvals_decide(). Takes `answer`. */
int hw_approvals_answer(hw_store *store, const char *request_id, hw_json *answer,
                        const hw_identity *who, hw_error *err);

/* A descriptor of the private copy of a file that a waiting request shows, or a negative errno. */
int hw_approvals_open_file(hw_store *store, const char *request_id, const char *sha256,
                           hw_error *err);
