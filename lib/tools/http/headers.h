/* A request's headers. No error quotes a value, which may be secret. */
#pragma once

#include "base/json/json.h"

#define HW_MAX_HEADERS 64

/* Start from { 0 }. */
typedef struct hw_headers {
    char *lines[HW_MAX_HEADERS + 1]; /* NULL-terminated, for hw_http_request */
    size_t count;
} hw_headers;

void hw_headers_clear(hw_headers *headers);
#define HW_AUTO_HEADERS __attribute__((cleanup(hw_headers_clear)))

/* Refuses a malformed or repeated header, and one that frames the request or picks its host. */
int hw_headers_add(hw_headers *headers, const char *name, const char *value, hw_error *err);
/* Adds it unless there is one of that name. */
int hw_headers_add_default(hw_headers *headers, const char *name, const char *value, hw_error *err);

/* Whether `name` is in the NULL-terminated list, in any case. */
bool hw_header_is_among(const char *name, const char *const *names);
