/* Each caller's share of the sessions, by whichever protocol they were opened. Thread-safe. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct server_seats server_seats;

int server_seats_new(hw_runtime *runtime, int64_t per_caller, server_seats **out, hw_error *err);
/* Every seat must have been left. */
void server_seats_free(server_seats *seats);

/* As hw_session_new(), and -EDQUOT if the caller has its share. An expired one does not count. */
int server_seats_take(server_seats *seats, const char *options, hw_session **out, hw_error *err);
/* Before the session is freed. Safe to repeat. */
void server_seats_leave(server_seats *seats, const hw_session *session);
