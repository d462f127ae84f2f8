#include "server/http/mcp/peers.h"

#include <string.h>

#include "base/os/deadline.h"
#include "mcp/rpc.h"
#include "server/http/common/log.h"
#include "server/http/common/request.h"

#define MAX_SESSIONS 64 /* for each token */
/* The Python SDK drops a larger one, and its user would never learn what the run had done. */
#define MAX_EVENT_SIZE ((size_t)1 << 20)
#define IDLE_NS (3600000 * HW_NS_PER_MS)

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
    hw_trace_context trace = http_request_trace(request);
    mcp_peer_receive(hold.peer, hw_buf_text(&request->body), request->body.size,
                     (mcp_sink){ on_send, on_end, box, &trace });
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

typedef struct session {
    LIST_ENTRY(session) link;
    http_mcp *mcp;
    http_mcp_session_id id;
    hw_identity owner;
    mcp_peer *peer;
    size_t users;
    int64_t used_ns;
    bool is_over;
} session;

struct http_mcp {
    mcp_server *server;
    pthread_mutex_t mutex;
    LIST_HEAD(, session) sessions;
};

static void warn(void *context, const char *message)
{
    (void)context;
    http_log_say("warning", "mcp", message);
}

int http_mcp_new(http_service *service, http_mcp **out, hw_error *err)
{
    HW_AUTO_FREE http_mcp *mcp = malloc(sizeof *mcp);
    if (!mcp)
        return hw_fail_memory(err);
    *mcp = (http_mcp){ .mutex = PTHREAD_MUTEX_INITIALIZER };
    mcp_host host = {
        .runtime = service->runtime,
        .warn = warn,
        .context = service,
        .max_result_size = MAX_EVENT_SIZE,
    };
    int rc = mcp_server_new(&host, &mcp->server, err);
    if (rc == 0)
        *out = HW_TAKE(mcp);
    return rc;
}

static void session_free(session *s)
{
    if (s)
        mcp_peer_free(s->peer);
    free(s);
}
HW_DEFINE_CLEANUP(session, session_free)

void http_mcp_free(http_mcp *mcp)
{
    if (!mcp)
        return;
    for (session *s = LIST_FIRST(&mcp->sessions), *next; s; s = next) {
        next = LIST_NEXT(s, link);
        session_free(s);
    }
    mcp_server_free(mcp->server);
    free(mcp);
}

static int peer_new(http_mcp *mcp, const hw_identity *who, mcp_peer **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    http_fields_sign(options, who);
    int rc = mcp_peer_new(mcp->server, options, out, err);
    if (rc == 0 && !hw_identity_is_operator(who)) /* nobody approves a call of their own token */
        mcp_peer_never_ask(*out);
    return rc;
}

static void end_stateless(void *peer)
{
    mcp_peer_free(peer);
}

int http_mcp_open_stateless(http_mcp *mcp, const hw_identity *who, http_mcp_hold *out,
                            hw_error *err)
{
    mcp_peer *peer = NULL;
    int rc = peer_new(mcp, who, &peer, err);
    if (rc == 0)
        *out = (http_mcp_hold){ peer, true, end_stateless, peer };
    return rc;
}

/* ---- Sessions ---- */

static bool has_expired(const session *s)
{
    return s->is_over || (s->users == 0 && hw_now_ns() - s->used_ns > IDLE_NS);
}

static session *take_expired(http_mcp *mcp)
{
    HW_LOCK(&mcp->mutex);
    session *s = LIST_FIRST(&mcp->sessions);
    while (s && (s->users > 0 || !has_expired(s)))
        s = LIST_NEXT(s, link);
    if (s)
        LIST_REMOVE(s, link);
    return s;
}

/* Outside the lock, because freeing a peer waits for its requests. */
static void sweep(http_mcp *mcp)
{
    for (session *s; (s = take_expired(mcp));)
        session_free(s);
}

static void release(void *context)
{
    session *s = context;
    http_mcp *mcp = s->mcp;
    pthread_mutex_lock(&mcp->mutex);
    s->users--;
    s->used_ns = hw_now_ns();
    pthread_mutex_unlock(&mcp->mutex);
    sweep(mcp);
}

/* This and the next two need the mutex. */
static http_mcp_hold hold(session *s)
{
    s->users++;
    return (http_mcp_hold){ s->peer, false, release, s };
}

static bool is_theirs(const session *s, const hw_identity *who)
{
    return !has_expired(s) && strcmp(s->owner.submitter, who->submitter) == 0;
}

static int make_room(http_mcp *mcp, const hw_identity *who, hw_error *err)
{
    size_t count = 0;
    session *idlest = NULL;
    for (session *s = LIST_FIRST(&mcp->sessions); s; s = LIST_NEXT(s, link)) {
        if (!is_theirs(s, who))
            continue;
        count++;
        if (s->users == 0 && (!idlest || s->used_ns < idlest->used_ns))
            idlest = s;
    }
    if (count < MAX_SESSIONS)
        return 0;
    if (!idlest)
        return hw_fail(err, -EAGAIN, "this token has %d MCP sessions in use", MAX_SESSIONS);
    idlest->is_over = true;
    return 0;
}

int http_mcp_session_open(http_mcp *mcp, const hw_identity *who, http_mcp_session_id *id,
                          http_mcp_hold *out, hw_error *err)
{
    HW_AUTO(session) *s = calloc(1, sizeof *s);
    unsigned char secret[sizeof id->text / 2];
    int rc = s ? hw_random(secret, sizeof secret, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = peer_new(mcp, who, &s->peer, err);
    if (rc < 0)
        return rc;
    s->mcp = mcp;
    s->owner = *who;
    hw_hex_encode(secret, sizeof secret, s->id.text);

    HW_LOCK(&mcp->mutex);
    rc = make_room(mcp, who, err);
    if (rc < 0)
        return rc;
    LIST_INSERT_HEAD(&mcp->sessions, s, link);
    *id = s->id;
    *out = hold(HW_TAKE(s));
    return 0;
}

int http_mcp_session_find(http_mcp *mcp, const hw_identity *who, const char *id, http_mcp_hold *out,
                          hw_error *err)
{
    HW_LOCK(&mcp->mutex);
    for (session *s = LIST_FIRST(&mcp->sessions); s; s = LIST_NEXT(s, link)) {
        if (is_theirs(s, who) && strcmp(s->id.text, id) == 0) {
            *out = hold(s);
            return 0;
        }
    }
    return hw_fail(err, -ENOENT, "there is no such MCP session; send `initialize` for a new one");
}

int http_mcp_session_end(http_mcp *mcp, const hw_identity *who, const char *id, hw_error *err)
{
    http_mcp_hold held;
    int rc = http_mcp_session_find(mcp, who, id, &held, err);
    if (rc < 0)
        return rc;
    session *s = held.context;
    mcp_peer_leave(s->peer);
    pthread_mutex_lock(&mcp->mutex);
    s->is_over = true;
    pthread_mutex_unlock(&mcp->mutex);
    release(s);
    return 0;
}

void http_mcp_dismiss(http_mcp *mcp, const char *submitter)
{
    pthread_mutex_lock(&mcp->mutex);
    for (session *s = LIST_FIRST(&mcp->sessions); s; s = LIST_NEXT(s, link))
        s->is_over |= strcmp(s->owner.submitter, submitter) == 0;
    pthread_mutex_unlock(&mcp->mutex);
    sweep(mcp);
}
