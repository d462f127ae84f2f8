/* Ending all that a revoked token had under way. The service does it, and the revoker waits. */
#pragma once

#include "lib/server/http/state.h"

/* In the service: for each revocation after `*seen`, which starts at 0 and is moved on. */
int http_revocations_enforce(http_service *service, int64_t *seen, hw_error *err);

/* In the process that has revoked a token: returns once none of its runs can start a tool. */
int http_revocation_await(http_db *db, const char *folder, const char *submitter, hw_error *err);
