/* The gate's part in approval.reviewers. Votes are collected in the queue, by api/approvals.c. */
#pragma once

#include "gate/review/review.h"

/* Adds `reviewers` to a request that is not yet masked, if an entry matches. May be repeated. */
int hw_quorum_require(const hw_gate *gate, hw_json *request, hw_error *err);

/* Where a request goes, in place of `handler`: only the queue can tell one person from another. */
hw_handler_kind hw_quorum_route(hw_handler_kind handler, const hw_json *request);

/*
 * Fails if a yes lacks the votes that its request needs. Drops any votes that did not come from the
 * queue, since a handler could name whom it liked. An edit must also pass the next function.
 */
int hw_quorum_check(const hw_json *request, hw_decision *decision, bool is_from_queue,
                    hw_error *err);

/* Once `call` has the edited arguments: denies it, unless the votes suffice for those. */
bool hw_quorum_admits_edit(const hw_gate *gate, hw_gate_call *call, const hw_json *request,
                           const hw_decision *decision);

/* Adds what was required, and who voted for any checked `decision`, to a request's record. */
void hw_quorum_record(hw_gate *gate, const hw_json *request, const hw_decision *decision,
                      hw_json *record);
