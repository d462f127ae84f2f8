/*
 * Puts approvals to the client's user, by elicitation. Each also waits in the queue, and the answer
 * is a decision there, so the first decision wins from either side.
 */
#pragma once

#include "lib/server/mcp/job.h"

/* Whether this request's client can be asked about an approval from a view. */
bool mcp_question_is_possible(const mcp_request *request, const hw_json *approval);

/* The decision that an elicitation's result stands for. Anything but a plain yes denies. */
hw_json *mcp_question_decision(const hw_json *answer);

/* ---- Under the stateless revision: the result asks, and the retry answers ---- */

/* Sets the job's notes for the retry. NULL on failure. */
hw_json *mcp_question_result(mcp_request *request, mcp_job *job, const mcp_view *view);
/* Finds the job that a retry is for, and passes on its answers. */
int mcp_question_resume(mcp_request *request, mcp_job **out, hw_error *err);

/* ---- Under the earlier ones: a request of the server's own ---- */

/*
 * Asks about each of `approvals` that is not yet in the object `asked`, and withdraws the questions
 * about those that are gone. `approvals` may be NULL.
 */
void mcp_question_update(mcp_request *request, hw_json *asked, const hw_json *approvals);
/* `answer` is NULL if the response was an error, or malformed. */
void mcp_question_answer(mcp_peer *peer, const hw_json *id, const hw_json *answer);
