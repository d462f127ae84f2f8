/* The Streamable HTTP transport. Each message has a connection of its own, and is sent once. */
#include <sys/param.h>

#include "tools/ending.h"
#include "tools/mcp/http_link.h"

#define FOREVER_MS (INT64_C(365) * 24 * 3600 * 1000)
#define SHORTEST_RETRY_MS 100
#define FAREWELL_MS 500

static int explain_status(long status, hw_error *err)
{
    if (status == 401 || status == 403)
        return hw_fail(err, -EACCES,
                       "it answered HTTP %ld; give it a valid token under `headers`, as in "
                       "Authorization: \"Bearer ${TOKEN}\"",
                       status);
    if (status == 404 || status == 405 || status / 100 == 3)
        return hw_fail(err, -EPROTO,
                       "it answered HTTP %ld; `url` must be its Streamable HTTP address, exactly, "
                       "which often ends in /mcp",
                       status);
    return hw_fail(err, -EPROTO, "it answered HTTP %ld", status);
}

static bool can_resume(const hw_mcp_trip *trip, int rc)
{
    const hw_mcp_revision *revision = trip->link->link.revision;
    return (rc == 0 || rc == -EIO) && !trip->exchange->response && trip->streams &&
           trip->response.status == 200 && trip->events.last_id.size > 0 &&
           !(revision && revision->stateless);
}

/* Before the stateless revision, a server may hang up and have us fetch the rest of its stream. */
static int resume(hw_mcp_trip *trip, hw_error *err)
{
    int64_t wait_ms = MAX(trip->events.retry_ms, SHORTEST_RETRY_MS);
    (void)hw_poll(NULL, 0, hw_deadline_within(trip->deadline, wait_ms));
    trip->verb = "GET";
    trip->message = NULL;
    int rc = hw_mcp_trip_make(trip, err);
    if (rc == 0 && trip->response.status != 200) /* which says nothing of the call */
        hw_json_free(HW_TAKE(trip->exchange->response));
    return rc;
}

static int http_exchange(hw_mcp_link *link, hw_mcp_exchange *exchange, hw_error *err)
{
    hw_mcp_http_link *h = (hw_mcp_http_link *)link;
    HW_AUTO_TRIP hw_mcp_trip trip = { h, "POST", exchange->request, exchange,
                                      .deadline = exchange->deadline };
    int rc = hw_mcp_trip_make(&trip, err);
    long status = trip.response.status;
    exchange->sent = trip.sent && (status / 100 != 4 || hw_ending_of_http(status) == HW_TOOL_BROKE);
    /* The specification says 404, but many servers say 400 of a session that they have lost. */
    bool named = hw_json_int(hw_json_get(exchange->response, "id"), -1) == exchange->id;
    if (h->session[0] && (status == 404 || (status == 400 && !named))) {
        link->broken = true;
        return hw_fail(err, -ESTALE, "it has ended our session; the next call starts a new one");
    }
    if (status == 401 || (status >= 300 && !exchange->response))
        return explain_status(status, err);

    while (can_resume(&trip, rc))
        rc = resume(&trip, err);
    if (rc == 0 && !exchange->response)
        return hw_fail(err, -EPROTO, "it closed the connection without an answer");
    return rc;
}

static int http_send(hw_mcp_link *link, const hw_json *message, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_TRIP hw_mcp_trip trip = { (hw_mcp_http_link *)link, "POST", message,
                                      .deadline = deadline };
    int rc = hw_mcp_trip_make(&trip, err);
    return rc == 0 && trip.response.status >= 300 ? explain_status(trip.response.status, err) : rc;
}

/* Ends with its stream. The tools then count as unwatched, and their next listing starts anew. */
static void *watch_stream(void *argument)
{
    hw_mcp_http_link *h = argument;
    HW_AUTO_TRIP hw_mcp_trip trip = {
        .link = h,
        .verb = h->subscription ? "POST" : "GET",
        .message = h->subscription,
        .deadline = hw_deadline_in(FOREVER_MS, h->stop_fd),
        .watches = !h->subscription,
    };
    (void)hw_mcp_trip_make(&trip, NULL);
    h->link.watching = false;
    h->watcher_busy = false;
    return NULL;
}

static void http_watch(hw_mcp_link *link, hw_json *subscription)
{
    hw_mcp_http_link *h = (hw_mcp_http_link *)link;
    HW_AUTO(hw_json) *request = subscription;
    if (h->watcher_busy)
        return;
    if (h->has_watcher)
        pthread_join(h->watcher, NULL);
    hw_json_free(h->subscription);
    h->subscription = HW_TAKE(request);
    h->watcher_busy = true;
    h->has_watcher = hw_thread_start(watch_stream, h, &h->watcher, NULL) == 0;
    if (!h->has_watcher)
        h->watcher_busy = false;
}

static void http_hang_up(hw_mcp_link *link)
{
    hw_flag_raise(((hw_mcp_http_link *)link)->stop_fd);
}

static void end_session(hw_mcp_http_link *h)
{
    HW_AUTO_TRIP hw_mcp_trip trip = { h, "DELETE", .deadline = hw_deadline_in(FAREWELL_MS, -1) };
    (void)hw_mcp_trip_make(&trip, NULL);
}

static void http_destroy(hw_mcp_link *link)
{
    hw_mcp_http_link *h = (hw_mcp_http_link *)link;
    if (h->has_watcher) {
        http_hang_up(link);
        pthread_join(h->watcher, NULL);
    }
    if (h->session[0])
        end_session(h);
    hw_json_free(h->subscription);
    hw_fd_close(&h->stop_fd);
    free(h);
    hw_http_stop();
}

static const hw_mcp_link_ops http_ops = {
    .exchange = http_exchange,
    .send = http_send,
    .watch = http_watch,
    .hang_up = http_hang_up,
    .destroy = http_destroy,
    .probe_ms = FOREVER_MS,
    .cancels_by_closing = true,
};

int hw_mcp_http_open(const hw_config *config, const hw_server_config *server, hw_mcp_link **out,
                     hw_error *err)
{
    HW_AUTO_FREE hw_mcp_http_link *h = calloc(1, sizeof *h);
    HW_AUTO_FD int stop_fd = -1;
    int rc = h ? hw_flag_new(&stop_fd, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_http_start(err);
    if (rc < 0)
        return rc;
    hw_mcp_link_init(&h->link, &http_ops, config, server);
    h->stop_fd = hw_fd_take(&stop_fd);
    *out = &HW_TAKE(h)->link;
    return 0;
}
