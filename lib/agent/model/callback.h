/* Private to the model layer: the model is the embedder's own C function. */
#pragma once

#include "agent/model/model.h"

/* Leaves a count that the callback did not give negative. */
int hw_callback_complete(const hw_model_config *config, const hw_model_request *request,
                         hw_model_reply *reply, hw_error *err);
