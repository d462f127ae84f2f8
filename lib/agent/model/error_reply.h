/* Private to the model layer: what a server means by an error, and how long to wait after it. */
#pragma once

#include "agent/model/wire.h"
#include "base/http/http.h"

typedef struct hw_error_reply {
    int64_t wait_ms; /* that its body asks for; or 0 */
    int64_t window;  /* the model's context in tokens, if it says; or 0 */
    hw_model_fault fault;
    unsigned quirks;    /* any of these might avoid it */
    hw_finish finish;   /* unless COMPLETE, the error stands for an empty reply that ended so */
    bool passing;       /* the same request may succeed later */
    bool cap_too_high;  /* a lower cap on output tokens would */
    char message[2048]; /* the server's own words, which may repeat the key */
} hw_error_reply;

/* For an error that is an event of a stream. */
#define HW_STATUS_IN_STREAM 0

/* `json` is the parsed `body`, or NULL. */
void hw_error_reply_read(long status, const hw_json *json, const char *body, hw_error_reply *out);
/* For a failure that the server did not put into words. */
void hw_error_reply_set(hw_error_reply *out, hw_model_fault fault, bool passing, const char *why);

/* wait.c */

/* What the response's headers ask for, or a negative number. */
int64_t hw_retry_after_ms(const hw_http_response *response, int64_t now_wall_ms);
/* What an error's members ask for, or else its message in small letters; or 0. */
int64_t hw_retry_delay_ms(const hw_json *error, const char *message);
/* Doubles with each earlier retry, up to a limit, less a random part that spreads clients out. */
int64_t hw_backoff_ms(int64_t retries);
