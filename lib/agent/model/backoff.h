/* Private to the model layer: how long to wait before a request is sent again. */
#pragma once

#include "base/http/http.h"

/* What the response's headers ask for, or a negative number. */
int64_t hw_retry_after_ms(const hw_http_response *response, int64_t now_wall_ms);

/* Doubles with each earlier retry, up to a limit, less a random part that spreads clients out. */
int64_t hw_backoff_ms(int64_t retries);
