/* Private to models: what a turn comes to. */
#pragma once

#include "agent/model/model.h"

/* ---- What holds for a reply, whoever gave it ---- */

#define HW_MAX_REPLY_BYTES ((size_t)8 * 1024 * 1024)

/* The lower of the setting and the request's cap; 0 if there is neither. */
int64_t hw_output_cap(const hw_model_config *config, const hw_model_request *request);

/* Negative for what is not a believable number of tokens. */
int64_t hw_token_count(const hw_json *value);

/* Guesses, for where a server does not count. */
int64_t hw_size_tokens(size_t size);
int64_t hw_request_tokens(const hw_model_request *request);

/* Makes each count at least 0, and no part more than its whole. */
void hw_tokens_mend(hw_tokens *tokens);
/* Empty unless `model.prices` has a model of this name. */
hw_sum hw_tokens_cost(const hw_tokens *tokens, const hw_model_config *config, const char *name);

/* Estimates the counts that are negative, mends the text, and ends it at a stop sequence. */
int hw_reply_settle(hw_model_reply *reply, const hw_model_request *request, hw_error *err);

/* Private to the model layer: the ways in which a turn fails, each with its name and its cure. */

typedef enum hw_model_fault {
    HW_FAULT_BAD_KEY,
    HW_FAULT_UNKNOWN_MODEL,
    HW_FAULT_CONTEXT,
    HW_FAULT_RATE,
    HW_FAULT_QUOTA,
    HW_FAULT_UNREACHABLE,
    HW_FAULT_LOST,
    HW_FAULT_UNAVAILABLE,
    HW_FAULT_TIMEOUT,
    HW_FAULT_SILENT,
    HW_FAULT_REJECTED,
    HW_FAULT_BAD_REPLY,
    HW_FAULT_BAD_STREAM,
    HW_FAULT_CALLBACK,
    HW_FAULT_CANCELLED,
} hw_model_fault;

/* What went wrong, without the cure. */
const char *hw_fault_summary(hw_model_fault fault);

/* Sets `reply->error_type` and `err`, and returns the errno. `detail` is untrusted, or NULL. */
int hw_fault_report(hw_model_fault fault, const char *detail, hw_model_reply *reply, hw_error *err);

/* ---- The model is the embedder's own C function ---- */

/* Leaves a count that the callback did not give negative. */
int hw_callback_complete(const hw_model_config *config, const hw_model_request *request,
                         hw_model_reply *reply, hw_error *err);
