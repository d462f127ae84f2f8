/*
 * Who must approve a call. All of it is JSON, because it is stored with a request and judged by
 * processes that have no settings. Each of these three is an array:
 *
 *   entries        {"when", "groups", "quorum"}: those of approval.reviewers that name one tool
 *   requirements   {"groups", "quorum"}: a request's `reviewers`. No groups stands for any reviewer
 *   votes          {"reviewer_id", "groups", ...}
 */
#pragma once

#include "base/json/json.h"

/*
 * Adds to `requirements` those of the entries that match, unless it has them already. A condition
 * that cannot be judged matches, as does one on a value that holds `mask`, which may be NULL.
 */
int hw_reviewers_match(const hw_json *entries, const hw_json *arguments, const char *mask,
                       hw_json *requirements, hw_error *err);

/* Whether someone in these groups counts towards any of the requirements. */
bool hw_reviewers_admit(const hw_json *requirements, const hw_json *groups);

/* Whether the person or token of that name made the request's run, or is its caller. */
bool hw_reviewers_is_own(const hw_json *request, const char *name);

/* Whether the votes satisfy all. Each name counts once, and those who own `request` not at all. */
bool hw_reviewers_are_met(const hw_json *requirements, const hw_json *votes,
                          const hw_json *request);

/* Appends "1 of support or finance, and 2 of finance". */
void hw_reviewers_describe(hw_buf *out, const hw_json *requirements);
