#include "sandbox/transport/bridge.h"

#include <string.h>
#include <sys/param.h>

#include "sandbox/transport/channel.h"

/* Further requests wait in the sandbox's own memory. */
#define MAX_WORKERS 64

struct hw_bridge {
    hw_transport *transport;
    int64_t max_message;
    hw_bridge_handler handler;
    /* Held from taking a request until it is paid for, so that only one is ever unaccounted. */
    pthread_mutex_t intake;
    int closed_fd;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t wanted; /* for idle workers */
    pthread_t workers[MAX_WORKERS];
    size_t worker_count, idle;
    bool has_work, closed, draining;
    pthread_t
        socket_worker; /* reads the transport's pipe itself, which saves each call a wake-up */
    bool has_socket_worker, socket_has_ended;
    bool socket_is_busy; /* with a request, or owed a look for the last one */
    int rc;
    hw_error why;
};

static void *work(void *argument);

/* With the mutex held. */
static void close_down(hw_bridge *bridge)
{
    bridge->closed = true;
    hw_flag_raise(bridge->closed_fd);
    pthread_cond_broadcast(&bridge->wanted);
    if (bridge->draining)
        hw_flag_raise(bridge->handler.wake_fd);
}

/* With the mutex held. */
static void break_down(hw_bridge *bridge, int rc, const hw_error *why)
{
    bridge->rc = hw_fail(&bridge->why, rc, "%s", why->message);
    close_down(bridge);
    hw_flag_raise(bridge->handler.wake_fd);
}

/* With the mutex held. */
static bool is_settled(const hw_bridge *bridge)
{
    return bridge->closed ||
           (!bridge->has_work && !bridge->socket_is_busy && bridge->idle == bridge->worker_count);
}

static void notify(void *listener)
{
    hw_bridge *bridge = listener;
    HW_LOCK(&bridge->mutex);
    bridge->has_work = true;
    if (bridge->idle > 0) {
        pthread_cond_signal(&bridge->wanted);
    } else if (!bridge->closed && bridge->worker_count < MAX_WORKERS) {
        hw_error why;
        int rc = hw_thread_start(work, bridge, &bridge->workers[bridge->worker_count], &why);
        if (rc == 0) {
            bridge->worker_count++;
            bridge->idle++;
        } else if (bridge->worker_count == 0) {
            break_down(bridge, rc, &why);
        }
    }
}

static bool wait_for_work(hw_bridge *bridge)
{
    HW_LOCK(&bridge->mutex);
    while (!bridge->has_work && !bridge->closed)
        pthread_cond_wait(&bridge->wanted, &bridge->mutex);
    bridge->has_work = false;
    bridge->idle--;
    return !bridge->closed;
}

static bool is_closed(hw_bridge *bridge)
{
    HW_LOCK(&bridge->mutex);
    return bridge->closed;
}

/* All of it, unless it is an order that a NUL and bare bytes follow. It borrows them. */
static hw_buf json_part(const hw_buf *body)
{
    static const char order[] = "{\"transfer\"";
    hw_buf part = *body;
    if (strncmp(hw_buf_text(body), order, strlen(order)) == 0)
        part.size = strlen(body->data);
    return part;
}

static void pay_for(hw_request *request)
{
    hw_buf json = json_part(&request->body);
    size_t cost = hw_message_cost(&json) + request->body.size - json.size;
    if (hw_share_await(&request->share, cost, request->patience, &request->why) < 0) {
        hw_error_prepend(&request->why, "the request cannot be held");
        request->unreadable = true;
    }
}

static bool admit(hw_bridge *bridge, hw_request *request)
{
    HW_LOCK(&bridge->intake);
    bool more = false;
    bool taken = bridge->transport->ops->take(bridge->transport, request, &more);
    if (taken)
        pay_for(request);
    if (more)
        notify(bridge);
    return taken && !is_closed(bridge);
}

static void acknowledge(hw_transport *transport, const hw_json *message)
{
    /* Each unknown name costs a search, so the first one ends the list. */
    HW_JSON_EACH (id, hw_json_get(message, "ack"))
        if (!hw_json_text(id) || !transport->ops->acknowledge(transport, hw_json_text(id)))
            break;
}

/* False if the handler wants nothing more. Only text is kept, since replying may have to wait. */
static bool answer(hw_bridge *bridge, hw_request *request, bool on_socket, hw_buf *reply,
                   hw_share *share)
{
    HW_AUTO(hw_json) *message = NULL;
    hw_buf json = json_part(&request->body);
    bool faulty =
        request->unreadable || hw_message_parse_request(&json, &message, &request->why) < 0;
    size_t bare_size = request->body.size - MIN(json.size + 1, request->body.size);
    if (bare_size == 0)
        hw_buf_clear(&request->body);
    if (!faulty && bridge->transport->ops->acknowledge)
        acknowledge(bridge->transport, message);
    int64_t failed_step = bridge->handler.failed_step;
    if (failed_step && hw_json_int(hw_json_get(message, "step"), INT64_MAX) <= failed_step)
        faulty = hw_fail(&request->why, true,
                         "the call is from a thread or process that a failed step left behind");
    const hw_bridge_handler *handler = &bridge->handler;
    hw_file_order order = {
        .fields = faulty ? NULL : hw_json_get(message, "transfer"),
        .bare = bare_size ? request->body.data + json.size + 1 : NULL,
        .bare_size = bare_size,
        .socket = on_socket ? bridge->transport : NULL,
        .share = share,
    };
    HW_AUTO(hw_json) *response =
        order.fields
            ? handler->transfer(handler->context, &order)
            : handler->answer(handler->context, message, faulty ? request->why.message : NULL,
                              &(hw_call_shares){ &request->share, share });
    hw_buf_clear(&request->body);
    hw_json_write(reply, response);
    hw_buf_add_char(reply, '\n');
    return response;
}

static int send_reply(const hw_bridge *bridge, const char *id, bool on_socket, const hw_buf *reply,
                      hw_error *err)
{
    hw_transport *transport = bridge->transport;
    if (reply->failed)
        return hw_fail_memory(err);
    return on_socket ? hw_socket_reply(transport, reply, bridge->closed_fd, err)
                     : transport->ops->reply(transport, id, reply, err);
}

static void serve(hw_bridge *bridge, hw_request *request, bool on_socket)
{
    HW_AUTO_SHARE hw_share share = { .use = HW_MEMORY_RESULT };
    HW_AUTO_BUF hw_buf reply = { 0 };
    hw_error why;
    bool answered = answer(bridge, request, on_socket, &reply, &share);
    hw_share_release(&request->share);
    int rc =
        answered && request->id[0] ? send_reply(bridge, request->id, on_socket, &reply, &why) : 0;
    HW_LOCK(&bridge->mutex);
    if (rc < 0)
        break_down(bridge, rc, &why);
    else if (!answered)
        close_down(bridge);
}

static hw_request request_new(const hw_bridge *bridge)
{
    return (hw_request){ .share.use = HW_MEMORY_REQUEST,
                         .patience = hw_deadline_never(bridge->closed_fd) };
}

static void request_clear(hw_request *request)
{
    hw_buf_clear(&request->body);
    hw_share_release(&request->share);
}

/* With the mutex held. */
static void note_progress(const hw_bridge *bridge)
{
    if (bridge->draining && is_settled(bridge))
        hw_flag_raise(bridge->handler.wake_fd);
}

static void *work(void *argument)
{
    hw_bridge *bridge = argument;
    while (wait_for_work(bridge)) {
        hw_request request = request_new(bridge);
        if (admit(bridge, &request))
            serve(bridge, &request, false);
        request_clear(&request);

        HW_LOCK(&bridge->mutex);
        bridge->idle++;
        note_progress(bridge);
    }
    return NULL;
}

static bool claim_socket(hw_bridge *bridge)
{
    HW_LOCK(&bridge->mutex);
    bridge->socket_is_busy |= !bridge->draining;
    return bridge->socket_is_busy && !bridge->closed;
}

static void *work_on_socket(void *argument)
{
    hw_bridge *bridge = argument;
    int fd = bridge->transport->pipes.requests_fd;
    int rc = 0;
    while (rc != -EPIPE && hw_poll_one(fd, POLLIN, hw_deadline_never(bridge->closed_fd)) == 0 &&
           claim_socket(bridge)) {
        hw_request request = request_new(bridge);
        rc = hw_socket_take(bridge->transport, bridge->max_message, &request);
        if (rc == 0)
            pay_for(&request);
        if (rc == 0 && !is_closed(bridge))
            serve(bridge, &request, true);
        request_clear(&request);

        HW_LOCK(&bridge->mutex);
        bridge->socket_is_busy = false;
        bridge->socket_has_ended = rc == -EPIPE;
        note_progress(bridge);
    }
    return NULL;
}

int hw_bridge_open(hw_transport *transport, int64_t max_message, hw_bridge_handler handler,
                   hw_bridge **out, hw_error *err)
{
    HW_AUTO_FREE hw_bridge *bridge = malloc(sizeof *bridge);
    if (!bridge)
        return hw_fail_memory(err);
    *bridge = (hw_bridge){
        .transport = transport,
        .max_message = max_message,
        .handler = handler,
        .intake = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .wanted = PTHREAD_COND_INITIALIZER,
    };
    HW_AUTO_FD int closed_fd = -1;
    int rc = hw_flag_new(&closed_fd, err);
    bridge->closed_fd = closed_fd;
    if (rc == 0)
        rc = transport->ops->listen(transport, notify, bridge, err);
    if (rc < 0)
        return rc;
    (void)hw_fd_take(&closed_fd);
    if (transport->pipes.requests_fd >= 0) {
        rc = hw_thread_start(work_on_socket, bridge, &bridge->socket_worker, err);
        bridge->has_socket_worker = rc == 0;
    } else {
        notify(
            bridge); /* to have a worker ready, which also looks for what was sent between steps */
    }
    if (rc < 0)
        hw_bridge_free(HW_TAKE(bridge));
    else
        *out = HW_TAKE(bridge);
    return rc;
}

int hw_bridge_check(hw_bridge *bridge, hw_error *err)
{
    HW_LOCK(&bridge->mutex);
    return bridge->rc < 0 ? hw_fail(err, bridge->rc, "%s", bridge->why.message) : 0;
}

void hw_bridge_drain(hw_bridge *bridge)
{
    if (bridge->transport->ops->stop_listening(bridge->transport))
        notify(bridge);
    HW_LOCK(&bridge->mutex);
    struct pollfd socket = { bridge->transport->pipes.requests_fd, POLLIN, 0 };
    if (bridge->has_socket_worker && !bridge->socket_has_ended && !bridge->draining)
        bridge->socket_is_busy |= poll(&socket, 1, 0) > 0;
    bridge->draining = true;
}

bool hw_bridge_is_drained(hw_bridge *bridge)
{
    HW_LOCK(&bridge->mutex);
    return is_settled(bridge);
}

void hw_bridge_free(hw_bridge *bridge)
{
    if (!bridge)
        return;
    pthread_mutex_lock(&bridge->mutex);
    close_down(bridge);
    pthread_mutex_unlock(&bridge->mutex);
    (void)bridge->transport->ops->stop_listening(bridge->transport);
    for (size_t i = 0; i < bridge->worker_count; i++)
        pthread_join(bridge->workers[i], NULL);
    if (bridge->has_socket_worker)
        pthread_join(bridge->socket_worker, NULL);
    hw_fd_close(&bridge->closed_fd);
    free(bridge);
}
