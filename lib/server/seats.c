#include "lib/server/seats.h"

#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>

#include "lib/server/account.h"

typedef struct seat {
    LIST_ENTRY(seat) link;
    hw_session *session;
    char account[];
} seat;

struct server_seats {
    hw_runtime *runtime;
    int64_t per_caller;
    pthread_mutex_t mutex;
    LIST_HEAD(, seat) taken;
};

int server_seats_new(hw_runtime *runtime, int64_t per_caller, server_seats **out, hw_error *err)
{
    server_seats *seats = malloc(sizeof *seats);
    if (!seats)
        return hw_fail_memory(err);
    *seats = (server_seats){ runtime, per_caller, .mutex = PTHREAD_MUTEX_INITIALIZER };
    *out = seats;
    return 0;
}

void server_seats_free(server_seats *seats)
{
    free(seats);
}

int server_seats_take(server_seats *seats, const char *options, hw_session **out, hw_error *err)
{
    HW_AUTO(hw_json) *parsed = NULL;
    if (hw_json_parse_text(options, &parsed, err) < 0)
        return -EINVAL;
    HW_AUTO_FREE char *account = server_account_of(parsed);
    if (!account)
        return hw_fail_memory(err);

    HW_LOCK(&seats->mutex);
    int64_t theirs = 0;
    for (seat *s = LIST_FIRST(&seats->taken); s; s = LIST_NEXT(s, link))
        theirs += strcmp(s->account, account) == 0 && !hw_session_has_expired(s->session);
    if (theirs >= seats->per_caller)
        return hw_fail(err, -EDQUOT,
                       "this caller has %" PRId64 " sessions open, those of /mcp included; close "
                       "one, or raise server.max_sessions_per_caller",
                       theirs);

    size_t size = strlen(account) + 1;
    HW_AUTO_FREE seat *s = malloc(sizeof *s + size);
    int rc = s ? hw_session_new(seats->runtime, options, &s->session, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    memcpy(s->account, account, size);
    *out = s->session;
    seat *kept = HW_TAKE(s);
    LIST_INSERT_HEAD(&seats->taken, kept, link);
    return 0;
}

void server_seats_leave(server_seats *seats, const hw_session *session)
{
    HW_LOCK(&seats->mutex);
    seat *s = LIST_FIRST(&seats->taken);
    while (s && s->session != session)
        s = LIST_NEXT(s, link);
    if (s)
        LIST_REMOVE(s, link);
    free(s);
}
