#include "backends/engine/internal.h"

#include <string.h>

#include "backends/common/common.h"

struct hw_oom_monitor {
    const hw_engine *engine;
    int stop_fd;
    pthread_mutex_t mutex;
    hw_cond changed;
    enum {
        IDLE,
        SUBSCRIBING,
        SUBSCRIBED,
        DROPPED
    } state;
    pthread_t thread; /* unless IDLE */
    hw_error why_dropped;
    LIST_HEAD(, hw_oom_watch) watches;
};

static void on_open(void *context)
{
    hw_oom_monitor *monitor = context;
    HW_LOCK(&monitor->mutex);
    monitor->state = SUBSCRIBED;
    hw_cond_broadcast(&monitor->changed);
}

static void on_event(void *context, const hw_json *event)
{
    hw_oom_monitor *monitor = context;
    const hw_json *attributes = hw_json_get(hw_json_get(event, "Actor"), "Attributes");
    const char *name = hw_json_get_text(attributes, "name", "");
    if (strcmp(hw_json_get_text(event, "Action", ""), "oom") != 0)
        return;
    HW_LOCK(&monitor->mutex);
    for (hw_oom_watch *w = LIST_FIRST(&monitor->watches); w; w = LIST_NEXT(w, link))
        if (strcmp(w->container, name) == 0) {
            w->killed = true;
            hw_flag_raise(w->wake_fd);
        }
}

static void *listen_for_events(void *argument)
{
    hw_oom_monitor *monitor = argument;
    HW_AUTO_FREE char *path = hw_engine_path(
        "/events?filters=",
        "{\"type\":[\"container\"],\"event\":[\"oom\"],\"label\":[\"" HW_OWNER_LABEL "\"]}", "");
    hw_engine_request request = {
        .method = "GET",
        .path = path,
        .on_open = on_open,
        .on_message = on_event,
        .context = monitor,
    };
    hw_error why = { "the engine closed its event stream" };
    hw_deadline until_stopped = hw_deadline_never(monitor->stop_fd);
    (void)hw_engine_call(monitor->engine, &request, until_stopped, NULL, &why);

    HW_LOCK(&monitor->mutex);
    monitor->state = DROPPED;
    monitor->why_dropped = why;
    hw_cond_broadcast(&monitor->changed);
    return NULL;
}

int hw_oom_monitor_new(const hw_engine *engine, hw_oom_monitor **out, hw_error *err)
{
    HW_AUTO_FREE hw_oom_monitor *monitor = malloc(sizeof *monitor);
    if (!monitor)
        return hw_fail_memory(err);
    *monitor = (hw_oom_monitor){
        .engine = engine,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    int rc = hw_flag_new(&monitor->stop_fd, err);
    if (rc == 0)
        *out = HW_TAKE(monitor);
    return rc;
}

static bool has_thread(hw_oom_monitor *monitor)
{
    HW_LOCK(&monitor->mutex);
    return monitor->state != IDLE;
}

void hw_oom_monitor_free(hw_oom_monitor *monitor)
{
    if (!monitor)
        return;
    hw_flag_raise(monitor->stop_fd);
    if (has_thread(monitor))
        pthread_join(monitor->thread, NULL);
    hw_fd_close(&monitor->stop_fd);
    free(monitor);
}

int hw_oom_watch_start(hw_oom_monitor *monitor, hw_oom_watch *watch, hw_deadline deadline,
                       hw_error *err)
{
    HW_LOCK(&monitor->mutex);
    if (monitor->state == DROPPED) {
        pthread_join(monitor->thread, NULL);
        monitor->state = IDLE;
    }
    if (monitor->state == IDLE) {
        int rc = hw_thread_start(listen_for_events, monitor, &monitor->thread, err);
        if (rc < 0)
            return rc;
        monitor->state = SUBSCRIBING;
    }
    while (monitor->state == SUBSCRIBING) {
        int rc = hw_cond_wait(&monitor->changed, &monitor->mutex, deadline);
        if (rc == -ECANCELED)
            return hw_fail(err, rc, "cancelled");
        if (rc < 0)
            return hw_engine_explain_silence(monitor->engine, rc, err);
    }
    if (monitor->state != SUBSCRIBED)
        return hw_fail(err, -EIO, "%s", monitor->why_dropped.message);
    LIST_INSERT_HEAD(&monitor->watches, watch, link);
    return 0;
}

void hw_oom_watch_stop(hw_oom_monitor *monitor, hw_oom_watch *watch)
{
    HW_LOCK(&monitor->mutex);
    LIST_REMOVE(watch, link);
}
