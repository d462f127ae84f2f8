/* The lives of the server and its peers. */
#include <fcntl.h>
#include <string.h>

#include "mcp/rpc.h"
#include "server/mcp/runs.h"
#include "server/mcp/server.h"

#define WRITE_TIMEOUT_MS 30000

typedef struct output {
    pthread_mutex_t mutex;
    int stop_fd;
    int broken_fd;
    int failure; /* after one, a line may be torn, and nothing more is written */
} output;

static void send_line(void *context, const hw_json *message)
{
    output *out = context;
    HW_LOCK(&out->mutex);
    if (out->failure == 0)
        out->failure = hw_mcp_lines_write(STDOUT_FILENO, message,
                                          hw_deadline_in(WRITE_TIMEOUT_MS, out->stop_fd), NULL);
    if (out->failure < 0)
        hw_flag_raise(out->broken_fd);
}

static void take_lines(mcp_peer *peer, hw_mcp_lines *lines, output *out)
{
    const char *line = NULL;
    size_t size = 0;
    for (int rc; (rc = hw_mcp_lines_next(lines, &line, &size)) != 0;) {
        HW_AUTO(hw_json) *refusal = NULL;
        if (rc > 0)
            mcp_peer_receive(peer, line, size, (mcp_sink){ .send = send_line, .context = out });
        else if ((refusal = hw_rpc_error(NULL, HW_RPC_INVALID_REQUEST,
                                         "a message may have at most 16 MiB", NULL)))
            send_line(out, refusal);
    }
}

static int converse(mcp_server *server, const hw_json *options, output *out, hw_error *err)
{
    __attribute__((cleanup(hw_mcp_lines_clear))) hw_mcp_lines lines = { .limit = MCP_MAX_MESSAGE };
    HW_AUTO(mcp_peer) *peer = NULL;
    int rc = mcp_peer_new(server, options, &peer, err);
    while (rc == 0) {
        struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { out->broken_fd, POLLIN, 0 } };
        rc = hw_poll(fds, HW_COUNT(fds), (hw_deadline){ INT64_MAX, out->stop_fd });
        if (rc == -ECANCELED || fds[1].revents)
            return 0;
        ssize_t got = rc < 0 ? rc : hw_mcp_lines_fill(&lines, STDIN_FILENO);
        if (got == 0 || got == -ECONNRESET)
            return 0;
        if (got < 0 && got != -EAGAIN)
            return hw_fail(err, -EIO, "cannot read standard input: %s", strerrordesc_np((int)-got));
        take_lines(peer, &lines, out);
    }
    return rc;
}

int mcp_stdio_serve(mcp_server *server, const hw_json *options, int stop_fd, hw_error *err)
{
    HW_AUTO_FD int broken_fd = -1;
    int rc = hw_flag_new(&broken_fd, err);
    if (rc < 0)
        return rc;
    /* A write that blocked could not be given up. Others may share the mode, so it is put back. */
    int mode = fcntl(STDOUT_FILENO, F_GETFL);
    if (mode < 0 || fcntl(STDOUT_FILENO, F_SETFL, mode | O_NONBLOCK) < 0)
        return hw_fail_errno(err, "cannot use standard output");
    output out = { PTHREAD_MUTEX_INITIALIZER, stop_fd, broken_fd, 0 };
    rc = converse(server, options, &out, err);
    (void)fcntl(STDOUT_FILENO, F_SETFL, mode);

    bool client_left = out.failure == -EPIPE || out.failure == -ECONNRESET;
    if (rc == 0 && out.failure < 0 && out.failure != -ECANCELED && !client_left)
        return hw_fail(err, -EIO, "the client does not take our output: %s",
                       strerrordesc_np(-out.failure));
    return rc;
}

/* Without the service's limits, those of one client's runs. */
static const hw_queue_limits own_limits = {
    .running = MCP_MAX_RUNS,
    .running_per_account = MCP_MAX_RUNS,
    .waiting = INT64_MAX, /* its requests are limited */
    .waiting_per_account = INT64_MAX,
    .timeout_ms = 20000,
};

int mcp_server_new(const mcp_host *host, mcp_server **out, hw_error *err)
{
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0 || !(*out = malloc(sizeof **out)))
        return rc < 0 ? rc : hw_fail_memory(err);
    **out = (mcp_server){
        .id = id,
        .host = *host,
        .threads = HW_THREADS_INIT,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!host->runtime->serving.is_service)
        host->runtime->serving.queue = own_limits;
    return 0;
}

void mcp_server_free(mcp_server *server)
{
    if (!server)
        return;
    hw_threads_join(&server->threads);
    hw_run_table_shut_down(server->host.runtime->runs);
    (void)hw_run_table_await_empty(server->host.runtime->runs, INT32_MAX);
    mcp_pending_clear(server);
    free(server);
}

int mcp_peer_new(mcp_server *server, const hw_json *options, mcp_peer **out, hw_error *err)
{
    HW_AUTO(mcp_peer) *peer = calloc(1, sizeof *peer);
    if (!peer)
        return hw_fail_memory(err);
    peer->server = server;
    peer->options = hw_json_copy(options);
    /* Whichever connection or session a model's corrected program comes through. */
    if (!hw_json_get(peer->options, "conversation"))
        hw_json_put_text(peer->options, "conversation", "mcp");
    /* The client's model has read things that the gate never saw. */
    hw_json_put(peer->options, "labels",
                hw_json_new_texts((const char *const[]){ HW_UNTRUSTED, NULL }));
    peer->owner = hw_json_get_text(peer->options, "submitter", NULL)
                      ?: hw_json_get_text(peer->options, "caller", "default");
    peer->questions = hw_json_new_object();
    if (!hw_json_is_whole(peer->options) || !peer->questions)
        return hw_fail_memory(err);
    *out = HW_TAKE(peer);
    return 0;
}

void mcp_peer_never_ask(mcp_peer *peer)
{
    peer->is_never_asked = true;
}

void mcp_peer_leave(mcp_peer *peer)
{
    HW_LOCK(&peer->server->mutex);
    peer->leaving = true;
    for (mcp_request *r = LIST_FIRST(&peer->requests); r; r = LIST_NEXT(r, link))
        hw_flag_raise(r->unwanted_fd);
}

static void await_requests(mcp_peer *peer)
{
    mcp_server *server = peer->server;
    HW_LOCK(&server->mutex);
    while (peer->request_count > 0)
        pthread_cond_wait(&server->changed, &server->mutex);
}

void mcp_peer_free(mcp_peer *peer)
{
    if (!peer)
        return;
    mcp_peer_leave(peer);
    await_requests(peer);
    hw_json_free(peer->options);
    hw_json_free(peer->questions);
    free(peer);
}
