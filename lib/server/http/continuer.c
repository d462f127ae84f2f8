#include "server/http/continuer.h"

#include <sys/param.h>

#include "server/http/common/log.h"
#include "store/changes.h"

/* Beyond those that wait for a slot: the ones that their own threads are about to continue. */
#define LOOK_AHEAD 256
#define RETRY_MS 10000
#define LONGEST_WAIT_MS 60000

struct http_continuer {
    http_service *service;
    hw_watch changes;
    int stop_fd;
    pthread_t thread;
    bool has_thread;
    size_t count;
    hw_run *starting[]; /* each has a thread, and waits for a slot */
};

HW_DEFINE_CLEANUP(http_continuer, http_continuer_stop)

/* Returns a free place, or NULL. */
static hw_run **make_room(http_continuer *c)
{
    hw_run **place = NULL;
    for (hw_run **run = c->starting; run < c->starting + c->count; run++) {
        if (*run && (hw_run_status(*run) != HW_STATUS_SUSPENDED ||
                     hw_run_await_end(*run, hw_deadline_in(0, -1), NULL) == 0))
            hw_run_free(HW_TAKE(*run));
        place = *run ? place : run;
    }
    return place;
}

static void start(hw_runtime *runtime, const char *id, hw_run **place)
{
    hw_error why;
    int rc = hw_submit_continuation(runtime, id, &(hw_submission){ 0 }, place, &why);
    if (rc == 0) {
        hw_own_calls_relay(*place);
        hw_run_spawn(*place);
    } else if (rc != -EBUSY && rc != -ENOENT) {
        hw_error_prepend(&why, "run %s cannot be continued, and stays suspended", id);
        http_log_say("error", "continue_failed", why.message);
        (void)hw_suspensions_put_off(runtime->store, id, hw_wall_ms() + RETRY_MS, NULL);
    }
}

/* Returns how long nothing more will be due. */
static int64_t start_those_due(http_continuer *c)
{
    hw_runtime *runtime = c->service->runtime;
    HW_AUTO(hw_json) *ids = NULL;
    int64_t next_ms = INT64_MAX;
    if (!make_room(c) || hw_suspensions_list_due(runtime->store, (int64_t)c->count + LOOK_AHEAD,
                                                 &ids, &next_ms, NULL) < 0)
        return LONGEST_WAIT_MS;
    hw_run **place = NULL;
    for (hw_json *id = hw_json_first(ids); id && (place = make_room(c)); id = hw_json_next(id))
        start(runtime, hw_json_text(id), place);
    return MIN(next_ms - hw_wall_ms(), LONGEST_WAIT_MS);
}

static void *keep_continuing(void *argument)
{
    http_continuer *c = argument;
    while (hw_watch_wait(&c->changes, -1, hw_deadline_in(start_those_due(c), c->stop_fd)) !=
           -ECANCELED)
        continue;
    return NULL;
}

int http_continuer_start(http_service *service, http_continuer **out, hw_error *err)
{
    size_t count = (size_t)service->settings->max_runs;
    HW_AUTO(http_continuer) *c = calloc(1, sizeof *c + count * sizeof(hw_run *));
    if (!c)
        return hw_fail_memory(err);
    *c = (http_continuer){ .service = service, .stop_fd = -1, .count = count };
    int rc = hw_watch_start(&c->changes, service->runtime->store->changes, err);
    if (rc == 0)
        rc = hw_flag_new(&c->stop_fd, err);
    if (rc == 0)
        rc = hw_thread_start(keep_continuing, c, &c->thread, err);
    c->has_thread = rc == 0;
    if (rc == 0)
        *out = HW_TAKE(c);
    return rc;
}

void http_continuer_stop(http_continuer *c)
{
    if (!c)
        return;
    if (c->has_thread) {
        hw_flag_raise(c->stop_fd);
        pthread_join(c->thread, NULL);
    }
    for (size_t i = 0; i < c->count; i++)
        hw_run_free(c->starting[i]);
    hw_watch_stop(&c->changes);
    hw_fd_close(&c->stop_fd);
    free(c);
}
