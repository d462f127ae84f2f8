#include "base/os/events.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "base/os/deadline.h"

#define DRAIN_TIMEOUT_MS 2000

typedef struct event {
    STAILQ_ENTRY(event) link;
    const char *type;
    size_t size;
    char data[];
} event;

struct hw_events {
    hw_event_fn *record;
    void *record_context;
    hw_event_fn *callback;
    const char *types;
    void *user_data;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    STAILQ_HEAD(, event) queue;
    uint64_t posted, delivered;
    unsigned holds;
    uint64_t held_from; /* while there are holds: the first event that must wait */
    bool closing;
};

static event *next_event(hw_events *events)
{
    HW_LOCK(&events->mutex);
    for (;;) {
        event *first = STAILQ_FIRST(&events->queue);
        if (first && !(events->holds && events->delivered >= events->held_from)) {
            STAILQ_REMOVE_HEAD(&events->queue, link);
            return first;
        }
        if (events->closing)
            return NULL;
        pthread_cond_wait(&events->changed, &events->mutex);
    }
}

static void *deliver(void *argument)
{
    hw_events *events = argument;
    for (event *e = next_event(events); e; e = next_event(events)) {
        events->callback(e->type, e->data, e->size, events->user_data);
        free(e);
        HW_LOCK(&events->mutex);
        events->delivered++;
        pthread_cond_broadcast(&events->changed);
    }
    return NULL;
}

int hw_events_new(const hw_hooks *hooks, hw_event_fn *record, void *context, hw_events **out,
                  hw_error *err)
{
    HW_AUTO_FREE hw_events *events = malloc(sizeof *events);
    if (!events)
        return hw_fail_memory(err);
    *events = (hw_events){
        .record = record,
        .record_context = context,
        .callback = hooks->on_event,
        .types = hooks->event_types,
        .user_data = hooks->user_data,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .queue = STAILQ_HEAD_INITIALIZER(events->queue),
    };
    /* Whoever picks types may well get none, and then the thread is not worth its start. */
    events->has_thread = hooks->on_event && !hooks->event_types;
    int rc = !events->has_thread ? 0 : hw_thread_start(deliver, events, &events->thread, err);
    if (rc == 0)
        *out = HW_TAKE(events);
    return rc;
}

void hw_events_free(hw_events *events)
{
    if (!events)
        return;
    pthread_mutex_lock(&events->mutex);
    events->closing = true;
    pthread_cond_broadcast(&events->changed);
    pthread_mutex_unlock(&events->mutex);
    if (events->has_thread)
        pthread_join(events->thread, NULL);
    else if (!STAILQ_EMPTY(&events->queue)) /* it could not be started */
        (void)deliver(events);
    free(events);
}

static bool is_listened_to(const hw_events *events, const char *type)
{
    if (!events->callback || !events->types)
        return events->callback;
    size_t size = strlen(type);
    for (const char *at = events->types; *at; at += strspn(at, " ")) {
        if (strcspn(at, " ") == size && strncmp(at, type, size) == 0)
            return true;
        at += strcspn(at, " ");
    }
    return false;
}

void hw_events_post(hw_events *events, const char *type, const char *data, size_t size)
{
    if (events && events->record)
        events->record(type, data, size, events->record_context);
    event *e = events && is_listened_to(events, type) ? malloc(sizeof *e + size + 1) : NULL;
    if (!e)
        return;
    e->type = type;
    e->size = size;
    memcpy(e->data, data, size);
    e->data[size] = '\0';

    HW_LOCK(&events->mutex);
    STAILQ_INSERT_TAIL(&events->queue, e, link);
    events->posted++;
    if (!events->has_thread)
        events->has_thread = hw_thread_start(deliver, events, &events->thread, NULL) == 0;
    pthread_cond_broadcast(&events->changed);
}

void hw_events_post_json(hw_events *events, const char *type, const hw_json *data)
{
    HW_AUTO_FREE char *text = events ? hw_json_print(data) : NULL;
    if (text)
        hw_events_post(events, type, text, strlen(text));
}

void hw_events_say(hw_events *events, const char *type, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    HW_AUTO(hw_json) *data = hw_json_new_object();
    hw_json_put_text(data, "message", message);
    hw_events_post_json(events, type, data);
}

void hw_events_hold(hw_events *events)
{
    if (!events)
        return;
    HW_LOCK(&events->mutex);
    if (events->holds++ == 0)
        events->held_from = events->posted;
    hw_deadline deadline = hw_deadline_in(DRAIN_TIMEOUT_MS, -1);
    while (events->delivered < events->held_from)
        if (!hw_cond_wait_ms(&events->changed, &events->mutex, hw_deadline_left_ms(deadline)))
            events->held_from = events->delivered;
}

void hw_events_release(hw_events *events)
{
    if (!events)
        return;
    HW_LOCK(&events->mutex);
    events->holds--;
    pthread_cond_broadcast(&events->changed);
}
