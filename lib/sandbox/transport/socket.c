#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "backends/common/hardening.h"
#include "backends/common/live_folder.h"
#include "base/os/file.h"
#include "sandbox/transport/transport.h"

#define INPUT "input"

typedef struct socket_transport {
    hw_transport base;
    hw_transport *stream;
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
    spec->wants_socket = true;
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
    hw_fd_close(&transport->socket_fd);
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

int hw_socket_new(const char *sandbox_name, const hw_sandbox_config *config, hw_transport **out,
                  hw_error *err)
{
    socket_transport *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (socket_transport){ .base = { .ops = &ops, .socket_fd = -1 }, .folder.fd = -1 };
    int rc = hw_stream_new(config, &self->stream, err);
    if (rc == 0)
        rc = make_input_folder(self, sandbox_name, err);
    if (rc < 0)
        (void)destroy(&self->base, NULL);
    else
        *out = &self->base;
    return rc == -ENOSPC ? hw_live_folder_fail_full(err) : rc;
}

/* ---- A request is one packet. A response is as many as it takes, and ends with a line break ----
 */

int hw_socket_take(int fd, int64_t max_message, hw_request *request)
{
    /* With no room for them, the kernel drops any descriptors that the guest has sent along. */
    char packet[HW_SOCKET_PACKET_SIZE];
    ssize_t size = recv(fd, packet, sizeof packet, MSG_DONTWAIT | MSG_TRUNC);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
    if (size > max_message)
        request->unreadable = hw_request_refuse_size(request, max_message);
    else if ((size_t)size > sizeof packet)
        request->unreadable =
            hw_fail(&request->why, true, "the request is too large for the socket");
    else
        hw_buf_add(&request->body, packet, (size_t)size);
    if (request->body.failed)
        request->unreadable = hw_fail_memory(&request->why);
    return 0;
}

int hw_socket_reply(int fd, const hw_buf *body, int cancel_fd, hw_error *err)
{
    for (size_t sent = 0; sent < body->size;) {
        size_t size = MIN(body->size - sent, HW_SOCKET_PACKET_SIZE);
        if (send(fd, body->data + sent, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
            sent += size;
        else if (errno != EAGAIN)
            return errno == EPIPE || errno == ECONNRESET
                       ? 0
                       : hw_fail_errno(err, "cannot send a response");
        else if (hw_poll_one(fd, POLLOUT, hw_deadline_never(cancel_fd)) < 0)
            break;
    }
    return 0;
}
