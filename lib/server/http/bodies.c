#include "lib/server/http/bodies.h"

#include <string.h>
#include <sys/param.h>

#define BODIES_HELD 32
#define LEAST_HELD ((size_t)512 << 20)
/* Not counted, so that decisions and cancels get through under any load of uploads. */
#define SMALL_BODY ((size_t)64 << 10)

struct http_bodies {
    size_t limit;
    pthread_mutex_t mutex;
    LIST_HEAD(, http_holding) counted;
};

int http_bodies_new(const http_settings *settings, http_bodies **out, hw_error *err)
{
    http_bodies *all = malloc(sizeof *all);
    if (!all)
        return hw_fail_memory(err);
    *all = (http_bodies){
        .limit = MAX(BODIES_HELD * (size_t)settings->max_body_bytes, LEAST_HELD),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    *out = all;
    return 0;
}

void http_bodies_free(http_bodies *all)
{
    free(all);
}

static int check_room(const http_bodies *all, const http_holding *holding, const char *token,
                      size_t cost, hw_error *err)
{
    size_t total = cost;
    size_t own = cost;
    for (const http_holding *h = LIST_FIRST(&all->counted); h; h = LIST_NEXT(h, link)) {
        size_t charged = h == holding ? 0 : h->charged;
        total += charged;
        own += strcmp(h->token, token) == 0 ? charged : 0;
    }
    if (own <= all->limit / 2 && total <= all->limit)
        return 0;
    return hw_fail(err, -EAGAIN,
                   "%s requests under way hold all the memory that server.max_body allows them; "
                   "send fewer large ones at once",
                   own > all->limit / 2 ? "this token's" : "the");
}

int http_bodies_charge(http_bodies *all, http_holding *holding, const char *token,
                       const char *piece, size_t size, hw_error *err)
{
    holding->bytes += size;
    holding->overhead += hw_json_overhead(piece, size, HW_JSON_MAX_VALUES);
    /* One body alone always fits: its size and its number of values have limits of their own. */
    size_t cost = MIN(holding->bytes + holding->overhead, all->limit / 2);
    if (cost <= SMALL_BODY)
        return 0;
    HW_LOCK(&all->mutex);
    int rc = check_room(all, holding, token, cost, err);
    if (rc < 0)
        return rc;
    holding->share.use = HW_MEMORY_UPLOAD;
    rc = hw_share_await(&holding->share, cost, hw_deadline_in(0, -1), err);
    if (rc < 0)
        return hw_wrap(err, rc == -ENOMEM ? -EFBIG : -EAGAIN, "the body cannot be held");
    if (!holding->token)
        LIST_INSERT_HEAD(&all->counted, holding, link);
    holding->token = token;
    holding->charged = cost;
    return 0;
}

void http_bodies_release(http_bodies *all, http_holding *holding)
{
    if (!holding->token)
        return;
    HW_LOCK(&all->mutex);
    LIST_REMOVE(holding, link);
    hw_share_release(&holding->share);
    *holding = (http_holding){ 0 };
}
