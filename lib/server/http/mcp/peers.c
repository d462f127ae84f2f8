#include "lib/server/http/mcp/peers.h"

#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/http/fields.h"
#include "lib/server/http/log.h"
#include "lib/server/http/mcp/foreman.h"

#define MAX_SESSIONS 64 /* for each token */
#define IDLE_NS (3600000 * HW_NS_PER_MS)

typedef struct session {
    LIST_ENTRY(session) link;
    http_mcp *mcp;
    http_mcp_session_id id;
    http_identity owner;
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
        .foreman = &http_mcp_foreman,
        .seats = service->seats,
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

static int peer_new(http_mcp *mcp, const http_identity *who, mcp_peer **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    http_fields_sign(options, who);
    int rc = mcp_peer_new(mcp->server, options, out, err);
    if (rc == 0 && !http_is_operator(who)) /* nobody approves a call of their own token */
        mcp_peer_never_ask(*out);
    return rc;
}

static void end_visit(void *peer)
{
    mcp_peer_free(peer);
}

int http_mcp_visit(http_mcp *mcp, const http_identity *who, http_mcp_hold *out, hw_error *err)
{
    mcp_peer *peer = NULL;
    int rc = peer_new(mcp, who, &peer, err);
    if (rc == 0)
        *out = (http_mcp_hold){ peer, true, end_visit, peer };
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

static bool is_theirs(const session *s, const http_identity *who)
{
    return !has_expired(s) && strcmp(s->owner.submitter, who->submitter) == 0;
}

static int make_room(http_mcp *mcp, const http_identity *who, hw_error *err)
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

int http_mcp_session_open(http_mcp *mcp, const http_identity *who, http_mcp_session_id *id,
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

int http_mcp_session_find(http_mcp *mcp, const http_identity *who, const char *id,
                          http_mcp_hold *out, hw_error *err)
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

int http_mcp_session_end(http_mcp *mcp, const http_identity *who, const char *id, hw_error *err)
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
    mcp_server_dismiss(mcp->server, submitter);
}
