/* Private to the model layer: where a model is, and which key may go there. */
#pragma once

#include "agent/model/wire.h"

typedef struct hw_model_endpoint {
    const hw_wire *wire;
    char *id;
    char *url;
    char *shown_url; /* without the parts that can hold a secret */
    bool is_home;    /* it is the provider's own server */
    const char *key_variable;
    const char *key;   /* the configuration's, or NULL */
    bool key_withheld; /* there is one, but the way is not safe for it */
} hw_model_endpoint;

/* `endpoint` starts as { 0 } and is the caller's to clear in every case. */
int hw_model_endpoint_init(hw_model_endpoint *endpoint, const hw_model_config *config,
                           const char *name, hw_error *err);
void hw_model_endpoint_clear(hw_model_endpoint *endpoint);
