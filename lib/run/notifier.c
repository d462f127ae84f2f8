#include "run/notifier.h"

#include <sys/param.h>

#include "base/os/threads.h"
#include "gate/review/notify.h"
#include "store/approvals.h"
#include "store/changes.h"

#define MOST_AT_ONCE 8
/* The wall clock may jump, and a store that has failed may recover. */
#define LOOK_WITHIN_MS 60000
/* By then a process with the request's own URL would have sent it. */
#define ADOPTS_AFTER_MS 10000
/* A command that ends as soon as it has queued a request is the only one that can tell of it. */
#define GRACE_MS 2000

struct hw_notifier {
    hw_runtime *runtime;
    hw_store store;
    hw_watch changes;
    int wake_fd, abort_fd, idle_fd;
    atomic_bool is_stopping;
    atomic_int under_way;
    hw_threads senders;
    pthread_t thread;
    bool has_thread;
};

typedef struct delivery {
    hw_notifier *notifier;
    hw_runtime *generation;
    hw_notice notice;
    hw_json *request;
} delivery;

/* The run may be suspended, or another process's, so this goes to the journal and not to it. */
static void report(const delivery *d, const hw_error *why)
{
    HW_AUTO_FREE char *message =
        hw_format("approval.notify may not have been told that request %s is %s: %s",
                  d->notice.request_id.text, hw_notice_event_name(d->notice.event), why->message);
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_text(fields, "message", message);
    (void)hw_journal_note(d->notifier->store.dir, "warning",
                          hw_json_get_text(d->request, "run_id", NULL), NULL, fields, NULL);
    if (d->generation->serving.log && message)
        d->generation->serving.log("warning", "notify_failed", message);
}

static void finish(delivery *d)
{
    hw_json_free(d->request);
    hw_runtime_release(d->generation);
    d->notifier->under_way--;
    hw_flag_raise(d->notifier->wake_fd);
    free(d);
}

static void deliver(void *argument)
{
    delivery *d = argument;
    const hw_notify_config *config = &d->generation->config->approval.notify;
    hw_error why;
    HW_AUTO_FREE char *body =
        hw_notify_compose(config, d->generation->redactor, d->notice.event, d->request);
    if ((body ? hw_notify_send(config, &d->notice, body, d->notifier->abort_fd, &why)
              : hw_fail_memory(&why)) < 0)
        report(d, &why);
    finish(d);
}

/* Nothing is sent of a request that has been decided, has expired or is void. */
static void start_delivery(hw_notifier *n, hw_runtime *generation, const hw_notice *notice)
{
    HW_AUTO(hw_json) *request = NULL;
    HW_AUTO(hw_json) *edit_form = NULL;
    if (hw_approval_queue_find(&n->store, notice->request_id.text, &request, &edit_form, NULL) < 0)
        return;
    delivery *d = malloc(sizeof *d);
    if (!d)
        return;
    *d = (delivery){ n, hw_runtime_hold(generation), *notice, HW_TAKE(request) };
    n->under_way++;
    hw_error why;
    if (hw_threads_spawn(&n->senders, deliver, d, &why) < 0) {
        report(d, &why);
        finish(d);
    }
}

/* Returns how long it is until the next is due. 0 if one is, but must wait for a sender. */
static int64_t send_due(hw_notifier *n)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(n->runtime);
    hw_notice_taker taker = { current->config->approval.notify.url,
                              current->serving.is_service ? ADOPTS_AFTER_MS : 0 };
    while (taker.url && !hw_flag_is_raised(n->abort_fd)) {
        if (n->under_way >= MOST_AT_ONCE)
            return 0;
        hw_notice notice;
        int64_t next_ms = INT64_MAX;
        int rc = hw_notices_take(&n->store, taker, &notice, &next_ms, NULL);
        if (rc <= 0)
            return rc < 0 ? LOOK_WITHIN_MS : MAX(1, MIN(next_ms - hw_wall_ms(), LOOK_WITHIN_MS));
        start_delivery(n, current, &notice);
    }
    return LOOK_WITHIN_MS;
}

static void *keep_sending(void *argument)
{
    hw_notifier *n = argument;
    for (;;) {
        hw_flag_lower(n->wake_fd);
        bool is_last = n->is_stopping;
        int64_t wait_ms = send_due(n);
        if ((is_last && wait_ms > 0 && n->under_way == 0) ||
            hw_poll_one(n->wake_fd, POLLIN,
                        hw_deadline_in(wait_ms ?: LOOK_WITHIN_MS, n->abort_fd)) == -ECANCELED)
            break;
    }
    hw_flag_raise(n->idle_fd);
    return NULL;
}

static void on_change(void *notifier)
{
    hw_flag_raise(((hw_notifier *)notifier)->wake_fd);
}

HW_DEFINE_CLEANUP(hw_notifier, hw_notifier_free)

int hw_notifier_new(hw_runtime *runtime, hw_notifier **out, hw_error *err)
{
    HW_AUTO(hw_notifier) *n = malloc(sizeof *n);
    if (!n)
        return hw_fail_memory(err);
    *n = (hw_notifier){
        .runtime = runtime,
        .changes = { .on_change = on_change, .context = n },
        .wake_fd = -1,
        .abort_fd = -1,
        .idle_fd = -1,
        .senders = HW_THREADS_INIT,
    };
    int *const flags[] = { &n->wake_fd, &n->abort_fd, &n->idle_fd };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HW_COUNT(flags); i++)
        rc = hw_flag_new(flags[i], err);
    n->store = hw_store_cancellable(runtime->store, n->abort_fd);
    if (rc == 0)
        rc = hw_watch_start(&n->changes, runtime->store->changes, err);
    if (rc == 0)
        rc = hw_thread_start(keep_sending, n, &n->thread, err);
    if (rc < 0)
        return rc;
    n->has_thread = true;
    *out = HW_TAKE(n);
    return 0;
}

void hw_notifier_free(hw_notifier *n)
{
    if (!n)
        return;
    hw_watch_stop(&n->changes);
    if (n->has_thread) {
        n->is_stopping = true;
        hw_flag_raise(n->wake_fd);
        (void)hw_poll_one(n->idle_fd, POLLIN, hw_deadline_in(GRACE_MS, -1));
        hw_flag_raise(n->abort_fd);
        pthread_join(n->thread, NULL);
        hw_threads_join(&n->senders);
    }
    hw_fd_close(&n->wake_fd);
    hw_fd_close(&n->abort_fd);
    hw_fd_close(&n->idle_fd);
    free(n);
}
