/* The notifications that are due about queued requests. Each is taken once, by any process. */
#pragma once

#include "base/digest.h"
#include "store/store.h"

typedef enum hw_notice_event {
    HW_NOTICE_NEW,
    HW_NOTICE_EXPIRING,
} hw_notice_event;

const char *hw_notice_event_name(hw_notice_event event);

typedef struct hw_notice {
    hw_id request_id;
    hw_notice_event event;
} hw_notice;

/* One that is due now, and one at `remind_ms`. For the same request again, it does nothing. */
int hw_notices_add(hw_store *store, const char *request_id, const char *url, int64_t remind_ms,
                   hw_error *err);

typedef struct hw_notice_taker {
    const char *url;
    /* It also takes those for another URL, once they are this late; 0 for never. */
    int64_t adopts_after_ms;
} hw_notice_taker;

/* Returns 1 with one that is due; or 0, and when the next is, which may be INT64_MAX. */
int hw_notices_take(hw_store *store, hw_notice_taker taker, hw_notice *out, int64_t *next_ms,
                    hw_error *err);
