/* Counters for Prometheus. No label holds a caller's or a program's words. Thread-safe. */
#pragma once

#include "lib/server/http/state.h"

typedef struct http_metrics http_metrics;

/* Release it with free(). */
int http_metrics_new(http_metrics **out, hw_error *err);

void http_metrics_count_response(http_metrics *metrics, unsigned status);
/* The run's status and duration, and its calls' outcomes. */
void http_metrics_count_run(http_metrics *metrics, const hw_json *result, int64_t duration_ms);

/* Appends them, and the service's gauges, in the text format. */
void http_metrics_write(hw_buf *out, http_service *service);
