/* The lives of the server, its threads and its peers. */
#include "lib/server/mcp/job.h"
#include "lib/server/mcp/sessions.h"

int mcp_server_new(const mcp_host *host, mcp_server **out, hw_error *err)
{
    HW_AUTO_FREE mcp_server *server = malloc(sizeof *server);
    if (!server)
        return hw_fail_memory(err);
    *server = (mcp_server){
        .host = *host,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .jobs = TAILQ_HEAD_INITIALIZER(server->jobs),
    };
    int rc = mcp_sessions_new(host->runtime, host->seats, &server->sessions, err);
    if (rc == 0)
        *out = HW_TAKE(server);
    return rc;
}

static void await_threads(mcp_server *server)
{
    HW_LOCK(&server->mutex);
    while (server->threads > 0)
        pthread_cond_wait(&server->changed, &server->mutex);
}

void mcp_server_free(mcp_server *server)
{
    if (!server)
        return;
    mcp_jobs_drop(server);
    await_threads(server);
    if (server->has_ended_thread)
        pthread_join(server->ended_thread, NULL);
    mcp_sessions_free(server->sessions);
    free(server);
}

void mcp_server_dismiss(mcp_server *server, const char *submitter)
{
    mcp_jobs_drop_unattended(server, submitter);
    mcp_sessions_close(server->sessions, submitter);
}

typedef struct errand {
    mcp_server *server;
    void (*work)(void *);
    void *argument;
} errand;

/* Each thread joins the one that ended before it. A detached one could still be exiting at exit. */
static void *run_errand(void *argument)
{
    HW_AUTO_FREE errand *e = argument;
    mcp_server *server = e->server;
    e->work(e->argument);

    pthread_mutex_lock(&server->mutex);
    bool has_earlier = server->has_ended_thread;
    pthread_t earlier = server->ended_thread;
    server->has_ended_thread = true;
    server->ended_thread = pthread_self();
    if (--server->threads == 0)
        pthread_cond_broadcast(&server->changed);
    pthread_mutex_unlock(&server->mutex);
    if (has_earlier)
        pthread_join(earlier, NULL);
    return NULL;
}

int mcp_server_spawn(mcp_server *server, void (*work)(void *), void *argument, hw_error *err)
{
    errand *e = malloc(sizeof *e);
    if (!e)
        return hw_fail_memory(err);
    *e = (errand){ server, work, argument };
    HW_LOCK(&server->mutex);
    pthread_t thread = 0;
    int rc = hw_thread_start(run_errand, e, &thread, err);
    if (rc < 0)
        free(e);
    else
        server->threads++;
    return rc;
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
    if (peer->request_count > 0)
        pthread_cond_broadcast(&peer->server->changed);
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
