/*
 * `stream`, with a shorter way for the usual call. The runner inherits two pipes as descriptors 3
 * and 4; runsc passes on only the standard ones, so there they are sent on stdin. They are not a
 * Unix socket, because a program could ask that about the host's network, and send descriptors on
 * it that block whoever closes them.
 *
 * A request is one Q frame, and its response one line; other bytes are dropped. A larger request, a
 * second at the same time, or one from another process goes through the relay. An interrupted
 * caller sends an empty frame, so that the host stops sending, and uses the relay from then on.
 */
#include <sys/stat.h>

#include "backends/common/hardening.h"
#include "backends/common/live_folder.h"
#include "base/os/file.h"
#include "sandbox/transport/channel.h"
#include "sandbox/transport/transport.h"

#define INPUT "input"
#define PIPE_CAPACITY 65536

typedef struct socket_transport {
    hw_transport base;
    hw_transport *stream;
    hw_id mark;
    hw_live_folder folder;
    char *input_path;
    hw_mount input;
} socket_transport;

static hw_transport *stream_of(const hw_transport *transport)
{
    return ((const socket_transport *)transport)->stream;
}

static void equip(hw_transport *transport, hw_container_spec *spec)
{
    socket_transport *self = (socket_transport *)transport;
    self->stream->ops->equip(self->stream, spec);
    self->input = (hw_mount){ self->input_path, HW_GUEST_INPUT, true };
    spec->mounts = &self->input;
    spec->mount_count = 1;
    spec->input_bytes = 0;
    spec->wants_call_pipes = true;
}

static int connect_to(hw_transport *self, hw_container *container, hw_deadline deadline,
                      hw_error *err)
{
    return stream_of(self)->ops->connect(stream_of(self), container, deadline, err);
}

static void describe(const hw_transport *self, hw_json *protections)
{
    stream_of(self)->ops->describe(stream_of(self), protections);
}

static void receive(hw_transport *self, const char *text, size_t size)
{
    stream_of(self)->incoming = self->incoming;
    stream_of(self)->ops->receive(stream_of(self), text, size);
}

static int start_listening(hw_transport *self, void (*notify)(void *), void *listener,
                           hw_error *err)
{
    return stream_of(self)->ops->listen(stream_of(self), notify, listener, err);
}

static bool stop_listening(hw_transport *self)
{
    return stream_of(self)->ops->stop_listening(stream_of(self));
}

static bool take(hw_transport *self, hw_request *request, bool *more)
{
    return stream_of(self)->ops->take(stream_of(self), request, more);
}

static int reply(hw_transport *self, const char *id, const hw_buf *body, hw_error *err)
{
    return stream_of(self)->ops->reply(stream_of(self), id, body, err);
}

static int destroy(hw_transport *transport, hw_error *err)
{
    HW_AUTO_FREE socket_transport *self = (socket_transport *)transport;
    if (self->stream)
        (void)self->stream->ops->destroy(self->stream, NULL);
    hw_fd_close(&transport->pipes.requests_fd);
    hw_fd_close(&transport->pipes.responses_fd);
    free(self->input_path);
    return hw_live_folder_remove(&self->folder, NULL, err);
}

static const hw_transport_ops ops = {
    .name = "socket",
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

static int make_input_folder(socket_transport *self, const char *sandbox_name, hw_error *err)
{
    int rc = hw_live_folder_create(&self->folder, sandbox_name, err);
    if (rc < 0)
        return rc;
    self->base.input_path = self->input_path = hw_path_join(self->folder.path, INPUT);
    if (!self->input_path)
        return hw_fail_memory(err);
    if (mkdir(self->input_path, 0755) < 0 || chmod(self->input_path, 0755) < 0)
        return hw_fail_errno(err, "cannot create %s", self->input_path);
    return 0;
}

int hw_socket_new(const char *sandbox_name, const hw_sandbox_config *config, hw_id mark,
                  hw_transport **out, hw_error *err)
{
    socket_transport *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (socket_transport){ .base = { .ops = &ops, .pipes = HW_NO_CALL_PIPES },
                                .mark = mark,
                                .folder.fd = -1 };
    int rc = hw_stream_new(config, &self->stream, err);
    if (rc == 0)
        rc = make_input_folder(self, sandbox_name, err);
    if (rc < 0)
        (void)destroy(&self->base, NULL);
    else
        *out = &self->base;
    return rc == -ENOSPC ? hw_live_folder_fail_full(err) : rc;
}

/*
 * A request is one frame, and any frame after it says that the caller has stopped waiting. Whatever
 * else a program writes there is dropped. A response ends with a line break.
 */

typedef struct arrival {
    size_t frames;
    hw_buf *first; /* or NULL */
} arrival;

static void drop(void *context, const char *data, size_t size)
{
    (void)context;
    (void)data;
    (void)size;
}

static void note_frame(void *context, const char *text, size_t size)
{
    arrival *found = context;
    if (found->frames++ == 0 && found->first && text)
        hw_buf_add(found->first, text, size);
}

/* A frame is written in one piece, and this empties the pipe, so none is cut in two. */
static int read_frames(const hw_transport *transport, arrival *found)
{
    char data[PIPE_CAPACITY];
    ssize_t size = read(transport->pipes.requests_fd, data, sizeof data);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? 0 : -EPIPE;
    hw_channel_reader reader = {
        .mark = ((const socket_transport *)transport)->mark,
        .max_message = sizeof data,
        .on_output = drop,
        .on_message = drop,
        .on_request = note_frame,
        .context = found,
    };
    hw_channel_reader_feed(&reader, data, (size_t)size);
    hw_channel_reader_clear(&reader);
    return 0;
}

int hw_socket_take(const hw_transport *transport, int64_t max_message, hw_request *request)
{
    arrival found = { .first = &request->body };
    int rc = read_frames(transport, &found);
    if (request->body.failed)
        request->unreadable = hw_fail_memory(&request->why);
    else if (request->body.size == 0)
        return rc < 0 ? rc : -EAGAIN;
    else if (request->body.size > (size_t)max_message)
        request->unreadable = hw_request_refuse_size(request, max_message);
    if (found.frames == 1)
        (void)hw_request_set_id(request, "0", 1);
    return 0;
}

void hw_socket_widen(const hw_transport *transport, size_t size)
{
    (void)fcntl(transport->pipes.requests_fd, F_SETPIPE_SZ, (int)size ?: PIPE_CAPACITY);
}

ssize_t hw_socket_read(const hw_transport *transport, void *data, size_t size, hw_deadline deadline)
{
    for (;;) {
        ssize_t got = read(transport->pipes.requests_fd, data, size);
        if (got >= 0 || errno != EAGAIN)
            return got > 0 ? got : -EPIPE;
        int rc = hw_poll_one(transport->pipes.requests_fd, POLLIN, deadline);
        if (rc < 0)
            return rc;
    }
}

/* False if the caller waits no more. */
static bool await_room(const hw_transport *transport, int cancel_fd)
{
    struct pollfd fds[] = { { transport->pipes.responses_fd, POLLOUT, 0 },
                            { transport->pipes.requests_fd, POLLIN, 0 } };
    arrival found = { 0 };
    return hw_poll(fds, HW_COUNT(fds), hw_deadline_never(cancel_fd)) == 0 &&
           (!fds[1].revents || read_frames(transport, &found) == 0) && found.frames == 0;
}

int hw_socket_reply(const hw_transport *transport, const hw_buf *body, int cancel_fd, hw_error *err)
{
    for (size_t sent = 0; sent < body->size;) {
        ssize_t put = write(transport->pipes.responses_fd, body->data + sent, body->size - sent);
        if (put >= 0)
            sent += (size_t)put;
        else if (errno != EAGAIN)
            return errno == EPIPE ? 0 : hw_fail_errno(err, "cannot send a response");
        else if (!await_room(transport, cancel_fd))
            break;
    }
    return 0;
}
