/* Makes each run of /mcp a job of the service: queued, recorded and drained like any other. */
#pragma once

#include "lib/server/mcp/server.h"

/* Its context is the http_service. */
extern const mcp_foreman http_mcp_foreman;
