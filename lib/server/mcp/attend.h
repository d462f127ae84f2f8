/* A request's wait for a run: progress, questions, and the moment to answer without its result. */
#pragma once

#include "lib/server/mcp/job.h"

/* Clients commonly give up on a call after 60 s. */
#define MCP_PATIENCE_MS INT64_C(20000)

/*
 * Waits until the run ends or pauses, ends the attendance, and gives the call's result. An approval
 * that the model need not hear of, or has heard of, gets `patience_ms` to be decided.
 */
hw_json *mcp_attend(mcp_request *request, mcp_job *job, int64_t patience_ms);
