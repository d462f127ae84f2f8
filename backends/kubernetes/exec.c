#include "backends/kubernetes/exec.h"

#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>
#include <wslay/wslay.h>

#include "backends/kubernetes/manifest.h"
#include "base/digest.h"

#define READ_SIZE 65536
#define MAX_REFUSAL 4096
#define REFUSAL_TIMEOUT_MS 2000
#define PONG_TIMEOUT_MS 5000
/* As in client-go. */
#define PING_INTERVAL_MS 5000
#define SWITCHING_PROTOCOLS 101
/* From RFC 6455. */
#define NONCE_SIZE 16
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
/* v5 only adds a way to close one channel, so either will do. */
#define NEWER "v5.channel.k8s.io"
#define OLDER "v4.channel.k8s.io"

/* The server holds a whole message in memory, and refuses one of over 32 MiB. */
#define MAX_INPUT_PER_MESSAGE ((size_t)1 << 16)
#define MAX_STATUS 4096

enum {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_STATUS
};

typedef struct wslay_frame_context framer;
HW_DEFINE_CLEANUP(framer, wslay_frame_context_free)

/* ---- To the pod ---- */

static ssize_t append(const uint8_t *data, size_t size, int flags, void *context)
{
    (void)flags;
    hw_buf *out = context;
    hw_buf_add(out, data, size);
    return out->failed ? -1 : (ssize_t)size;
}

static int make_mask(uint8_t *mask, size_t size, void *context)
{
    (void)context;
    return hw_random(mask, size, NULL) < 0 ? -1 : 0;
}

static int pack(hw_buf *out, uint8_t opcode, const hw_buf *payload)
{
    static const struct wslay_frame_callbacks callbacks = { append, NULL, make_mask };
    HW_AUTO(framer) *wslay = NULL;
    struct wslay_frame_iocb frame = {
        .fin = 1,
        .opcode = opcode,
        .mask = 1,
        .payload_length = payload->size,
        .data = (const uint8_t *)hw_buf_text(payload),
        .data_length = payload->size,
    };
    if (payload->failed || wslay_frame_context_init(&wslay, &callbacks, out) != 0)
        return -ENOMEM;
    return wslay_frame_send(wslay, &frame) == (ssize_t)payload->size ? 0 : -ENOMEM;
}

int hw_frames_pack_input(hw_buf *out, const void *data, size_t size)
{
    int rc = 0;
    for (size_t done = 0; rc == 0 && done < size; done += MAX_INPUT_PER_MESSAGE) {
        HW_AUTO_BUF hw_buf message = { 0 };
        hw_buf_add_char(&message, CHANNEL_STDIN);
        hw_buf_add(&message, (const char *)data + done, MIN(size - done, MAX_INPUT_PER_MESSAGE));
        rc = pack(out, WSLAY_BINARY_FRAME, &message);
    }
    return rc;
}

int hw_frames_pack_pong(hw_buf *out, const hw_buf *ping)
{
    return pack(out, WSLAY_PONG, ping);
}

/* ---- From the pod ---- */

static ssize_t give(uint8_t *data, size_t room, int flags, void *context)
{
    (void)flags;
    hw_frames *frames = context;
    size_t size = MIN(room, frames->unread_size);
    memcpy(data, frames->unread, size);
    frames->unread += size;
    frames->unread_size -= size;
    return size > 0 ? (ssize_t)size : -1;
}

static void take_data(hw_frames *frames, const char *data, size_t size, hw_output_fn *sink,
                      void *context)
{
    if (!frames->has_channel && size > 0) {
        frames->has_channel = true;
        frames->channel = (unsigned char)*data++;
        size--;
    }
    if (size == 0)
        return;
    bool is_output = frames->channel == CHANNEL_STDOUT || frames->channel == CHANNEL_STDERR;
    frames->has_output |= is_output;
    if (is_output)
        sink(context, frames->channel == CHANNEL_STDOUT ? HW_STDOUT : HW_STDERR, data, size);
    else if (frames->channel == CHANNEL_STATUS)
        hw_buf_add(&frames->status, data, MIN(size, MAX_STATUS - frames->status.size));
}

static int take_piece(hw_frames *frames, const struct wslay_frame_iocb *piece, hw_output_fn *sink,
                      void *context)
{
    bool is_first = frames->frame_done == 0;
    frames->frame_done += piece->data_length;
    bool is_last = frames->frame_done == piece->payload_length;
    if (is_last)
        frames->frame_done = 0;

    switch (piece->rsv ? UINT8_MAX : piece->opcode) {
    case WSLAY_BINARY_FRAME:
    case WSLAY_CONTINUATION_FRAME:
        take_data(frames, (const char *)piece->data, piece->data_length, sink, context);
        frames->has_channel &= !(is_last && piece->fin);
        return 0;
    case WSLAY_PING:
        if (is_first)
            hw_buf_clear(&frames->ping);
        hw_buf_add(&frames->ping, piece->data, piece->data_length);
        frames->owes_pong = is_last;
        return 0;
    case WSLAY_PONG:
        return 0;
    case WSLAY_CONNECTION_CLOSE:
        return -EPIPE;
    default:
        return -EPROTO;
    }
}

int hw_frames_feed(hw_frames *frames, const char *data, size_t size, hw_output_fn *sink,
                   void *context)
{
    static const struct wslay_frame_callbacks callbacks = { .recv_callback = give };
    if (!frames->wslay && wslay_frame_context_init(&frames->wslay, &callbacks, frames) != 0)
        return -ENOMEM;
    frames->unread = data;
    frames->unread_size = size;
    int rc = 0;
    while (rc == 0) {
        struct wslay_frame_iocb piece = { 0 };
        ssize_t got = wslay_frame_recv(frames->wslay, &piece);
        if (got >= 0)
            rc = take_piece(frames, &piece, sink, context);
        else if (got != WSLAY_ERR_WANT_READ)
            rc = -EPROTO;
        else if (frames->unread_size == 0)
            break;
    }
    return rc;
}

void hw_frames_clear(hw_frames *frames)
{
    wslay_frame_context_free(frames->wslay);
    hw_buf_clear(&frames->status);
    hw_buf_clear(&frames->ping);
}

typedef struct upgrade {
    hw_exec *exec;
    const char *server, *path, *key;
    hw_deadline deadline;
} upgrade;

/* The rest of a refusal, as far as it comes soon. */
static void read_body(hw_connection *connection, hw_deadline deadline, hw_http_response *response)
{
    char length[24] = "";
    size_t size = hw_http_header(response, "Content-Length", length, sizeof length)
                      ? MIN(strtoul(length, NULL, 10), MAX_REFUSAL)
                      : MAX_REFUSAL;
    while (response->body.size < size && !response->body.failed) {
        char data[MAX_REFUSAL];
        ssize_t got = hw_connection_read(connection, data, size - response->body.size);
        if (got > 0)
            hw_buf_add(&response->body, data, (size_t)got);
        else if (got != -EAGAIN || hw_poll_one(hw_connection_fd(connection), POLLIN, deadline) < 0)
            return;
    }
}

/* libcurl cannot hand over a connection after an upgrade, so the request is written here. */
static void write_request(const upgrade *u, const char *authorization, hw_buf *out)
{
    const char *host = strstr(u->server, "//") + 2;
    const char *prefix = strchrnul(host, '/');
    hw_buf_printf(out,
                  "GET %s%s HTTP/1.1\r\nHost: %.*s\r\nUser-Agent: hatchway\r\n"
                  "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                  "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Protocol: " NEWER ", " OLDER "\r\n",
                  prefix, u->path, (int)(prefix - host), host, u->key);
    if (authorization)
        hw_buf_printf(out, "%s\r\n", authorization);
    hw_buf_add_text(out, "\r\n");
}

static int send_upgrade(void *context, const hw_http_route *route, const char *authorization,
                        hw_http_response *response, hw_error *err)
{
    const upgrade *u = context;
    HW_AUTO_SECRET hw_buf request = { 0 };
    write_request(u, authorization, &request);
    HW_AUTO(hw_connection) *connection = NULL;
    int rc = request.failed ? hw_fail_memory(err)
                            : hw_connection_open(u->server, route, u->deadline, &connection, err);
    if (rc < 0)
        return rc;
    rc = hw_connection_write(connection, request.data, request.size, u->deadline);
    if (rc == 0)
        rc = hw_connection_read_head(connection, u->deadline, &response->headers);
    if (rc < 0)
        return hw_fail(err, rc, "%s", strerrordesc_np(-rc));
    response->status = strtol(strchrnul(hw_buf_text(&response->headers), ' '), NULL, 10);
    if (response->status == SWITCHING_PROTOCOLS)
        u->exec->connection = HW_TAKE(connection);
    else
        read_body(connection, hw_deadline_within(u->deadline, REFUSAL_TIMEOUT_MS), response);
    return 0;
}

static bool is_accepted(const hw_http_response *response, const char *key)
{
    HW_AUTO_BUF hw_buf proof = { 0 };
    HW_AUTO_BUF hw_buf wanted = { 0 };
    unsigned char digest[SHA_DIGEST_LENGTH];
    hw_buf_printf(&proof, "%s" ACCEPT_SUFFIX, key);
    if (!SHA1((const unsigned char *)hw_buf_text(&proof), proof.size, digest))
        return false;
    hw_base64_encode(&wanted, digest, sizeof digest);
    char accept[64];
    char protocol[64];
    return hw_http_header(response, "Sec-WebSocket-Accept", accept, sizeof accept) &&
           strcmp(accept, hw_buf_text(&wanted)) == 0 &&
           hw_http_header(response, "Sec-WebSocket-Protocol", protocol, sizeof protocol) &&
           (strcmp(protocol, NEWER) == 0 || strcmp(protocol, OLDER) == 0);
}

/* Skipped while input is backed up: the connection is not idle then, and a ping must not wait. */
static void send_ping(hw_exec *exec)
{
    if (pthread_mutex_trylock(&exec->sending) != 0)
        return;
    HW_AUTO_BUF hw_buf ping = { 0 };
    struct pollfd room = { .fd = hw_connection_fd(exec->connection), .events = POLLOUT };
    if (poll(&room, 1, 0) == 1 && pack(&ping, WSLAY_PING, &(hw_buf){ 0 }) == 0)
        (void)hw_connection_write(exec->connection, ping.data, ping.size,
                                  hw_deadline_in(PONG_TIMEOUT_MS, exec->stop_fd));
    pthread_mutex_unlock(&exec->sending);
}

/* A load balancer closes a connection that is idle. Between steps no other thread attends to it. */
static void *keep_pinging(void *argument)
{
    hw_exec *exec = argument;
    int64_t interval_ms = exec->ping_interval_ms ? exec->ping_interval_ms : PING_INTERVAL_MS;
    while (hw_poll(NULL, 0, hw_deadline_in(interval_ms, exec->stop_fd)) == -ETIMEDOUT)
        send_ping(exec);
    return NULL;
}

static int start_pinging(hw_exec *exec, hw_error *err)
{
    int rc = hw_flag_new(&exec->stop_fd, err);
    if (rc < 0)
        return rc;
    rc = hw_thread_start(keep_pinging, exec, &exec->pinger, err);
    exec->is_pinging = rc == 0;
    if (rc < 0)
        hw_fd_close(&exec->stop_fd);
    return rc;
}

int hw_exec_open(hw_exec *exec, hw_kube *kube, const char *pod, const char *const *argv,
                 hw_deadline deadline, hw_error *err)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    hw_buf_printf(&path, "%s/%s/exec?container=" HW_POD_CONTAINER "&stdin=1&stdout=1&stderr=1",
                  kube->pods, pod);
    for (; *argv; argv++) {
        hw_buf_add_text(&path, "&command=");
        hw_http_escape(&path, *argv);
    }
    unsigned char nonce[NONCE_SIZE];
    int rc = hw_random(nonce, sizeof nonce, err);
    if (rc < 0)
        return rc;
    HW_AUTO_BUF hw_buf key = { 0 };
    hw_base64_encode(&key, nonce, sizeof nonce);
    if (path.failed || key.failed)
        return hw_fail_memory(err);

    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    upgrade u = { exec, kube->kubeconfig.server, path.data, key.data, deadline };
    rc = hw_kube_attempt(kube, send_upgrade, &u, deadline, &response, err);
    if (rc == 0 && response.status != SWITCHING_PROTOCOLS)
        rc = hw_kube_refusal(&response, err);
    if (rc == 0 && !is_accepted(&response, key.data))
        rc = hw_fail(err, -EPROTO, "the API server, or a proxy before it, does not speak " OLDER);
    if (rc == 0)
        rc = start_pinging(exec, err);
    return rc < 0 ? hw_wrap(err, rc, "exec in the pod") : 0;
}

/* The reader never waits for a writer, who may be waiting for it. The pong then goes later. */
static void answer_ping(hw_exec *exec)
{
    if (!exec->frames.owes_pong || pthread_mutex_trylock(&exec->sending) != 0)
        return;
    HW_AUTO_BUF hw_buf pong = { 0 };
    if (hw_frames_pack_pong(&pong, &exec->frames.ping) == 0)
        (void)hw_connection_write(exec->connection, pong.data, pong.size,
                                  hw_deadline_in(PONG_TIMEOUT_MS, -1));
    exec->frames.owes_pong = false;
    pthread_mutex_unlock(&exec->sending);
}

int hw_exec_read(hw_exec *exec, hw_output_fn *sink, void *context)
{
    char data[READ_SIZE];
    ssize_t got = exec->ended ? 0 : hw_connection_read(exec->connection, data, sizeof data);
    if (got == -EAGAIN) {
        answer_ping(exec);
        return -EAGAIN;
    }
    exec->ended = got <= 0 || hw_frames_feed(&exec->frames, data, (size_t)got, sink, context) < 0;
    return exec->ended ? -EPIPE : 0;
}

int hw_exec_write(hw_exec *exec, const void *data, size_t size, hw_deadline deadline)
{
    HW_AUTO_BUF hw_buf frames = { 0 };
    int rc = hw_frames_pack_input(&frames, data, size);
    if (rc < 0)
        return rc;
    HW_LOCK(&exec->sending);
    return hw_connection_write(exec->connection, frames.data, frames.size, deadline);
}

void hw_exec_clear(hw_exec *exec)
{
    if (exec->is_pinging) {
        hw_flag_raise(exec->stop_fd);
        pthread_join(exec->pinger, NULL);
        hw_fd_close(&exec->stop_fd);
    }
    hw_connection_free(exec->connection);
    hw_frames_clear(&exec->frames);
}
