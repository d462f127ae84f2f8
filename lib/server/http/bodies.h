/* The memory that requests' bodies take, from their first byte until they are answered. */
#pragma once

#include <sys/queue.h>

#include "base/allowance.h"
#include "lib/server/http/settings.h"

/* Thread-safe. */
typedef struct http_bodies http_bodies;

/* One body's part of it. Start from { 0 }. */
typedef struct http_holding {
    LIST_ENTRY(http_holding) link;
    const char *token; /* NULL until it counts */
    size_t bytes, overhead;
    size_t charged;
    hw_share share;
} http_holding;

int http_bodies_new(const http_settings *settings, http_bodies **out, hw_error *err);
void http_bodies_free(http_bodies *all);

/* Makes room for one more piece. -EAGAIN if `token`, which is borrowed, or everyone has too much.
 */
int http_bodies_charge(http_bodies *all, http_holding *holding, const char *token,
                       const char *piece, size_t size, hw_error *err);
/* May be repeated. */
void http_bodies_release(http_bodies *all, http_holding *holding);
