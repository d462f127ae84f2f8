/* The span of a model request. */
#pragma once

#include "agent/model/model.h"
#include "trace/span.h"

/* hw_model_complete(), in a span below the task's, on its thread. The first two may be NULL. */
int hw_model_complete_traced(hw_span *task, const char *conversation, hw_model *model,
                             const hw_model_request *request, hw_model_reply *reply, hw_error *err);

/* Of one request, or of a whole task. `cost` may be empty. */
void hw_span_set_usage(hw_span *span, const hw_tokens *tokens, const char *cost);
