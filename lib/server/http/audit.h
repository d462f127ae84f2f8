/* The journal's last verification. That reads every record, so no request ever waits for one. */
#pragma once

#include "base/json/json.h"

typedef struct http_audit http_audit;

int http_audit_new(http_audit **out, hw_error *err);
/* Waits for a verification that is under way. */
void http_audit_free(http_audit *audit);

/* An Audit of openapi.json. If it is stale, another verification starts in the background. */
hw_json *http_audit_describe(http_audit *audit);
