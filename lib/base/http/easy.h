/* Private to the HTTP module: what requests and bare connections share. */
#pragma once

#include <curl/curl.h>

#include "base/http/http.h"

typedef struct hw_easy {
    CURL *curl;
    CURLM *multi;
    char detail[CURL_ERROR_SIZE];
    int socket_errno; /* which libcurl does not keep */
    int64_t idle_ms;  /* see hw_http_request */
    bool has_heard;   /* for the callbacks to set when something arrives */
} hw_easy;

/* `easy` starts as { 0 }, must not move, and is the caller's to clear in every case. */
int hw_easy_init(hw_easy *easy, const char *url, const hw_http_route *route, hw_error *err);
/* What it opens its sockets with, unless that option is set again. */
curl_socket_t hw_easy_open_socket(void *easy, curlsocktype purpose, struct curl_sockaddr *to);
int hw_easy_perform(hw_easy *easy, hw_deadline deadline, hw_error *err);
void hw_easy_clear(hw_easy *easy);
