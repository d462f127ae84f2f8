/* Private to the model layer: passes a reply's text to the request's `on_text` as it comes. */
#pragma once

#include "agent/model/model.h"

/* Set the first two members, and leave the rest zero. */
typedef struct hw_relay {
    const hw_model_request *request;
    const char *const *secrets; /* NULL, or a list that ends with NULL */
    hw_buf passed;
} hw_relay;

void hw_relay_clear(hw_relay *relay);
#define HW_AUTO_RELAY __attribute__((cleanup(hw_relay_clear)))

/*
 * `text` is all that has come so far. From a secret, a stop sequence, or what may yet become one,
 * it is held back.
 */
void hw_relay_offer(hw_relay *relay, const hw_buf *text);
/* After this the pieces add up to `text`. With "", they are all taken back. */
void hw_relay_settle(hw_relay *relay, const char *text);
