/* What the service tells its operator, and keeps from its clients. */
#pragma once

#include "server/http/common/state.h"

/* ---- One line of JSON on standard error for each thing that happens ---- */

/* An entry with `time`, `level` ("info", "warning" or "error") and `event`, to add members to. */
hw_json *http_log_entry(const char *level, const char *event);
/* Writes the entry and frees it. It is dropped if the log's reader has fallen behind. */
void http_log_write(hw_json *entry);
/* Both at once, with a `message`. */
void http_log_say(const char *level, const char *event, const char *message);

int64_t http_log_dropped(void);

/* Counters for Prometheus. No label holds a caller's or a program's words. Thread-safe. */

typedef struct http_metrics http_metrics;

/* Release it with free(). */
int http_metrics_new(http_metrics **out, hw_error *err);

void http_metrics_count_response(http_metrics *metrics, unsigned status);
/* The run's status and duration, and its calls' outcomes. */
void http_metrics_count_run(http_metrics *metrics, const hw_json *result, int64_t duration_ms);

/* Appends them, and the service's gauges, in the text format. */
void http_metrics_write(hw_buf *out, http_service *service);

/* The journal's last verification. That reads every record, so no request ever waits for one. */

typedef struct http_audit http_audit;

int http_audit_new(http_audit **out, hw_error *err);
/* Waits for a verification that is under way. */
void http_audit_free(http_audit *audit);

/* An Audit of openapi.json. If it is stale, another verification starts in the background. */
hw_json *http_audit_describe(http_audit *audit);

/*
 * The library's messages name the file at fault, which is the operator's business. Clients get
 * STATE in place of the state folder's path.
 */

/* In every string of a document that holds only the host's words. */
void http_conceal(const http_service *service, hw_json *words);

/* In the host's reasons within a result, a step or a call: in no value of a program or a tool. */
void http_conceal_in_result(const http_service *service, hw_json *record);
/* The same for its text. NULL if `json` does not have the path. */
char *http_conceal_in_text(const http_service *service, const char *json);
