/* Who may run now, who waits, and who is turned away. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "lib/server/http/settings.h"

/* Start from { 0 }. Its members are the queue's. */
typedef struct http_ticket {
    TAILQ_ENTRY(http_ticket) link;
    const char *caller;
    enum {
        HTTP_TICKET_OUT,
        HTTP_TICKET_WAITING,
        HTTP_TICKET_RUNNING
    } state;
    bool abandoned;
} http_ticket;

typedef struct http_queue http_queue;

int http_queue_new(const http_settings *settings, http_queue **out, hw_error *err);
void http_queue_free(http_queue *queue);

/* Never waits. -EAGAIN if there is no room, -ESHUTDOWN once it is closed. `caller` is borrowed. */
int http_queue_enter(http_queue *queue, http_ticket *ticket, const char *caller, hw_error *err);
/* Waits for its turn. -EAGAIN after `server.queue_timeout`, or -ECANCELED. */
int http_queue_await(http_queue *queue, http_ticket *ticket, hw_error *err);
/* Ends that wait, from another thread. */
void http_queue_abandon(http_queue *queue, http_ticket *ticket);
/* Gives up its place or its turn. Harmless for a ticket that has neither. */
void http_queue_leave(http_queue *queue, http_ticket *ticket);
bool http_queue_is_waiting(http_queue *queue, const http_ticket *ticket);

/* Admits no more. Those inside keep their places. */
void http_queue_close(http_queue *queue);
/* -ESHUTDOWN once it is closed. */
int http_queue_check_open(http_queue *queue, hw_error *err);

typedef struct http_load {
    int64_t running, waiting;
} http_load;
http_load http_queue_load(http_queue *queue);
