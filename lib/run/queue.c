#include "run/runtime.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/cleanup.h"

typedef struct hw_queue_list {
    TAILQ_HEAD(, hw_queue_entry) entries;
    int64_t count;
} list;

struct hw_queue {
    const hw_queue_limits *limits;
    atomic_bool closed;
    pthread_mutex_t mutex;
    list running, waiting;
};

int hw_queue_new(const hw_queue_limits *limits, hw_queue **out, hw_error *err)
{
    hw_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return hw_fail_memory(err);
    *queue = (hw_queue){
        .limits = limits,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .running.entries = TAILQ_HEAD_INITIALIZER(queue->running.entries),
        .waiting.entries = TAILQ_HEAD_INITIALIZER(queue->waiting.entries),
    };
    *out = queue;
    return 0;
}

static int64_t count_of(const list *in, const char *account)
{
    int64_t count = 0;
    for (const hw_queue_entry *e = TAILQ_FIRST(&in->entries); e; e = TAILQ_NEXT(e, link))
        count += strcmp(e->account, account) == 0;
    return count;
}

static bool has_slot_for(const hw_queue *queue, const char *account)
{
    const hw_queue_limits *limits = queue->limits;
    return limits->running == 0 ||
           (queue->running.count < limits->running &&
            count_of(&queue->running, account) < limits->running_per_account);
}

static void move(hw_queue_entry *entry, list *to)
{
    if (entry->list) {
        TAILQ_REMOVE(&entry->list->entries, entry, link);
        entry->list->count--;
    }
    entry->list = to;
    if (to) {
        TAILQ_INSERT_TAIL(&to->entries, entry, link);
        to->count++;
    }
}

static const char *cure(const hw_queue *queue, const char *settings)
{
    return queue->limits->are_settings ? settings : "";
}

static int check_room(const hw_queue *queue, const char *account, hw_error *err)
{
    if (queue->waiting.count >= queue->limits->waiting)
        return hw_fail(err, -EAGAIN,
                       "%" PRId64 " runs are under way and %" PRId64 " wait; try again%s",
                       queue->running.count, queue->waiting.count,
                       cure(queue, ", or raise server.max_runs or server.max_queued"));
    if (count_of(&queue->waiting, account) >= queue->limits->waiting_per_account)
        return hw_fail(
            err, -EAGAIN, "this caller has its share of runs; try again%s",
            cure(queue, ", or raise server.max_runs_per_caller or server.max_queued_per_caller"));
    return 0;
}

static int enter(hw_queue *queue, hw_queue_entry *entry, const char *account, bool is_new,
                 hw_error *err)
{
    HW_LOCK(&queue->mutex);
    *entry = (hw_queue_entry){ .account = account, .slot_fd = -1 };
    bool waits = !has_slot_for(queue, account);
    int rc = hw_queue_check_open(queue, err);
    if (rc == 0 && waits && is_new)
        rc = check_room(queue, account, err);
    if (rc == 0 && waits)
        rc = hw_flag_new(&entry->slot_fd, err);
    if (rc < 0)
        return rc;
    move(entry, waits ? &queue->waiting : &queue->running);
    return waits;
}

int hw_queue_enter(hw_queue *queue, hw_queue_entry *entry, const char *account, hw_error *err)
{
    return enter(queue, entry, account, true, err);
}

int hw_queue_return(hw_queue *queue, hw_queue_entry *entry, const char *account, hw_error *err)
{
    return enter(queue, entry, account, false, err);
}

int hw_queue_await(hw_queue *queue, hw_queue_entry *entry, int cancel_fd, hw_error *err)
{
    int rc =
        hw_poll_one(entry->slot_fd, POLLIN, hw_deadline_in(queue->limits->timeout_ms, cancel_fd));
    if (rc == -ECANCELED)
        return hw_fail(err, rc, "the run was cancelled while it was queued");
    if (rc < 0)
        return hw_fail(err, -EAGAIN, "the run was queued for too long; try again%s",
                       cure(queue, ", or raise server.queue_timeout"));
    return 0;
}

void hw_queue_leave(hw_queue *queue, hw_queue_entry *entry)
{
    HW_LOCK(&queue->mutex);
    if (!entry->list)
        return;
    move(entry, NULL);
    hw_fd_close(&entry->slot_fd);

    /* A free slot goes to the first whose account is not at its own limit. */
    hw_queue_entry *next = TAILQ_FIRST(&queue->waiting.entries);
    while (next && !has_slot_for(queue, next->account))
        next = TAILQ_NEXT(next, link);
    if (next) {
        move(next, &queue->running);
        hw_flag_raise(next->slot_fd);
    }
}

void hw_queue_close(hw_queue *queue)
{
    HW_LOCK(&queue->mutex);
    queue->closed = true;
}

int hw_queue_check_open(hw_queue *queue, hw_error *err)
{
    return queue->closed ? hw_fail(err, -ESHUTDOWN, "the service is shutting down; try again") : 0;
}

hw_queue_load hw_queue_measure(hw_queue *queue)
{
    HW_LOCK(&queue->mutex);
    return (hw_queue_load){ queue->running.count, queue->waiting.count };
}
