/*
 * The container's first process relays calls: "NAME REQUEST" in Q frames, and "NAME RESPONSE" in an
 * R message. A caller that writes the line "?" to the relay gets a name, and may then send requests
 * of one frame itself, as the runner does. A program's own Q frames meet the same gate.
 */
#include "sandbox/transport/transport.h"

#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "sandbox/transport/channel.h"

/*
 * Reading never stops, because output and the result share the stream. The guest's relay keeps well
 * within these. Past the first, a request is refused; past the second, which is more refusals than
 * a run survives, it is dropped.
 */
#define MESSAGES_QUEUED 5
#define MAX_QUEUED 2048
/* A tmpfs rounds each file up to a page. */
#define LARGEST_PAGE 65536

typedef struct queued_request {
    STAILQ_ENTRY(queued_request) link;
    hw_request request;
} queued_request;

typedef struct stream {
    hw_transport base;
    const hw_sandbox_config *config;
    hw_container *container;

    pthread_mutex_t mutex; /* guards the rest */
    STAILQ_HEAD(, queued_request) queue;
    size_t queued, queued_bytes;
    size_t admitted;        /* how many of those may be taken */
    void (*notify)(void *); /* NULL unless listening */
    void *listener;
} stream;

static void equip(hw_transport *transport, hw_container_spec *spec)
{
    spec->uid = HW_GUEST_ID;
    spec->gid = HW_GUEST_ID;
    const hw_sandbox_config *config = ((stream *)transport)->config;
    spec->workspace_bytes = config->workspace_bytes;
    spec->input_bytes = config->files.max_input_bytes + config->files.max_transfer_bytes +
                        2 * config->files.max_count * LARGEST_PAGE;
}

static int connect_to(hw_transport *transport, hw_container *container, hw_deadline deadline,
                      hw_error *err)
{
    (void)deadline;
    (void)err;
    ((stream *)transport)->container = container;
    return 0;
}

static void describe(const hw_transport *transport, hw_json *protections)
{
    (void)transport;
    char user[32];
    (void)snprintf(user, sizeof user, "%d:%d", HW_GUEST_ID, HW_GUEST_ID);
    if (!hw_json_get(protections, "user")) /* unless the backend chose another */
        hw_json_put_text(protections, "user", user);
    hw_json_put_text(protections, "workspace", "own size");
}

/* The message is a name, a space and the request. */
static int unpack(const stream *self, const char *text, size_t size, hw_request *request)
{
    int64_t limit = self->config->max_message_bytes;
    const char *space = text ? memchr(text, ' ', size) : NULL;
    if (text && (!space || hw_request_set_id(request, text, (size_t)(space - text)) < 0))
        return hw_fail(&request->why, -EINVAL, "the request has no usable name");
    size_t body_size = space ? size - (size_t)(space + 1 - text) : SIZE_MAX;
    if (!space || body_size > (size_t)limit)
        return hw_request_refuse_size(request, limit);
    if (self->queued_bytes + body_size > MESSAGES_QUEUED * (size_t)limit)
        return hw_fail(&request->why, -ENOBUFS, "too many requests are in flight");
    hw_buf_add(&request->body, space + 1, body_size);
    return request->body.failed ? hw_fail_memory(&request->why) : 0;
}

/* A dot, a number and a space: no request has such a name. */
static bool is_for_transfer(const char *text)
{
    size_t digits = text[0] == '.' ? strspn(text + 1, "0123456789") : 0;
    return digits > 0 && text[1 + digits] == ' ';
}

static void fill_transfer(hw_transfer_buffer *incoming, const char *text, size_t size)
{
    size_t name_size = incoming ? strlen(incoming->name) : 0;
    if (!incoming || incoming->is_whole || strncmp(text, incoming->name, name_size) != 0)
        return;
    hw_buf_add(&incoming->data, text + name_size, size - name_size);
    incoming->is_whole = size == name_size;
}

static void receive(hw_transport *transport, const char *text, size_t size)
{
    stream *self = (stream *)transport;
    if (text && is_for_transfer(text)) {
        fill_transfer(transport->incoming, text, size);
        return;
    }
    pthread_mutex_lock(&self->mutex);
    queued_request *fresh = self->queued < MAX_QUEUED ? calloc(1, sizeof *fresh) : NULL;
    if (fresh) {
        fresh->request.unreadable = unpack(self, text, size, &fresh->request) < 0;
        STAILQ_INSERT_TAIL(&self->queue, fresh, link);
        self->queued++;
        self->queued_bytes += fresh->request.body.size;
    }
    if (self->notify)
        self->admitted = self->queued;
    pthread_mutex_unlock(&self->mutex);
    /* Only the step's own thread receives, listens and stops listening. */
    if (self->notify)
        self->notify(self->listener);
}

static int start_listening(hw_transport *transport, void (*notify)(void *), void *listener,
                           hw_error *err)
{
    (void)err;
    stream *self = (stream *)transport;
    pthread_mutex_lock(&self->mutex);
    self->notify = notify;
    self->listener = listener;
    bool has_waiting = (self->admitted = self->queued) > 0;
    pthread_mutex_unlock(&self->mutex);
    if (has_waiting)
        notify(listener);
    return 0;
}

static bool stop_listening(hw_transport *transport)
{
    stream *self = (stream *)transport;
    HW_LOCK(&self->mutex);
    self->notify = NULL;
    return self->admitted > 0;
}

static bool take(hw_transport *transport, hw_request *request, bool *more)
{
    stream *self = (stream *)transport;
    HW_LOCK(&self->mutex);
    *more = self->admitted > 1;
    if (self->admitted == 0)
        return false;
    HW_AUTO_FREE queued_request *first = STAILQ_FIRST(&self->queue);
    STAILQ_REMOVE_HEAD(&self->queue, link);
    self->admitted--;
    self->queued--;
    self->queued_bytes -= first->request.body.size;
    first->request.share = request->share;
    first->request.patience = request->patience;
    *request = first->request;
    return true;
}

/* A guest that does not read holds this up until its step ends, and the container with it. */
static int reply(hw_transport *transport, const char *id, const hw_buf *body, hw_error *err)
{
    stream *self = (stream *)transport;
    HW_AUTO_BUF hw_buf message = { 0 };
    hw_buf_printf(&message, "%s ", id);
    hw_buf_add(&message, body->data, body->size);
    int rc = hw_channel_send(self->container, HW_MESSAGE_RESPONSE, &message,
                             hw_deadline_in(self->config->max_lifetime_ms, -1));
    /* Why the container went is for the step to find out. */
    if (rc == 0 || rc == -EPIPE)
        return 0;
    return hw_fail(err, rc, "cannot send a response: %s", strerrordesc_np(-rc));
}

static int destroy(hw_transport *transport, hw_error *err)
{
    (void)err;
    HW_AUTO_FREE stream *self = (stream *)transport;
    for (queued_request *a = STAILQ_FIRST(&self->queue), *next; a; a = next) {
        next = STAILQ_NEXT(a, link);
        hw_buf_clear(&a->request.body);
        free(a);
    }
    return 0;
}

static const hw_transport_ops ops = {
    .name = "stream",
    .equip = equip,
    .connect = connect_to,
    .describe = describe,
    .receive = receive,
    .listen = start_listening,
    .stop_listening = stop_listening,
    .take = take,
    .reply = reply,
    .destroy = destroy,
};

int hw_stream_new(const hw_sandbox_config *config, hw_transport **out, hw_error *err)
{
    stream *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (stream){
        .base = { .ops = &ops, .pipes = HW_NO_CALL_PIPES },
        .config = config,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .queue = STAILQ_HEAD_INITIALIZER(self->queue),
    };
    *out = &self->base;
    return 0;
}
