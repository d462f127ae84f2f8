#include "lib/server/http/sessions.h"

#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/account.h"
#include "lib/server/http/access.h"
#include "lib/server/seats.h"

struct http_sessions {
    http_service *service;
    pthread_mutex_t mutex;
    LIST_HEAD(, http_session) open;
};

static const char *fact(const http_session *session, const char *key)
{
    return hw_json_get_text(session->description, key, "");
}

static bool shares(const http_session *session, const hw_json *options, const char *key)
{
    return strcmp(fact(session, key), hw_json_get_text(options, key, "")) == 0;
}

http_session *http_session_hold(http_session *session)
{
    session->references++;
    return session;
}

void http_session_release(http_session *session)
{
    if (!session || --session->references > 0)
        return;
    server_seats_leave(session->seats, session->handle);
    hw_session_free(session->handle);
    hw_json_free(session->description);
    free(session->account);
    free(session->key);
    free(session);
}

int http_sessions_new(http_service *service, http_sessions **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (http_sessions){ .service = service, .mutex = PTHREAD_MUTEX_INITIALIZER };
    return 0;
}

void http_sessions_free(http_sessions *all)
{
    for (http_session *s = all ? LIST_FIRST(&all->open) : NULL, *next; s; s = next) {
        next = LIST_NEXT(s, link);
        http_session_release(s);
    }
    free(all);
}

static int session_new(server_seats *seats, const hw_json *options, const http_key *key,
                       http_session **out, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(options);
    HW_AUTO(http_session) *session = text ? calloc(1, sizeof *session) : NULL;
    if (!session)
        return hw_fail_memory(err);
    session->references = 1;
    session->seats = seats;
    int rc = server_seats_take(seats, text, &session->handle, err);
    if (rc < 0)
        return rc == -EDQUOT ? -EAGAIN : rc;
    session->account = server_account_of(options);
    session->has_own_tools = hw_json_first(hw_json_get(options, "own_tools"));
    session->key = key->text ? strdup(key->text) : NULL;
    session->fingerprint = key->fingerprint;
    hw_json *facts = session->description = hw_json_new_object();
    hw_json_put_text(facts, "session_id", hw_session_id(session->handle));
    hw_json_put(facts, "caller", hw_json_copy(hw_json_get(options, "caller")));
    hw_json_put(facts, "submitter", hw_json_copy(hw_json_get(options, "submitter")));
    hw_json_put_text(facts, "created_at", hw_timestamp_of(hw_wall_ms()).text);
    if (!hw_json_is_whole(facts) || !session->account || (key->text && !session->key))
        return hw_fail_memory(err);
    *out = HW_TAKE(session);
    return 0;
}

int http_sessions_open(http_sessions *all, const hw_json *options, const http_key *key,
                       http_session **out, hw_error *err)
{
    HW_LOCK(&all->mutex);
    for (http_session *session = LIST_FIRST(&all->open); session;
         session = LIST_NEXT(session, link)) {
        if (hw_session_has_expired(session->handle))
            continue;
        if (!key->text || !session->key || strcmp(key->text, session->key) != 0 ||
            !shares(session, options, "submitter"))
            continue;
        int rc = http_key_check(key, session->fingerprint.hex, err);
        if (rc == 0)
            *out = http_session_hold(session);
        return rc;
    }
    http_session *session = NULL;
    int rc = session_new(all->service->seats, options, key, &session, err);
    if (rc < 0)
        return rc;
    LIST_INSERT_HEAD(&all->open, session, link);
    *out = http_session_hold(session);
    return 0;
}

static bool is_open_to(http_session *session, const http_identity *who)
{
    return http_access_owns(who, fact(session, "submitter")) &&
           !hw_session_has_expired(session->handle);
}

int http_sessions_find(http_sessions *all, const http_identity *who, const char *id,
                       http_session **out, hw_error *err)
{
    HW_LOCK(&all->mutex);
    for (http_session *session = LIST_FIRST(&all->open); session;
         session = LIST_NEXT(session, link)) {
        if (strcmp(fact(session, "session_id"), id) == 0 && is_open_to(session, who)) {
            *out = http_session_hold(session);
            return 0;
        }
    }
    return hw_fail(err, -ENOENT,
                   "this token has no such session; one ends after sessions.idle_timeout without "
                   "a step, and when the service stops");
}

hw_json *http_sessions_list(http_sessions *all, const http_identity *who)
{
    hw_json *list = hw_json_new_array();
    HW_LOCK(&all->mutex);
    for (http_session *session = LIST_FIRST(&all->open); session;
         session = LIST_NEXT(session, link)) {
        if (is_open_to(session, who))
            hw_json_append(list, hw_json_copy(session->description));
    }
    return list;
}

void http_sessions_close(http_sessions *all, http_session *session)
{
    HW_LOCK(&all->mutex);
    if (atomic_exchange(&session->closed, true))
        return;
    LIST_REMOVE(session, link);
    server_seats_leave(session->seats, session->handle); /* at once, though a step may linger */
    session->references--; /* never the last: whoever closes it holds one */
}

/* One that the submitter opened, or with NULL one that has expired. */
static http_session *find_unwanted(http_sessions *all, const char *submitter)
{
    HW_LOCK(&all->mutex);
    for (http_session *session = LIST_FIRST(&all->open); session;
         session = LIST_NEXT(session, link)) {
        if (submitter ? strcmp(fact(session, "submitter"), submitter) == 0
                      : hw_session_has_expired(session->handle))
            return http_session_hold(session);
    }
    return NULL;
}

static void close_unwanted(http_sessions *all, const char *submitter)
{
    for (http_session *session; (session = find_unwanted(all, submitter));) {
        http_sessions_close(all, session);
        http_session_release(session);
    }
}

void http_sessions_close_opened_by(http_sessions *all, const char *submitter)
{
    close_unwanted(all, submitter);
}

void http_sessions_drop_expired(http_sessions *all)
{
    close_unwanted(all, NULL);
}
