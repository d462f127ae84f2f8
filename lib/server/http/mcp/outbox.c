#include "lib/server/http/mcp/outbox.h"

#include "base/os/deadline.h"
#include "mcp/rpc.h"

/* When the service stops, the last run has ended, but its answer may still be on the way. */
#define LAST_WAIT_MS 1000

typedef struct outbox {
    const http_service *service;
    http_mcp_hold hold;
    pthread_t receiver;
    atomic_int owners; /* the sink, and the response */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    hw_json *messages; /* NULL once nobody reads them */
    bool ended, ended_at_once;
} outbox;

static void disown(outbox *box)
{
    if (--box->owners == 0)
        free(box);
}

static void on_send(void *context, const hw_json *message)
{
    outbox *box = context;
    HW_LOCK(&box->mutex);
    if (box->messages)
        hw_json_append(box->messages, hw_json_copy(message));
    pthread_cond_signal(&box->changed);
}

static void on_end(void *context)
{
    outbox *box = context;
    pthread_mutex_lock(&box->mutex);
    box->ended = true;
    box->ended_at_once = pthread_equal(pthread_self(), box->receiver);
    pthread_cond_signal(&box->changed);
    pthread_mutex_unlock(&box->mutex);
    disown(box);
}

static bool next_events(void *context, hw_buf *out, int64_t wait_ms)
{
    outbox *box = context;
    bool last = box->service->stopping;
    hw_deadline deadline = hw_deadline_in(last ? LAST_WAIT_MS : wait_ms, -1);
    HW_LOCK(&box->mutex);
    while (!box->ended && (last || !hw_json_first(box->messages)))
        if (!hw_cond_wait_ms(&box->changed, &box->mutex, hw_deadline_left_ms(deadline)))
            break;
    HW_AUTO(hw_json) *messages = box->messages;
    box->messages = hw_json_new_array();
    HW_JSON_EACH (message, messages) {
        HW_AUTO_FREE char *text = hw_json_print(message);
        if (text)
            http_event_write(out, "message", text);
        out->failed |= !text;
    }
    return !box->ended;
}

static void stop_reading(void *context)
{
    outbox *box = context;
    pthread_mutex_lock(&box->mutex);
    hw_json_free(HW_TAKE(box->messages));
    pthread_mutex_unlock(&box->mutex);
    box->hold.release(box->hold.context);
    disown(box);
}

static bool is_answered(outbox *box)
{
    HW_LOCK(&box->mutex);
    return box->ended_at_once && hw_json_count(box->messages) <= 1;
}

/* Under the earlier revisions, 404 would say that the session is over. */
static unsigned status_of(const hw_json *error, bool is_stateless)
{
    int64_t code = hw_json_int(hw_json_get(error, "code"), 0);
    if (code == HW_RPC_INVALID_REQUEST)
        return 400;
    if (!error || !is_stateless || code == HW_RPC_INTERNAL_ERROR)
        return 200;
    return code == HW_RPC_METHOD_NOT_FOUND ? 404 : 400;
}

int http_mcp_relay(http_request *request, http_mcp_hold hold, bool *refused, hw_error *err)
{
    outbox *box = malloc(sizeof *box);
    if (!box) {
        hold.release(hold.context);
        return hw_fail_memory(err);
    }
    *box = (outbox){
        .service = request->service,
        .hold = hold,
        .receiver = pthread_self(),
        .owners = 2,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .messages = hw_json_new_array(),
    };
    mcp_peer_receive(hold.peer, hw_buf_text(&request->body), request->body.size,
                     (mcp_sink){ on_send, on_end, box });
    if (!is_answered(box))
        return http_reply_stream(request, (http_source){ next_events, stop_reading, box }, err);

    const hw_json *answer = hw_json_first(box->messages);
    const hw_json *error = hw_json_get(answer, "error");
    *refused = error;
    int rc = answer ? http_reply_json(request, status_of(error, hold.is_stateless), answer, err)
                    : http_reply(request, 202, NULL, NULL, 0, err);
    stop_reading(box);
    return rc;
}
