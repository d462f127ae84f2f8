#include "lib/server/http/queue.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/os/deadline.h"

TAILQ_HEAD(tickets, http_ticket);

struct http_queue {
    const http_settings *settings;
    atomic_bool closed;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct tickets running, waiting;
    http_load load;
};

int http_queue_new(const http_settings *settings, http_queue **out, hw_error *err)
{
    http_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return hw_fail_memory(err);
    *queue = (http_queue){
        .settings = settings,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .running = TAILQ_HEAD_INITIALIZER(queue->running),
        .waiting = TAILQ_HEAD_INITIALIZER(queue->waiting),
    };
    *out = queue;
    return 0;
}

void http_queue_free(http_queue *queue)
{
    free(queue);
}

static int64_t count_of(const struct tickets *list, const char *caller)
{
    int64_t count = 0;
    for (const http_ticket *t = TAILQ_FIRST(list); t; t = TAILQ_NEXT(t, link))
        count += strcmp(t->caller, caller) == 0;
    return count;
}

static bool has_turn_for(const http_queue *queue, const char *caller)
{
    return queue->load.running < queue->settings->max_runs &&
           count_of(&queue->running, caller) < queue->settings->max_runs_per_caller;
}

static void place(http_queue *queue, http_ticket *ticket, bool running)
{
    struct tickets *list = running ? &queue->running : &queue->waiting;
    TAILQ_INSERT_TAIL(list, ticket, link);
    ++*(running ? &queue->load.running : &queue->load.waiting);
    ticket->state = running ? HTTP_TICKET_RUNNING : HTTP_TICKET_WAITING;
}

static void displace(http_queue *queue, http_ticket *ticket)
{
    bool running = ticket->state == HTTP_TICKET_RUNNING;
    struct tickets *list = running ? &queue->running : &queue->waiting;
    TAILQ_REMOVE(list, ticket, link);
    --*(running ? &queue->load.running : &queue->load.waiting);
    ticket->state = HTTP_TICKET_OUT;
}

static int check_room(const http_queue *queue, const char *caller, hw_error *err)
{
    if (queue->load.waiting >= queue->settings->max_queued)
        return hw_fail(err, -EAGAIN,
                       "%" PRId64 " runs are under way and %" PRId64 " wait; try again, or raise "
                       "server.max_runs or server.max_queued",
                       queue->load.running, queue->load.waiting);
    if (count_of(&queue->waiting, caller) >= queue->settings->max_queued_per_caller)
        return hw_fail(err, -EAGAIN,
                       "this caller has its share of runs; try again, or raise "
                       "server.max_runs_per_caller or server.max_queued_per_caller");
    return 0;
}

int http_queue_enter(http_queue *queue, http_ticket *ticket, const char *caller, hw_error *err)
{
    HW_LOCK(&queue->mutex);
    bool has_turn = has_turn_for(queue, caller);
    int rc = http_queue_check_open(queue, err);
    if (rc == 0 && !has_turn)
        rc = check_room(queue, caller, err);
    if (rc < 0)
        return rc;
    ticket->caller = caller;
    place(queue, ticket, has_turn);
    return 0;
}

int http_queue_await(http_queue *queue, http_ticket *ticket, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(queue->settings->queue_timeout_ms, -1);
    HW_LOCK(&queue->mutex);
    while (ticket->state == HTTP_TICKET_WAITING && !ticket->abandoned) {
        if (hw_deadline_check(deadline) < 0)
            return hw_fail(err, -EAGAIN,
                           "the run's turn did not come within server.queue_timeout; try again");
        (void)hw_cond_wait_ms(&queue->changed, &queue->mutex, hw_deadline_left_ms(deadline));
    }
    return ticket->abandoned ? hw_fail(err, -ECANCELED, "the run was cancelled before its turn")
                             : 0;
}

void http_queue_abandon(http_queue *queue, http_ticket *ticket)
{
    HW_LOCK(&queue->mutex);
    ticket->abandoned = true;
    pthread_cond_broadcast(&queue->changed);
}

/* One turn has come free. It goes to the first whose caller is not at its own limit. */
static void pass_turn(http_queue *queue)
{
    http_ticket *next = TAILQ_FIRST(&queue->waiting);
    while (next && !has_turn_for(queue, next->caller))
        next = TAILQ_NEXT(next, link);
    if (!next)
        return;
    displace(queue, next);
    place(queue, next, true);
    pthread_cond_broadcast(&queue->changed);
}

void http_queue_leave(http_queue *queue, http_ticket *ticket)
{
    HW_LOCK(&queue->mutex);
    bool was_running = ticket->state == HTTP_TICKET_RUNNING;
    if (ticket->state != HTTP_TICKET_OUT)
        displace(queue, ticket);
    if (was_running)
        pass_turn(queue);
}

bool http_queue_is_waiting(http_queue *queue, const http_ticket *ticket)
{
    HW_LOCK(&queue->mutex);
    return ticket->state == HTTP_TICKET_WAITING;
}

void http_queue_close(http_queue *queue)
{
    HW_LOCK(&queue->mutex);
    queue->closed = true;
}

int http_queue_check_open(http_queue *queue, hw_error *err)
{
    return queue->closed ? hw_fail(err, -ESHUTDOWN, "the service is shutting down; try again") : 0;
}

http_load http_queue_load(http_queue *queue)
{
    HW_LOCK(&queue->mutex);
    return queue->load;
}
