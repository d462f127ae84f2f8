/* Private to the model layer: what holds for a reply, whoever gave it. */
#pragma once

#include "agent/model/model.h"

#define HW_MAX_REPLY_BYTES ((size_t)8 * 1024 * 1024)

/* The lower of the setting and the request's cap; 0 if there is neither. */
int64_t hw_output_cap(const hw_model_config *config, const hw_model_request *request);

/* Negative for what is not a believable number of tokens. */
int64_t hw_token_count(const hw_json *value);

/* Estimates the counts that are negative, mends the text, and ends it at a stop sequence. */
int hw_reply_settle(hw_model_reply *reply, const hw_model_request *request, hw_error *err);
