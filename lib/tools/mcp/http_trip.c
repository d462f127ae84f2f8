/* One request of Streamable HTTP: its headers, and a reply in JSON or as events. */
#include <string.h>

#include "mcp/header.h"
#include "tools/mcp/http_link.h"
#include "tools/mcp/mirror.h"

/* Stops a transfer whose response has come, since a server need not close the stream. */
#define ANSWERED (-EALREADY)

static void add_header(hw_json *headers, const char *name, const char *value)
{
    HW_AUTO_FREE char *header = hw_format("%s: %s", name, value);
    hw_json_append(headers, header ? hw_json_new_text(header) : NULL);
}

static void add_routing_headers(hw_json *headers, const hw_mcp_trip *trip)
{
    hw_rpc message = hw_rpc_read(trip->message);
    const char *name = hw_json_get_text(message.params, "name", NULL);
    if (message.method)
        add_header(headers, "Mcp-Method", message.method);
    if (!name || !trip->exchange)
        return;
    HW_AUTO_BUF hw_buf value = { 0 };
    hw_mcp_header_encode(&value, name);
    add_header(headers, "Mcp-Name", hw_buf_text(&value));
    hw_mcp_mirror_add(headers, trip->exchange->schema, hw_json_get(message.params, "arguments"));
}

static hw_json *new_headers(const hw_mcp_trip *trip)
{
    const hw_mcp_revision *revision = trip->link->link.revision;
    hw_json *headers = hw_json_new_array();
    for (const char *const *own = trip->link->link.server->headers; *own; own++)
        hw_json_append(headers, hw_json_new_text(*own));
    add_header(headers, "Accept", "application/json, text/event-stream");
    if (trip->message)
        add_header(headers, "Content-Type", "application/json");
    if (revision)
        add_header(headers, "MCP-Protocol-Version", revision->name);
    if (revision && revision->stateless)
        add_routing_headers(headers, trip);
    if (trip->link->session[0])
        add_header(headers, "Mcp-Session-Id", trip->link->session);
    if (trip->events.last_id.size > 0)
        add_header(headers, "Last-Event-ID", trip->events.last_id.data);
    return headers;
}

static bool succeeded(const hw_mcp_trip *trip)
{
    return trip->response.status / 100 == 2;
}

/* A refusal may come before the server has read the id. Any other answer must name it. */
static bool answers(const hw_mcp_trip *trip, const hw_rpc *message)
{
    if (!trip->exchange || trip->exchange->response)
        return false;
    if (trip->response.status / 100 == 4)
        return message->kind == HW_RPC_ERROR;
    return hw_json_int(message->id, -1) == trip->exchange->id;
}

static void take_message(hw_mcp_trip *trip, hw_json **message, size_t size)
{
    hw_rpc rpc = hw_rpc_read(*message);
    if (rpc.method) {
        hw_mcp_link_hear(&trip->link->link, &rpc, trip->deadline);
    } else if (answers(trip, &rpc)) {
        trip->exchange->response = HW_TAKE(*message);
        trip->exchange->response_size = size;
    }
}

static int take_text(hw_mcp_trip *trip, const char *text, size_t size, hw_error *err)
{
    HW_AUTO(hw_json) *message = NULL;
    if (hw_rpc_parse(text, size, &message, err) < 0)
        return hw_wrap(err, -EPROTO, "it sent a message that is not valid JSON");
    if (!hw_json_is(message, HW_JSON_ARRAY)) {
        take_message(trip, &message, size);
        return 0;
    }
    HW_JSON_EACH (item, message) {
        HW_AUTO(hw_json) *copy = hw_json_copy(item);
        take_message(trip, &copy, size);
    }
    return 0;
}

static int on_event(void *context, const hw_sse_event *event, hw_error *err)
{
    hw_mcp_trip *trip = context;
    if (event->size == 0 || strcmp(event->name, "message") != 0)
        return 0;
    int rc = take_text(trip, event->data, event->size, err);
    return rc == 0 && trip->exchange && trip->exchange->response ? ANSWERED : rc;
}

static void on_open(void *context)
{
    static const char stream[] = "text/event-stream";
    hw_mcp_trip *trip = context;
    hw_mcp_http_link *h = trip->link;
    char type[128];
    trip->streams = hw_http_header(&trip->response, "Content-Type", type, sizeof type) &&
                    strncmp(type, stream, strlen(stream)) == 0;
    if (!h->link.revision) /* this is `initialize` */
        (void)hw_http_header(&trip->response, "Mcp-Session-Id", h->session, sizeof h->session);
    if (trip->watches && trip->streams)
        h->link.watching = true;
}

static int on_line(void *context, const char *line, size_t size, hw_error *err)
{
    hw_mcp_trip *trip = context;
    if (trip->streams)
        return hw_sse_feed(&trip->events, line, size, err);
    hw_buf_add(&trip->body, line, size);
    if (trip->body.failed)
        return hw_fail_memory(err);
    return trip->body.size > trip->link->link.limit ? -EFBIG : 0;
}

static int transfer(hw_mcp_trip *trip, hw_error *err)
{
    HW_AUTO(hw_json) *headers = new_headers(trip);
    HW_AUTO_FREE const char **list = calloc(hw_json_count(headers) + 1, sizeof *list);
    HW_AUTO_FREE char *body = trip->message ? hw_json_print(trip->message) : NULL;
    if (!hw_json_is_whole(headers) || !list || (!body && strcmp(trip->verb, "POST") == 0))
        return hw_fail_memory(err);
    size_t count = 0;
    HW_JSON_EACH (header, headers)
        list[count++] = hw_json_text(header);

    hw_http_request request = {
        .method = trip->verb,
        .url = trip->link->link.server->url,
        .headers = list,
        .body = body,
        .body_size = body ? strlen(body) : 0,
        .max_body = trip->link->link.limit,
        .share = trip->exchange ? &trip->exchange->share : NULL,
        .on_open = on_open,
        .on_line = on_line,
        .context = trip,
    };
    int rc = hw_http_send(&request, trip->deadline, &trip->response, err);
    trip->sent |= trip->response.sent;
    return rc;
}

int hw_mcp_trip_make(hw_mcp_trip *trip, hw_error *err)
{
    hw_sse fresh = {
        .limit = trip->link->link.limit,
        .on_event = on_event,
        .context = trip,
        .last_id = trip->events.last_id,
        .retry_ms = trip->events.retry_ms,
    };
    hw_buf_add_text(&fresh.id, hw_buf_text(&fresh.last_id));
    trip->events.last_id = (hw_buf){ 0 };
    hw_mcp_trip_clear(trip);
    trip->response = (hw_http_response){ 0 };
    trip->events = fresh;

    int rc = transfer(trip, err);
    if (rc == -EFBIG)
        return hw_fail(err, rc, "it sent a message of over %s; raise sandbox.max_message",
                       hw_size_text((int64_t)trip->link->link.limit).text);
    if (rc < 0 || !trip->exchange)
        return rc == ANSWERED ? 0 : rc;
    if (!succeeded(trip))
        (void)take_text(trip, hw_buf_text(&trip->response.body), trip->response.body.size, NULL);
    return trip->body.size > 0 ? take_text(trip, trip->body.data, trip->body.size, err) : 0;
}

void hw_mcp_trip_clear(hw_mcp_trip *trip)
{
    hw_http_response_clear(&trip->response);
    hw_buf_clear(&trip->body);
    hw_sse_clear(&trip->events);
}
