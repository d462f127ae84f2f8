/* What a model reads as the result of a call. */
#pragma once

#include "lib/server/mcp/job.h"

hw_json *mcp_report_text(const char *text, bool is_error);

/* Takes a run's result. */
hw_json *mcp_report_result(const hw_mcp_revision *revision, hw_json *result);

/* Of a run that goes on. `will_ask`: the next call puts its approvals to the client's user. */
hw_json *mcp_report_pause(const mcp_request *request, const mcp_view *view, bool will_ask);

/* Whether an approval waits for a person at the queue, and not for the operator's handler. */
bool mcp_report_is_queued(const hw_json *approval);
