/* Private to the model layer: what a server means by an error. */
#pragma once

#include "agent/model/fault.h"
#include "agent/model/wire.h"

typedef struct hw_error_reply {
    hw_model_fault fault;
    bool passing;       /* the same request may succeed later */
    unsigned quirk;     /* what would avoid it, or 0 */
    bool cap_too_high;  /* a lower cap on output tokens would */
    hw_finish finish;   /* unless COMPLETE, the error stands for an empty reply that ended so */
    char message[2048]; /* the server's own words, which may repeat the key */
} hw_error_reply;

/* `json` is the parsed `body`, or NULL. */
void hw_error_reply_read(long status, const hw_json *json, const char *body, hw_error_reply *out);
