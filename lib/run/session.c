#include "run/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct hw_session_table {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    LIST_HEAD(, hw_session) open;
    int64_t count;
    bool has_thread, stopping;
    pthread_t thread;
    int64_t next_look_ns;
};

#define EACH_SESSION(s, table)                                                                     \
    for (hw_session * (s) = LIST_FIRST(&(table)->open); (s); (s) = LIST_NEXT(s, link))

hw_session *hw_session_hold(hw_session *session)
{
    session->references++;
    return session;
}

void hw_session_release(hw_session *session)
{
    if (!session || --session->references > 0)
        return;
    (void)hw_sandbox_slot_empty(&session->slot, NULL); /* a later sweep gets what is left */
    hw_supply_release(session->supply);
    hw_gate_memory_free(session->memory);
    hw_recording_clear(&session->recording);
    hw_json_free(session->options);
    free(session->account);
    free(session->name);
    free(session);
}

/* With the mutex held. The table's reference passes to the caller. */
static hw_session *take_out(hw_session_table *table, hw_session *session)
{
    LIST_REMOVE(session, link);
    table->count--;
    session->is_open = false;
    if (session->is_busy)
        hw_flag_raise(session->step_cancel_fd);
    return session;
}

/* ---- The table ---- */

static hw_session *next_to_expire(hw_session_table *table)
{
    hw_session *first = NULL;
    EACH_SESSION (s, table)
        if (!s->is_busy && (!first || s->expiry.at_ns < first->expiry.at_ns))
            first = s;
    return first;
}

/* NULL once the table is to go. */
static hw_session *await_expired(hw_session_table *table)
{
    HW_LOCK(&table->mutex);
    while (!table->stopping) {
        hw_session *session = next_to_expire(table);
        table->next_look_ns = session ? session->expiry.at_ns : INT64_MAX;
        if (!session)
            pthread_cond_wait(&table->changed, &table->mutex);
        else if (hw_deadline_check(session->expiry) == 0)
            (void)hw_cond_wait_ms(&table->changed, &table->mutex,
                                  hw_deadline_left_ms(session->expiry));
        else
            return take_out(table, session);
    }
    return NULL;
}

static void *expire_idle(void *table)
{
    for (hw_session *session; (session = await_expired(table));) {
        (void)hw_sandbox_slot_empty(&session->slot, NULL); /* an embedder may hold it for long */
        hw_session_release(session);
    }
    return NULL;
}

int hw_session_table_new(hw_session_table **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (hw_session_table){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .next_look_ns = INT64_MAX,
    };
    return 0;
}

void hw_session_table_free(hw_session_table *table)
{
    if (table && table->has_thread) {
        pthread_mutex_lock(&table->mutex);
        table->stopping = true;
        pthread_cond_broadcast(&table->changed);
        pthread_mutex_unlock(&table->mutex);
        pthread_join(table->thread, NULL);
        hw_session_close_all_of(table, NULL);
    }
    free(table);
}

int64_t hw_session_table_count(hw_session_table *table)
{
    HW_LOCK(&table->mutex);
    return table->count;
}

static bool belongs_to(const hw_session *session, const char *submitter)
{
    return !submitter || strcmp(session->request.submitter ?: "", submitter) == 0;
}

hw_session *hw_session_find(hw_session_table *table, const char *submitter, const char *id)
{
    HW_LOCK(&table->mutex);
    EACH_SESSION (s, table)
        if (s->is_listed && belongs_to(s, submitter) && strcmp(s->id.text, id) == 0)
            return hw_session_hold(s);
    return NULL;
}

hw_json *hw_session_describe(const hw_session *session)
{
    hw_json *description = hw_json_new_object();
    hw_json_put_text(description, "session_id", session->id.text);
    hw_json_put_text(description, "caller", session->request.caller);
    hw_json_put_text(description, "submitter", session->request.submitter);
    hw_json_put_text(description, "created_at", hw_timestamp_of(session->created_ms).text);
    return description;
}

hw_json *hw_session_list(hw_session_table *table, const char *submitter)
{
    hw_json *list = hw_json_new_array();
    HW_LOCK(&table->mutex);
    EACH_SESSION (s, table)
        if (s->is_listed && belongs_to(s, submitter))
            hw_json_append(list, hw_session_describe(s));
    return list;
}

static hw_session *take_out_one_of(hw_session_table *table, const char *submitter)
{
    HW_LOCK(&table->mutex);
    EACH_SESSION (s, table)
        if (belongs_to(s, submitter))
            return take_out(table, s);
    return NULL;
}

void hw_session_close_all_of(hw_session_table *table, const char *submitter)
{
    for (hw_session *session; (session = take_out_one_of(table, submitter));)
        hw_session_release(session);
}

/* ---- One session ---- */

/* With the mutex held, as for the next three. */
static hw_session *namesake_of(hw_session_table *table, const hw_session *session)
{
    EACH_SESSION (s, table)
        if (s->name && session->name && strcmp(s->name, session->name) == 0 &&
            s->is_listed == session->is_listed && belongs_to(s, session->request.submitter ?: "") &&
            (s->request.submitter || strcmp(s->account, session->account) == 0))
            return s;
    return NULL;
}

static int check_room(const hw_session_table *table, const hw_session *session, hw_error *err)
{
    const hw_config *config = session->runtime->config;
    int64_t theirs = 0;
    EACH_SESSION (s, table)
        theirs += strcmp(s->account, session->account) == 0;
    if (session->runtime->serving.is_service && theirs >= config->service.max_sessions_per_caller)
        return hw_fail(err, -EDQUOT,
                       "this caller has %" PRId64 " sessions open, those of /mcp included; close "
                       "one, or raise server.max_sessions_per_caller",
                       theirs);
    if (table->count >= config->sessions.max)
        return hw_fail(err, -EAGAIN,
                       "%" PRId64 " sessions are open; close one, or raise sessions.max",
                       table->count);
    return 0;
}

static void start_idling(hw_session_table *table, hw_session *session)
{
    session->is_busy = false;
    session->expiry = hw_deadline_in(session->runtime->config->sessions.idle_timeout_ms, -1);
    if (session->expiry.at_ns < table->next_look_ns)
        pthread_cond_broadcast(&table->changed);
}

static int add(hw_session_table *table, hw_session *session, hw_error *err)
{
    int rc = check_room(table, session, err);
    if (rc == 0 && !table->has_thread)
        rc = hw_thread_start(expire_idle, table, &table->thread, err);
    if (rc < 0)
        return rc;
    table->has_thread = true;
    LIST_INSERT_HEAD(&table->open, session, link);
    table->count++;
    hw_session_hold(session)->is_open = true;
    hw_sandbox_slot_prefetch(&session->slot, NULL);
    start_idling(table, session);
    return 0;
}

int hw_session_open(hw_runtime *runtime, hw_json *options, const hw_session_spec *spec,
                    hw_session **out, hw_error *err)
{
    HW_AUTO(hw_json) *owned = options;
    HW_AUTO(hw_session) *session = malloc(sizeof *session);
    if (!session)
        return hw_fail_memory(err);
    *session = (hw_session){
        .runtime = runtime->first,
        .options = HW_TAKE(owned),
        .request = hw_run_request_of("", options, options),
        .name = spec->name ? strdup(spec->name) : NULL,
        .is_listed = spec->is_listed,
        .created_ms = hw_wall_ms(),
        .references = 1,
        .slot.pool = runtime->pool,
        .recording = HW_RECORDING_INIT,
        .supply = hw_supply_hold(runtime->supply),
    };
    session->account = hw_run_request_account(&session->request);
    (void)snprintf(session->fingerprint.hex, sizeof(hw_digest), "%s", spec->fingerprint ?: "");
    int rc = session->account && (session->name || !spec->name) ? hw_id_new(&session->id, err)
                                                                : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_gate_memory_new(runtime->config, &session->memory, err);
    if (rc < 0)
        return rc;

    HW_LOCK(&runtime->sessions->mutex);
    hw_session *earlier = namesake_of(runtime->sessions, session);
    if (earlier && strcmp(earlier->fingerprint.hex, session->fingerprint.hex) != 0)
        return hw_fail(err, -EEXIST, HW_KEY_REUSED);
    rc = earlier ? 0 : add(runtime->sessions, session, err);
    if (rc == 0)
        *out = earlier ? hw_session_hold(earlier) : HW_TAKE(session);
    return rc;
}

void hw_session_close(hw_session *session)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    if (session->is_open)
        take_out(session->runtime->sessions, session)->references--;
}

int hw_session_enter(hw_session *session, hw_id run_id, int cancel_fd, hw_error *err)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    if (!session->is_open)
        return hw_fail(err, -ESTALE,
                       "the session has expired, after %s without a step; sessions.idle_timeout "
                       "raises that",
                       hw_duration_text(session->runtime->config->sessions.idle_timeout_ms).text);
    if (session->is_busy)
        return hw_fail(err, -EBUSY, "the session is running another step, %s",
                       session->step_id.text);
    session->is_busy = true;
    session->step_id = run_id;
    session->step_cancel_fd = cancel_fd;
    return 0;
}

void hw_session_leave(hw_session *session)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    start_idling(session->runtime->sessions, session);
}

void hw_session_free(hw_session *session)
{
    if (session)
        hw_session_close(session);
    hw_session_release(session);
}

const char *hw_session_id(const hw_session *session)
{
    return session->id.text;
}

int hw_session_has_expired(hw_session *session)
{
    HW_LOCK(&session->runtime->sessions->mutex);
    return !session->is_open;
}
