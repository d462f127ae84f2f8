/* Private to the model layer: reads the body of a 2xx response, whether a stream or one document.
 */
#pragma once

#include "agent/model/error_reply.h"
#include "agent/model/relay.h"
#include "base/http/sse.h"

/* An event takes some hundreds of bytes for each token. */
#define HW_MAX_STREAM_BYTES ((size_t)128 * 1024 * 1024)

typedef enum hw_body_state {
    HW_BODY_OPEN,
    HW_BODY_WHOLE,  /* only now may the reply be used */
    HW_BODY_FAILED, /* see `error` */
} hw_body_state;

typedef struct hw_body {
    const hw_wire *wire;
    hw_relay *relay;
    hw_wire_reply reply;
    hw_error_reply error;
    hw_body_state state;
    bool is_stream;
    bool is_ending;
    size_t size;
    hw_buf held; /* the document; or the start of a stream, until that shows */
    hw_sse events;
} hw_body;

/* The body must not move after this. */
void hw_body_init(hw_body *body, const hw_wire *wire, hw_relay *relay);
void hw_body_clear(hw_body *body);
#define HW_AUTO_BODY __attribute__((cleanup(hw_body_clear)))

/*
 * Takes pieces of any size, and the hw_body as `void *` so that it can be a request's `on_line`.
 * -EALREADY once it is no longer open; or -ENOMEM.
 */
int hw_body_feed(void *context, const char *data, size_t size, hw_error *err);
/* The response has ended in good order. The body is no longer open after this. */
int hw_body_end(hw_body *body, hw_error *err);

/* With the limits for whatever a model's server sends. */
int hw_body_parse(const char *text, size_t size, hw_json **out, hw_error *err);
