/* What the service's threads share. Each part has its own lock. */
#pragma once

#include <stdatomic.h>

#include "lib/server/http/bodies.h"
#include "lib/server/http/connections.h"
#include "lib/server/http/queue.h"
#include "lib/server/http/tokens.h"
#include "lib/server/http/uptime.h"

/* Text that the library returned. */
typedef char http_answer;
HW_DEFINE_CLEANUP(http_answer, hw_free)

typedef struct http_service {
    hw_runtime *runtime;
    const char *folder; /* the state folder */
    http_settings settings;
    http_uptime uptime;
    hw_digest page_hash;  /* of the sign-in link's token; empty if there is none */
    atomic_bool stopping; /* every run has ended, and streams are to end too */

    /* Two connections, so that nobody's token waits behind a large result. */
    http_db *tokens, *history;

    http_connections *connections;
    http_bodies *bodies;
    http_queue *queue;
    struct server_seats *seats;
    struct http_jobs *jobs;
    struct http_sessions *sessions;
    struct http_mcp *mcp;
    struct http_audit *audit;
    struct http_metrics *metrics;
} http_service;
