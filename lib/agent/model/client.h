/* Private to the model layer: a model that is a server. */
#pragma once

#include "agent/model/relay.h"
#include "agent/model/wire.h"

/* ---- Where a model is, and which key may go there ---- */

typedef struct hw_model_route {
    const hw_wire *wire;
    char *url;
    char *shown_url; /* without the parts that can hold a secret */
} hw_model_route;

typedef struct hw_model_endpoint {
    const hw_provider *provider;
    char *id;
    hw_model_route route;
    hw_model_route responses; /* for HW_QUIRK_RESPONSES; all NULL unless `model.api` is auto */
    const char *key_variable; /* NULL if `model.headers` has the key */
    const char *key;          /* the configuration's, or NULL */
    char *key_header;
    const char **headers; /* all of a request's */
    const char **secrets; /* the key and those in the headers, which no reply may repeat */
    bool is_home;         /* it is the provider's own server */
    bool key_withheld;    /* there is one, but the way is not safe for it */
} hw_model_endpoint;

/* `endpoint` starts as { 0 } and is the caller's to clear in every case. */
int hw_model_endpoint_init(hw_model_endpoint *endpoint, const hw_model_config *config,
                           const char *name, hw_error *err);
void hw_model_endpoint_clear(hw_model_endpoint *endpoint);

/* ---- A model that is a server ---- */

typedef struct hw_model_client {
    const hw_model_config *config;
    hw_model_endpoint endpoint;
    /* Learnt by one turn, for all; 0 until then. */
    _Atomic int64_t highest_cap;
    _Atomic int64_t window;
    _Atomic unsigned quirks;
} hw_model_client;

/*
 * Leaves a count that the server did not give negative. Adds to `lost` for each request that the
 * server may have worked on, but whose reply did not arrive whole.
 */
int hw_model_client_complete(hw_model_client *client, hw_relay *relay, hw_model_reply *reply,
                             hw_tokens *lost, hw_error *err);

/* Appends `text`, less every run of `run` or more bytes that is also in `key`. */
void hw_hide_key(hw_buf *out, const char *text, const char *key, size_t run);
