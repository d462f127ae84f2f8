/* Private to the model layer: a model that is a server. */
#pragma once

#include "agent/model/endpoint.h"

typedef struct hw_model_client {
    const hw_model_config *config;
    hw_model_endpoint endpoint;
    _Atomic unsigned quirks; /* learnt by one turn, for all */
} hw_model_client;

/* Leaves a count that the server did not give negative. */
int hw_model_client_complete(hw_model_client *client, const hw_model_request *request,
                             hw_model_reply *reply, hw_error *err);

/* Appends `text`, less every run of `run` or more bytes that is also in `key`. */
void hw_hide_key(hw_buf *out, const char *text, const char *key, size_t run);
