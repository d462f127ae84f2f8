/* The service's slow work, on threads that no request waits for. */
#pragma once

#include "cmd/server/http/state.h"

typedef struct http_chores http_chores;

/* Once, removes what a crash left and waits for the pool. Ever after, expires runs and sessions. */
int http_chores_start(http_service *service, http_chores **out, hw_error *err);
void http_chores_stop(http_chores *chores);
HW_DEFINE_CLEANUP(http_chores, http_chores_stop)
