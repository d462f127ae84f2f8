/* The service's slow work, on threads that no request waits for. */
#pragma once

#include "lib/server/http/state.h"

typedef struct http_maintenance http_maintenance;

/* Once, removes what a crash left and waits for the pool. Ever after, expires runs and sessions. */
int http_maintenance_start(http_service *service, http_maintenance **out, hw_error *err);
void http_maintenance_stop(http_maintenance *maintenance);
HW_DEFINE_CLEANUP(http_maintenance, http_maintenance_stop)
