#include "server/http/common/request.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/c_locale.h"
#include "base/text.h"
#include "server/http/common/log.h"

/* As it is stored, parsed, printed and sent. */
#define RESPONSE_COPIES 4
#define ROOM_WITHIN_MS 10000

const char *http_request_header(const http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

typedef struct joined_header {
    const char *name;
    hw_buf values;
} joined_header;

static enum MHD_Result join_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    joined_header *header = context;
    if (hw_strcasecmp(name, header->name) == 0)
        hw_buf_printf(&header->values, "%s%s", header->values.size ? "," : "", value ?: "");
    return MHD_YES;
}

/* Several of `tracestate` are one list, and several of `traceparent` are invalid. */
hw_trace_context http_request_trace(const http_request *request)
{
    joined_header headers[] = { { .name = "traceparent" }, { .name = "tracestate" } };
    for (size_t i = 0; i < HW_COUNT(headers); i++)
        (void)MHD_get_connection_values(request->connection, MHD_HEADER_KIND, join_header,
                                        &headers[i]);
    hw_trace_context trace =
        hw_trace_context_parse(hw_buf_text(&headers[0].values), hw_buf_text(&headers[1].values));
    for (size_t i = 0; i < HW_COUNT(headers); i++)
        hw_buf_clear(&headers[i].values);
    return trace;
}

const char *http_request_query(const http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

int http_number_read(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
                     hw_error *err)
{
    if (!text)
        return 0;
    size_t digits = strspn(text, "0123456789");
    int64_t value = strtoll(text, NULL, 10);
    if (digits == 0 || text[digits] || value < min || value > max)
        return hw_fail(err, -EINVAL, "%s must be a whole number from %" PRId64 " to %" PRId64, name,
                       min, max);
    *out = value;
    return 0;
}

int http_request_json(const http_request *request, hw_json **out, hw_error *err)
{
    const char *text = request->body.size ? request->body.data : "{}";
    size_t size = request->body.size ?: 2;
    size_t mark = hw_utf8_mark_size(text);
    HW_AUTO(hw_json) *body = NULL;
    if (hw_json_parse(text + mark, size - mark, NULL, &body, err) < 0)
        return hw_wrap(err, -EINVAL, "the body cannot be read as JSON");
    if (!hw_json_is(body, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "the body must be a JSON object");
    *out = HW_TAKE(body);
    return 0;
}

int http_reply_header(http_request *request, const char *name, const char *value, hw_error *err)
{
    const char *earlier = MHD_get_response_header(request->response, name);
    if (earlier)
        (void)MHD_del_response_header(request->response, name, earlier);
    if (MHD_add_response_header(request->response, name, value) != MHD_YES)
        return hw_fail(err, -EIO, "the header %s cannot be set", name);
    return 0;
}

int http_reply_with(http_request *request, unsigned status, const char *type,
                    struct MHD_Response *response, hw_error *err)
{
    static const char *const defaults[][2] = {
        { "Cache-Control", "no-store" },
        { "Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox" },
        { "Referrer-Policy", "no-referrer" },
        { "X-Content-Type-Options", "nosniff" },
    };
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = response;
    request->status = status;
    int rc = response ? 0 : hw_fail_memory(err);
    if (rc == 0 && type)
        rc = http_reply_header(request, "Content-Type", type, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(defaults); i++)
        rc = http_reply_header(request, defaults[i][0], defaults[i][1], err);
    return rc;
}

int http_reply(http_request *request, unsigned status, const char *type, const char *data,
               size_t size, hw_error *err)
{
    return http_reply_with(
        request, status, type,
        MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY), err);
}

int http_reply_text(http_request *request, unsigned status, const char *json, hw_error *err)
{
    return json ? http_reply(request, status, "application/json", json, strlen(json), err)
                : hw_fail_memory(err);
}

int http_reply_json(http_request *request, unsigned status, const hw_json *json, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(json);
    return http_reply_text(request, status, text, err);
}

int http_reply_file(http_request *request, int fd, hw_error *err)
{
    struct stat status;
    struct MHD_Response *response =
        fstat(fd, &status) == 0 ? MHD_create_response_from_fd64((uint64_t)status.st_size, fd)
                                : NULL;
    if (!response)
        hw_fd_close(&fd);
    return http_reply_with(request, 200, "application/octet-stream", response, err);
}

static const struct problem {
    int code;
    unsigned status;
    const char *name, *title;
    const char *header, *value;
} problems[] = {
    { EINVAL, 400, "invalid", "The request is not valid", NULL, NULL },
    { ENOKEY, 401, "unauthorized", "A valid token is needed", "WWW-Authenticate", "Bearer" },
    { EPERM, 403, "forbidden", "This is not allowed", NULL, NULL },
    { ENOENT, 404, "not-found", "There is no such thing", NULL, NULL },
    { EBADRQC, 405, "wrong-method", "The path does not take this method", NULL, NULL },
    { EALREADY, 409, "settled", "It is already settled", NULL, NULL },
    { ESTALE, 409, "changed", "It has changed since it was read", NULL, NULL },
    { EBUSY, 409, "in-use", "It is in use", NULL, NULL },
    { EFBIG, 413, "too-large", "The body is too large", NULL, NULL },
    { EEXIST, 422, "key-reused", "The key belongs to another request", NULL, NULL },
    { EAGAIN, 429, "busy", "The service is busy", "Retry-After", "1" },
    { ESHUTDOWN, 503, "draining", "The service is shutting down", "Retry-After", "5" },
    { 0, 500, "internal", "The service has failed", NULL, NULL },
};

int http_reply_problem(http_request *request, int rc, const hw_error *why)
{
    const struct problem *problem = problems;
    while (problem->code && problem->code != -rc)
        problem++;
    if (!problem->code)
        http_log_say("error", "failure", why->message);

    char type[64];
    (void)snprintf(type, sizeof type, "urn:hatchway:problem:%s", problem->name);
    HW_AUTO(hw_json) *document = hw_json_new_object();
    hw_json_put_text(document, "type", type);
    hw_json_put_text(document, "title", problem->title);
    hw_json_put_int(document, "status", problem->status);
    hw_json_put_text(document, "detail",
                     problem->code ? why->message : "the service's log has the cause");
    http_conceal(request->service, document);
    HW_AUTO_FREE char *text = hw_json_print(document);
    if (!text)
        return -ENOMEM;
    rc = http_reply(request, problem->status, "application/problem+json", text, strlen(text), NULL);
    if (rc == 0 && problem->header)
        rc = http_reply_header(request, problem->header, problem->value, NULL);
    return rc;
}

int http_reply_reserve(http_request *request, size_t bytes, hw_error *err)
{
    request->share.use = HW_MEMORY_DOWNLOAD;
    int rc = hw_share_await(&request->share, bytes, hw_deadline_in(ROOM_WITHIN_MS, -1), err);
    return rc < 0 ? hw_wrap(err, -EAGAIN, "the response cannot be held") : 0;
}

int http_reply_make_room(http_request *request, hw_run *run, hw_error *err)
{
    return http_reply_reserve(request, RESPONSE_COPIES * hw_run_stored_size(run), err);
}
