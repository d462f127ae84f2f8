#include "lib/server/mcp/sessions.h"

#include <string.h>
#include <sys/queue.h>

#define NO_MORE "no more sessions can be opened; use an earlier one or none, or have %s raised"

typedef struct entry {
    LIST_ENTRY(entry) link;
    char *owner, *name;
    hw_session *session;
    server_seats *seats;
    size_t users;
    bool is_closed; /* and no longer listed, so its last user frees it */
} entry;

struct mcp_sessions {
    hw_runtime *runtime;
    server_seats *seats;
    pthread_mutex_t mutex;
    LIST_HEAD(, entry) entries;
};

static void entry_free(entry *e)
{
    if (e->seats)
        server_seats_leave(e->seats, e->session);
    hw_session_free(e->session);
    free(e->owner);
    free(e->name);
    free(e);
}
HW_DEFINE_CLEANUP(entry, entry_free)

int mcp_sessions_new(hw_runtime *runtime, server_seats *seats, mcp_sessions **out, hw_error *err)
{
    mcp_sessions *sessions = malloc(sizeof *sessions);
    if (!sessions)
        return hw_fail_memory(err);
    *sessions =
        (mcp_sessions){ .runtime = runtime, .seats = seats, .mutex = PTHREAD_MUTEX_INITIALIZER };
    *out = sessions;
    return 0;
}

void mcp_sessions_free(mcp_sessions *sessions)
{
    for (entry *e = LIST_FIRST(&sessions->entries), *next; e; e = next) {
        next = LIST_NEXT(e, link);
        entry_free(e);
    }
    free(sessions);
}

/* With the mutex held, as for the next. Frees the expired ones on its way. */
static entry *find(mcp_sessions *sessions, const mcp_step *step)
{
    entry *found = NULL;
    for (entry *e = LIST_FIRST(&sessions->entries), *next; e; e = next) {
        next = LIST_NEXT(e, link);
        if (e->users == 0 && hw_session_has_expired(e->session)) {
            LIST_REMOVE(e, link);
            entry_free(e);
        } else if (strcmp(e->owner, step->owner) == 0 && strcmp(e->name, step->name) == 0) {
            found = e;
        }
    }
    return found;
}

static int open_entry(mcp_sessions *sessions, const mcp_step *step, entry **out, hw_error *err)
{
    HW_AUTO(entry) *e = calloc(1, sizeof *e);
    if (!e)
        return hw_fail_memory(err);
    e->owner = strdup(step->owner);
    e->name = strdup(step->name);
    if (!e->owner || !e->name)
        return hw_fail_memory(err);
    e->seats = sessions->seats;
    const char *options = step->session_options;
    int rc = e->seats ? server_seats_take(e->seats, options, &e->session, err)
                      : hw_session_new(sessions->runtime, options, &e->session, err);
    if (rc == -EAGAIN || rc == -EDQUOT) /* they say to close one, which a model cannot */
        return hw_fail(err, -EAGAIN, NO_MORE,
                       rc == -EAGAIN ? "sessions.max" : "server.max_sessions_per_caller");
    if (rc < 0)
        return rc;
    LIST_INSERT_HEAD(&sessions->entries, e, link);
    *out = HW_TAKE(e);
    return 0;
}

static int enter(mcp_sessions *sessions, const mcp_step *step, entry **out, hw_error *err)
{
    HW_LOCK(&sessions->mutex);
    entry *e = find(sessions, step);
    int rc = e ? 0 : open_entry(sessions, step, &e, err);
    if (rc < 0)
        return rc;
    e->users++;
    *out = e;
    return 0;
}

int mcp_sessions_run(mcp_sessions *sessions, const mcp_step *step, const hw_hooks *hooks,
                     char **result_json, hw_error *err)
{
    entry *e = NULL;
    int rc = enter(sessions, step, &e, err);
    if (rc < 0)
        return rc;
    rc = hw_session_run(e->session, step->code, step->options, hooks, result_json, err);
    HW_LOCK(&sessions->mutex);
    if (--e->users == 0 && e->is_closed)
        entry_free(e);
    return rc;
}

void mcp_sessions_close(mcp_sessions *sessions, const char *owner)
{
    HW_LOCK(&sessions->mutex);
    for (entry *e = LIST_FIRST(&sessions->entries), *next; e; e = next) {
        next = LIST_NEXT(e, link);
        if (strcmp(e->owner, owner) != 0)
            continue;
        LIST_REMOVE(e, link);
        e->is_closed = true;
        if (e->users == 0)
            entry_free(e);
    }
}
