#include "server/http/common/state.h"

#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/os/deadline.h"

struct http_connection {
    TAILQ_ENTRY(http_connection) link;
    struct connection_list *list; /* NULL once it has been cut */
    int fd;
    hw_deadline due;
    const char *token;
};

TAILQ_HEAD(connection_list, http_connection);

struct http_connections {
    const hw_service_config *settings;
    pthread_mutex_t mutex;
    pthread_cond_t none_served;
    struct connection_list idle; /* until a request has come; the soonest due first */
    struct connection_list served;
    http_traffic traffic;
};

int http_connections_new(const hw_service_config *settings, http_connections **out, hw_error *err)
{
    http_connections *all = malloc(sizeof *all);
    if (!all)
        return hw_fail_memory(err);
    *all = (http_connections){
        .settings = settings,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .none_served = PTHREAD_COND_INITIALIZER,
        .idle = TAILQ_HEAD_INITIALIZER(all->idle),
        .served = TAILQ_HEAD_INITIALIZER(all->served),
    };
    *out = all;
    return 0;
}

void http_connections_free(http_connections *all)
{
    free(all);
}

static void move(http_connections *all, http_connection *connection, struct connection_list *to)
{
    struct connection_list *from = connection->list;
    if (from)
        TAILQ_REMOVE(from, connection, link);
    if (to)
        TAILQ_INSERT_TAIL(to, connection, link);
    all->traffic.open += (to != NULL) - (from != NULL);
    all->traffic.served += (to == &all->served) - (from == &all->served);
    if (all->traffic.served == 0)
        pthread_cond_broadcast(&all->none_served);
    connection->list = to;
    connection->due = hw_deadline_in(all->settings->request_timeout_ms, -1);
}

/* Its thread sees the end of the stream, and closes it. */
static void cut(http_connections *all, http_connection *connection)
{
    (void)shutdown(connection->fd, SHUT_RDWR);
    move(all, connection, NULL);
}

http_connection *http_connections_add(http_connections *all, int fd)
{
    http_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->fd = fd;
    HW_LOCK(&all->mutex);
    if (all->traffic.open >= all->settings->max_connections && !TAILQ_EMPTY(&all->idle))
        cut(all, TAILQ_FIRST(&all->idle));
    move(all, connection, &all->idle);
    return connection;
}

void http_connections_remove(http_connections *all, http_connection *connection)
{
    HW_LOCK(&all->mutex);
    move(all, connection, NULL);
    free(connection);
}

int http_connections_serve(http_connections *all, http_connection *connection, const char *token,
                           hw_error *err)
{
    HW_LOCK(&all->mutex);
    if (!connection->list)
        return hw_fail(err, -EAGAIN, "the request took too long to arrive");
    int64_t held = 0;
    for (http_connection *c = TAILQ_FIRST(&all->served); token && c; c = TAILQ_NEXT(c, link))
        held += c->token && strcmp(c->token, token) == 0;
    if (held >= all->settings->max_connections / 2)
        return hw_fail(err, -EDQUOT,
                       "this token's requests hold half of server.max_connections; close some");
    connection->token = token;
    move(all, connection, &all->served);
    return 0;
}

void http_connections_rest(http_connections *all, http_connection *connection)
{
    HW_LOCK(&all->mutex);
    connection->token = NULL;
    if (connection->list)
        move(all, connection, &all->idle);
}

void http_connections_cut_late(http_connections *all)
{
    HW_LOCK(&all->mutex);
    http_connection *first;
    while ((first = TAILQ_FIRST(&all->idle)) && hw_deadline_check(first->due) < 0)
        cut(all, first);
}

void http_connections_await_responses(http_connections *all, int64_t ms)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    HW_LOCK(&all->mutex);
    while (all->traffic.served > 0 && hw_deadline_check(deadline) == 0)
        (void)hw_cond_wait_ms(&all->none_served, &all->mutex, hw_deadline_left_ms(deadline));
}

http_traffic http_connections_count(http_connections *all)
{
    HW_LOCK(&all->mutex);
    return all->traffic;
}

bool http_client_is_gone(int fd)
{
    struct pollfd peer = { .fd = fd, .events = POLLRDHUP };
    return poll(&peer, 1, 0) == 1;
}
