#pragma once

#include "lib/server/http/job.h"

/*
 * -ENOENT unless the run in the path is the token's own. `*job` stays NULL if the run has ended,
 * and then its result is in the history.
 */
int http_run_find_own(const http_request *request, http_job **job, hw_error *err);
