#include "sandbox/pool.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>

/* An engine starts little more than two containers at a time, and runs should get ahead of us. */
#define LOCAL_WORKERS 2
#define WORKER_NICENESS 10
/* A short run ends before the engine is given other work. */
#define HEAD_START_MS 25
/* And its result is passed on. */
#define HAND_OVER_MS 3
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 5000
/* More than a sandbox and a run's state take together. */
#define PREFETCH_DESCRIPTORS 64

TAILQ_HEAD(sandbox_list, hw_sandbox);

struct hw_pool {
    hw_sandbox_host *host;
    size_t size;
    int stop_fd;
    int ready_fd; /* an epoll instance, readable when a waiting sandbox speaks or dies */
    size_t max_starting;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t mutex;           /* guards the rest */
    pthread_cond_t changed;          /* for the workers */
    hw_cond progressed;              /* a sandbox was started or destroyed */
    struct sandbox_list ready, used; /* oldest first */
    size_t ready_count, used_count, starting, destroying;
    int64_t next_start_ns, next_removal_ns;
    int64_t retry_ms; /* 0 unless the latest start failed */
    uint64_t failures;
    hw_error why;
    int64_t warm_starts, cold_starts;
    bool stopping;
};

/* ---- With the mutex held ---- */

static void add_used(hw_pool *pool, hw_sandbox *sandbox)
{
    TAILQ_INSERT_TAIL(&pool->used, sandbox, link);
    pool->used_count++;
    pthread_cond_broadcast(&pool->changed);
}

static void add_ready(hw_pool *pool, hw_sandbox *sandbox)
{
    struct epoll_event event = { .events = EPOLLIN };
    (void)epoll_ctl(pool->ready_fd, EPOLL_CTL_ADD, sandbox->container->fd, &event);
    TAILQ_INSERT_TAIL(&pool->ready, sandbox, link);
    pool->ready_count++;
}

static void remove_ready(hw_pool *pool, hw_sandbox *sandbox)
{
    (void)epoll_ctl(pool->ready_fd, EPOLL_CTL_DEL, sandbox->container->fd, NULL);
    TAILQ_REMOVE(&pool->ready, sandbox, link);
    pool->ready_count--;
}

static void delay_starts(hw_pool *pool, int64_t ms)
{
    pool->next_start_ns = hw_now_ns() + ms * HW_NS_PER_MS;
}

static void back_off(hw_pool *pool)
{
    pool->retry_ms = MIN(MAX(2 * pool->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    delay_starts(pool, pool->retry_ms);
}

static void destroy_one(hw_pool *pool)
{
    hw_sandbox *sandbox = TAILQ_FIRST(&pool->used);
    TAILQ_REMOVE(&pool->used, sandbox, link);
    pool->used_count--;
    pool->destroying++;
    pthread_mutex_unlock(&pool->mutex);
    (void)hw_sandbox_destroy(sandbox, NULL); /* a later sweep gets what is left */
    pthread_mutex_lock(&pool->mutex);
    pool->destroying--;
}

static void start_one(hw_pool *pool)
{
    hw_sandbox *sandbox = NULL;
    hw_error why;
    pool->starting++;
    pthread_mutex_unlock(&pool->mutex);
    int rc = hw_sandbox_start(pool->host, HW_SANDBOX_SPARE, (hw_control){ pool->stop_fd, NULL },
                              &sandbox, &why);
    pthread_mutex_lock(&pool->mutex);
    pool->starting--;
    if (rc == 0) {
        pool->retry_ms = 0;
        (pool->size > 0 ? add_ready : add_used)(pool, sandbox);
        return;
    }
    pool->failures++;
    pool->why = why;
    back_off(pool);
}

static void work_or_wait(hw_pool *pool)
{
    bool is_short = !pool->stopping && pool->ready_count + pool->starting < pool->size &&
                    pool->starting < pool->max_starting;
    int wait_ms = hw_deadline_left_ms((hw_deadline){ pool->next_start_ns, -1 });
    int pause_ms = hw_deadline_left_ms((hw_deadline){ pool->next_removal_ns, -1 });
    if (pool->used_count > 0 && pause_ms > 0) {
        (void)hw_cond_wait_ms(&pool->changed, &pool->mutex, pause_ms);
    } else if (pool->used_count > 0) {
        destroy_one(pool);
        pthread_cond_broadcast(&pool->changed);
        hw_cond_broadcast(&pool->progressed);
    } else if (is_short && wait_ms == 0) {
        start_one(pool);
        pthread_cond_broadcast(&pool->changed);
        hw_cond_broadcast(&pool->progressed);
    } else if (is_short) {
        (void)hw_cond_wait_ms(&pool->changed, &pool->mutex, wait_ms);
    } else {
        pthread_cond_wait(&pool->changed, &pool->mutex);
    }
}

/* ---- The threads ---- */

static void *work(void *argument)
{
    hw_pool *pool = argument;
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(), WORKER_NICENESS);
    HW_LOCK(&pool->mutex);
    while (!pool->stopping || pool->used_count > 0)
        work_or_wait(pool);
    return NULL;
}

/* Returns when to look again at the latest. */
static hw_deadline weed(hw_pool *pool)
{
    HW_LOCK(&pool->mutex);
    for (hw_sandbox *sandbox = TAILQ_FIRST(&pool->ready), *next; sandbox; sandbox = next) {
        next = TAILQ_NEXT(sandbox, link);
        if (hw_sandbox_is_fit(sandbox))
            continue;
        remove_ready(pool, sandbox);
        delay_starts(pool, FIRST_RETRY_MS);
        add_used(pool, sandbox);
    }
    const hw_sandbox *oldest = TAILQ_FIRST(&pool->ready);
    return oldest ? (hw_deadline){ oldest->lifetime.at_ns, pool->stop_fd }
                  : hw_deadline_in(HW_SPARE_LIFETIME_MS, pool->stop_fd);
}

static void *watch(void *argument)
{
    hw_pool *pool = argument;
    while (hw_poll_one(pool->ready_fd, POLLIN, weed(pool)) != -ECANCELED)
        continue;
    return NULL;
}

static int start_threads(hw_pool *pool, hw_error *err)
{
    int rc = hw_flag_new(&pool->stop_fd, err);
    pool->ready_fd = epoll_create1(EPOLL_CLOEXEC);
    if (pool->ready_fd < 0)
        return hw_fail_errno(err, "cannot watch the pool");
    /* On a cluster a start may wait for the room that a used sandbox holds: so one more. */
    size_t overlap = MIN(pool->host->backend->parallel_starts, pool->size);
    size_t workers = overlap > 0 ? overlap + 1 : LOCAL_WORKERS;
    pool->max_starting = overlap > 0 ? overlap : LOCAL_WORKERS;
    pool->threads = calloc(workers + 1, sizeof *pool->threads);
    if (!pool->threads)
        return hw_fail_memory(err);
    for (size_t i = 0; rc == 0 && i <= workers; i++) {
        rc = hw_thread_start(i == 0 ? watch : work, pool, &pool->threads[i], err);
        pool->thread_count += rc == 0;
    }
    return rc;
}

/* ---- For runs ---- */

int hw_pool_new(hw_sandbox_host *host, size_t size, hw_pool **out, hw_error *err)
{
    hw_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return hw_fail_memory(err);
    *pool = (hw_pool){
        .host = host,
        .size = size,
        .stop_fd = -1,
        .ready_fd = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .ready = TAILQ_HEAD_INITIALIZER(pool->ready),
        .used = TAILQ_HEAD_INITIALIZER(pool->used),
    };
    int rc = size > 0 ? start_threads(pool, err) : 0;
    if (rc < 0)
        hw_pool_free(pool);
    else
        *out = pool;
    return rc;
}

void hw_pool_close(hw_pool *pool)
{
    HW_LOCK(&pool->mutex);
    pool->size = 0;
    while (pool->ready_count > 0) {
        hw_sandbox *sandbox = TAILQ_FIRST(&pool->ready);
        remove_ready(pool, sandbox);
        add_used(pool, sandbox);
    }
    hw_cond_broadcast(&pool->progressed);
}

static void give_up_ready(hw_pool *pool)
{
    hw_pool_close(pool);
    HW_LOCK(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    while (pool->used_count > 0)
        destroy_one(pool);
}

void hw_pool_free(hw_pool *pool)
{
    if (!pool)
        return;
    hw_flag_raise(pool->stop_fd);
    give_up_ready(pool);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    give_up_ready(pool); /* those that were just starting */
    hw_fd_close(&pool->ready_fd);
    hw_fd_close(&pool->stop_fd);
    free(pool->threads);
    free(pool);
}

static hw_sandbox *take_ready(hw_pool *pool)
{
    HW_LOCK(&pool->mutex);
    if (pool->size > 0 && pool->ready_count == pool->size)
        delay_starts(pool, HEAD_START_MS);
    while (pool->ready_count > 0) {
        hw_sandbox *sandbox = TAILQ_FIRST(&pool->ready);
        remove_ready(pool, sandbox);
        if (hw_sandbox_is_fit(sandbox)) {
            pool->warm_starts++;
            pthread_cond_signal(&pool->changed);
            return sandbox;
        }
        add_used(pool, sandbox);
    }
    pool->cold_starts++;
    return NULL;
}

int hw_pool_take(hw_pool *pool, hw_control control, hw_sandbox **out, hw_error *err)
{
    hw_sandbox *sandbox = take_ready(pool);
    if (!sandbox)
        return hw_sandbox_start(pool->host, HW_SANDBOX_AWAITED, control, out, err);
    sandbox->lifetime = hw_deadline_in(sandbox->config->max_lifetime_ms, -1);
    *out = sandbox;
    return 0;
}

/* Runs that end faster than the engine removes containers must slow down, not pile them up. */
static bool leave_to_workers(hw_pool *pool, hw_sandbox *sandbox)
{
    HW_LOCK(&pool->mutex);
    if (pool->used_count >= pool->size)
        return false;
    if (pool->used_count == 0)
        pool->next_removal_ns = hw_now_ns() + HAND_OVER_MS * HW_NS_PER_MS;
    add_used(pool, sandbox);
    return true;
}

int hw_pool_retire(hw_pool *pool, hw_sandbox *sandbox, hw_error *err)
{
    return leave_to_workers(pool, sandbox) ? 0 : hw_sandbox_destroy(sandbox, err);
}

int hw_pool_settle(hw_pool *pool, int cancel_fd, hw_error *err)
{
    HW_LOCK(&pool->mutex);
    uint64_t failures = pool->failures;
    delay_starts(pool, 0);
    pthread_cond_broadcast(&pool->changed);
    while (pool->ready_count < pool->size || pool->used_count + pool->destroying > 0) {
        if (pool->failures != failures)
            return hw_fail(err, -EIO, "cannot fill the pool: %s", pool->why.message);
        if (hw_cond_wait(&pool->progressed, &pool->mutex, hw_deadline_never(cancel_fd)) < 0)
            return hw_fail(err, -ECANCELED, "cancelled");
    }
    return 0;
}

hw_json *hw_pool_status(hw_pool *pool)
{
    HW_LOCK(&pool->mutex);
    hw_json *status = hw_json_new_object();
    hw_json_put_int(status, "size", (int64_t)pool->size);
    hw_json_put_int(status, "ready", (int64_t)pool->ready_count);
    hw_json_put_int(status, "warm_starts", pool->warm_starts);
    hw_json_put_int(status, "cold_starts", pool->cold_starts);
    return status;
}

static void *fetch(void *argument)
{
    hw_sandbox_slot *slot = argument;
    slot->rc = hw_pool_take(slot->pool, (hw_control){ slot->cancel_fd, slot->events },
                            &slot->sandbox, &slot->why);
    hw_flag_raise(slot->done_fd);
    return NULL;
}

static void close_flags(hw_sandbox_slot *slot)
{
    hw_fd_close(&slot->cancel_fd);
    hw_fd_close(&slot->done_fd);
}

/* Otherwise the caller might take, and keep, those that a failed start needs for cleaning up. */
static bool has_descriptors_to_spare(int newest_fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)newest_fd + PREFETCH_DESCRIPTORS < limit.rlim_cur;
}

/* If this fails, only the head start is lost. */
void hw_sandbox_slot_prefetch(hw_sandbox_slot *slot, hw_events *events)
{
    if (slot->is_prefetching || slot->sandbox)
        return;
    slot->events = events;
    slot->cancel_fd = slot->done_fd = -1;
    slot->is_prefetching = hw_flag_new(&slot->cancel_fd, NULL) == 0 &&
                           hw_flag_new(&slot->done_fd, NULL) == 0 &&
                           has_descriptors_to_spare(slot->done_fd) &&
                           hw_thread_start(fetch, slot, &slot->thread, NULL) == 0;
    if (!slot->is_prefetching)
        close_flags(slot);
}

static void end_prefetch(hw_sandbox_slot *slot)
{
    hw_flag_raise(slot->cancel_fd);
    pthread_join(slot->thread, NULL);
    close_flags(slot);
    slot->is_prefetching = false;
}

int hw_sandbox_slot_fill(hw_sandbox_slot *slot, hw_control control, hw_error *err)
{
    if (!slot->is_prefetching)
        return slot->sandbox ? 0 : hw_pool_take(slot->pool, control, &slot->sandbox, err);
    /* Each stage of a start has a deadline of its own. */
    (void)hw_poll_one(slot->done_fd, POLLIN, hw_deadline_never(control.cancel_fd));
    end_prefetch(slot);
    if (slot->rc < 0)
        return hw_fail(err, slot->rc, "%s", slot->why.message);
    if (hw_sandbox_is_fit(slot->sandbox))
        return 0;
    (void)hw_sandbox_slot_empty(slot, NULL); /* it died while it waited, and has held nothing yet */
    return hw_pool_take(slot->pool, control, &slot->sandbox, err);
}

int hw_sandbox_slot_empty(hw_sandbox_slot *slot, hw_error *err)
{
    if (slot->is_prefetching)
        end_prefetch(slot);
    return slot->sandbox ? hw_pool_retire(slot->pool, HW_TAKE(slot->sandbox), err) : 0;
}
