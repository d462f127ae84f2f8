#include "run/session.h"

#include <stdio.h>
#include <sys/param.h>

struct hw_session {
    hw_runtime *runtime;
    hw_id id;
    hw_json *options;

    /* These belong to whoever has made the session `busy`. */
    hw_sandbox_slot slot;
    hw_gate_memory *memory;
    int64_t steps;

    /* Guarded by the mutex of the runtime's sessions. */
    LIST_ENTRY(hw_session) link;
    bool live; /* it is listed and counted */
    bool busy;
    hw_deadline expiry;
};

struct hw_sessions {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    LIST_HEAD(, hw_session) live;
    int64_t count;
    bool has_thread, stopping;
    pthread_t thread;
    int64_t next_look_ns;
};

/* ---- Expiry ---- */

/* With the mutex held, as for the next two. */
static void delist(hw_sessions *sessions, hw_session *session)
{
    LIST_REMOVE(session, link);
    sessions->count--;
    session->live = false;
}

static void expire(hw_sessions *sessions, hw_session *session)
{
    delist(sessions, session);
    session->busy = true;
    pthread_mutex_unlock(&sessions->mutex);
    (void)hw_sandbox_slot_empty(&session->slot, NULL); /* a later sweep gets what is left */
    pthread_mutex_lock(&sessions->mutex);
    session->busy = false;
    pthread_cond_broadcast(&sessions->changed);
}

static hw_session *next_to_expire(hw_sessions *sessions)
{
    hw_session *first = NULL;
    for (hw_session *s = LIST_FIRST(&sessions->live); s; s = LIST_NEXT(s, link))
        if (!s->busy && (!first || s->expiry.at_ns < first->expiry.at_ns))
            first = s;
    return first;
}

static void *expire_idle(void *argument)
{
    hw_sessions *sessions = argument;
    HW_LOCK(&sessions->mutex);
    while (!sessions->stopping) {
        hw_session *session = next_to_expire(sessions);
        int left_ms = session ? hw_deadline_left_ms(session->expiry) : 0;
        sessions->next_look_ns = session ? session->expiry.at_ns : INT64_MAX;
        if (!session)
            pthread_cond_wait(&sessions->changed, &sessions->mutex);
        else if (left_ms > 0)
            (void)hw_cond_wait_ms(&sessions->changed, &sessions->mutex, left_ms);
        else
            expire(sessions, session);
    }
    return NULL;
}

int hw_sessions_new(hw_sessions **out, hw_error *err)
{
    hw_sessions *sessions = malloc(sizeof *sessions);
    if (!sessions)
        return hw_fail_memory(err);
    *sessions = (hw_sessions){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .next_look_ns = INT64_MAX,
    };
    *out = sessions;
    return 0;
}

void hw_sessions_free(hw_sessions *sessions)
{
    if (sessions && sessions->has_thread) {
        pthread_mutex_lock(&sessions->mutex);
        sessions->stopping = true;
        pthread_cond_broadcast(&sessions->changed);
        pthread_mutex_unlock(&sessions->mutex);
        pthread_join(sessions->thread, NULL);
    }
    free(sessions);
}

int64_t hw_sessions_count(hw_sessions *sessions)
{
    HW_LOCK(&sessions->mutex);
    return sessions->count;
}

/* ---- One session ---- */

/* It starts out busy. */
static int enlist(hw_session *session, hw_error *err)
{
    hw_sessions *sessions = session->runtime->sessions;
    int64_t limit = session->runtime->config->sessions.max;
    HW_LOCK(&sessions->mutex);
    if (sessions->count >= limit)
        return hw_fail(err, -EAGAIN, "%lld sessions are open; close one, or raise sessions.max",
                       (long long)limit);
    int rc =
        sessions->has_thread ? 0 : hw_thread_start(expire_idle, sessions, &sessions->thread, err);
    if (rc < 0)
        return rc;
    sessions->has_thread = true;
    LIST_INSERT_HEAD(&sessions->live, session, link);
    sessions->count++;
    session->live = session->busy = true;
    return 0;
}

static int enter(hw_session *session, hw_error *err)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    if (!session->live)
        return hw_fail(err, -ESTALE,
                       "the session has expired, after %s without a step; sessions.idle_timeout "
                       "raises that",
                       hw_duration_text(session->runtime->config->sessions.idle_timeout_ms).text);
    if (session->busy)
        return hw_fail(err, -EBUSY, "the session is running another step");
    session->busy = true;
    return 0;
}

static void leave(hw_session *session)
{
    hw_sessions *sessions = session->runtime->sessions;
    HW_LOCK(&sessions->mutex);
    session->busy = false;
    session->expiry = hw_deadline_in(session->runtime->config->sessions.idle_timeout_ms, -1);
    if (session->expiry.at_ns < sessions->next_look_ns)
        pthread_cond_broadcast(&sessions->changed);
}

int hw_session_open(hw_runtime *runtime, hw_json *options, hw_session **out, hw_error *err)
{
    HW_AUTO(hw_json) *owned = options;
    HW_AUTO(hw_session) *session = calloc(1, sizeof *session);
    if (!session)
        return hw_fail_memory(err);
    session->runtime = runtime;
    session->options = HW_TAKE(owned);
    session->slot.pool = runtime->pool;
    int rc = hw_id_new(&session->id, err);
    if (rc == 0)
        rc = hw_gate_memory_new(runtime->config, &session->memory, err);
    if (rc == 0)
        rc = enlist(session, err);
    if (rc < 0)
        return rc;
    hw_sandbox_slot_prefetch(&session->slot, NULL);
    leave(session);
    *out = HW_TAKE(session);
    return 0;
}

static void withdraw(hw_session *session)
{
    hw_sessions *sessions = session->runtime->sessions;
    HW_LOCK(&sessions->mutex);
    if (session->live)
        delist(sessions, session);
    while (session->busy) /* it is expiring just now */
        pthread_cond_wait(&sessions->changed, &sessions->mutex);
}

void hw_session_free(hw_session *session)
{
    if (!session)
        return;
    withdraw(session);
    (void)hw_sandbox_slot_empty(&session->slot, NULL);
    hw_gate_memory_free(session->memory);
    hw_json_free(session->options);
    free(session);
}

const char *hw_session_id(const hw_session *session)
{
    return session->id.text;
}

int hw_session_has_expired(hw_session *session)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    return !session->live;
}

hw_runtime *hw_session_runtime(const hw_session *session)
{
    return session->runtime;
}

const hw_json *hw_session_options(const hw_session *session)
{
    return session->options;
}

static int run_step(hw_session *session, hw_program request, hw_control control, hw_json **result,
                    hw_error *err)
{
    char filename[32];
    (void)snprintf(filename, sizeof filename, "<step %lld>", (long long)session->steps + 1);
    HW_AUTO(hw_json) *place = hw_json_new_object();
    hw_json_put_text(place, "id", session->id.text);
    hw_json_put_int(place, "step", session->steps + 1);
    if (!hw_json_is_whole(place))
        return hw_fail_memory(err);
    request.filename = request.filename ? request.filename : filename;
    request.memory = request.memory ? request.memory : session->memory;
    request.conversation = request.conversation ? request.conversation : session->id.text;
    request.slot = &session->slot;
    request.session = place;
    int rc = hw_program_run(session->runtime, &request, control, result, err);
    if (rc < 0)
        return rc;
    session->steps++;
    bool kept = session->slot.ordered || session->slot.sandbox;
    hw_json_put_text(place, "state", kept ? "kept" : "lost");
    hw_json_put(*result, "session", HW_TAKE(place));
    return 0;
}

int hw_session_step(hw_session *session, const hw_program *request, hw_control control,
                    hw_json **result, hw_error *err)
{
    int rc = enter(session, err);
    if (rc < 0)
        return rc;
    rc = run_step(session, *request, control, result, err);
    leave(session);
    return rc;
}
