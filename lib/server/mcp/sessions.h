/* Sessions by the names that a model gives them. Each owner has its own names. Thread-safe. */
#pragma once

#include "base/json/json.h"
#include "lib/server/seats.h"

typedef struct mcp_sessions mcp_sessions;

/* `seats` may be NULL. */
int mcp_sessions_new(hw_runtime *runtime, server_seats *seats, mcp_sessions **out, hw_error *err);
/* No step may still be running. */
void mcp_sessions_free(mcp_sessions *sessions);
/* All of an owner's; one that is at a step, when that ends. */
void mcp_sessions_close(mcp_sessions *sessions, const char *owner);

typedef struct mcp_step {
    const char *owner;
    const char *name;
    const char *session_options; /* used if the name is new, or its session has expired */
    const char *code;
    const char *options;
} mcp_step;

/* As hw_session_run(). */
int mcp_sessions_run(mcp_sessions *sessions, const mcp_step *step, const hw_hooks *hooks,
                     char **result_json, hw_error *err);
