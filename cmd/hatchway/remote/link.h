/* The way to a service: its address, the token, and requests that go there. */
#pragma once

#include "base/http/http.h"
#include "base/http/trace_context.h"
#include "cmd/hatchway/output/console.h"

#define CLI_MAX_DOCUMENT ((size_t)256 << 20)

/* Start from { 0 }. */
typedef struct cli_link {
    const char *address; /* as it was given */
    char *base;          /* of its URLs */
    hw_http_route route;
    char *authorization;    /* the header, or NULL */
    bool is_cleartext;      /* TCP without TLS */
    bool has_warned;        /* of that */
    bool has_http;          /* owes hw_http_stop() */
    hw_trace_context trace; /* that its requests belong to; it may stay unset */
    cli_console *console;   /* set it before the first request */
} cli_link;

/* Connects to nothing yet. `ca_file` may be NULL. Clear it even after a failure. */
int cli_link_init(cli_link *link, const char *address, const char *ca_file, hw_error *err);
void cli_link_clear(cli_link *link);

typedef struct cli_link_request {
    const char *method, *path;
    const char *header; /* one more, or NULL */
    const char *body;   /* JSON, or NULL */
    size_t max_body;    /* of the response; 0 for CLI_MAX_DOCUMENT */
    /* As in hw_http_request. */
    const int *save_fd;
    int (*on_line)(void *context, const char *line, size_t size, hw_error *err);
    void *context;
} cli_link_request;

/*
 * Any status but 2xx fails: with -EINVAL if the request is at fault, and with -EAGAIN if, as when
 * no answer came, the same one may do better later.
 */
int cli_link_send(cli_link *link, const cli_link_request *sent, hw_deadline deadline,
                  hw_http_response *response, hw_error *err);

/* Brings a run's files here. The service is trusted with no path, and with no size. */

HW_DEFINE_CLEANUP(hw_output, hw_output_free)

/* Opens the option `output`, if there is one. */
int cli_download_prepare(const hw_json *options, hw_output **out, hw_error *err);

typedef struct cli_download {
    cli_link *link;
    const char *run_path; /* "/v1/runs/ID" */
    hw_output *output;    /* NULL if the files are not wanted */
    const char *output_path;
    int cancel_fd;
} cli_download;

/* Saves the files, and rewrites `result` into what a local run would have given. */
void cli_download_files(const cli_download *download, hw_json *result);
