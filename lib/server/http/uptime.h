/*
 * The clock by which runs and their keys expire: how long services have run on the state folder.
 * The time of day will not do, since a moment's error in it would let a retry run a second time.
 */
#pragma once

#include "lib/server/http/db.h"

typedef struct http_uptime {
    int64_t offset_ms; /* from the monotonic clock */
} http_uptime;

/* Goes on from where it was last saved. */
int http_uptime_load(http_db *db, http_uptime *out, hw_error *err);
int64_t http_uptime_ms(http_uptime uptime);
/* Unless less than `slack_ms` is unsaved. What a crash loses only makes runs expire later. */
int http_uptime_save(http_db *db, http_uptime uptime, int64_t slack_ms, hw_error *err);
