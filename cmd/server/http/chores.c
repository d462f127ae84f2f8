#include "cmd/server/http/chores.h"

#include <sys/param.h>

#include "base/deadline.h"
#include "cmd/server/http/expiry.h"
#include "cmd/server/http/history.h"
#include "cmd/server/http/job.h"
#include "cmd/server/http/log.h"
#include "cmd/server/http/revocation.h"

#define TIDY_EVERY_MS 5000
#define UPTIME_SAVED_EVERY_MS 60000
#define REVOCATIONS_EVERY_MS 100

struct http_chores {
    http_service *service;
    http_db *db; /* its own, so that its syncs hold no other thread's lock */
    hw_cancel *cancel;
    int stop_fd;
    pthread_t threads[3];
    size_t thread_count;
};

static void report(const http_chores *chores, int rc, const char *event, const hw_error *why)
{
    if (rc < 0 && !hw_flag_is_raised(chores->stop_fd))
        http_log_say("error", event, why->message);
}

static void *prepare(void *argument)
{
    http_chores *chores = argument;
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.cancel = chores->cancel;
    HW_AUTO(http_answer) *removed = NULL;
    hw_error why;
    report(chores, hw_runtime_gc(chores->service->runtime, &hooks, &removed, &why), "sweep_failed",
           &why);
    int rc = hw_runtime_warm(chores->service->runtime, &hooks, &why);
    report(chores, rc, "pool_failed", &why);
    if (rc == 0) {
        hw_json *entry = http_log_entry("info", "warm");
        hw_json_put(entry, "removed", hw_json_new_printed(removed ?: "null"));
        http_log_write(entry);
    }
    return NULL;
}

/* A job is in the set from before its row until after its end, so these met a failing disk. */
static int end_orphans(const http_chores *chores, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_history_list_unfinished(chores->db, NULL, &rows, err);
    HW_JSON_EACH (row, rows) {
        const char *id = hw_json_get_text(row, "id", "");
        HW_AUTO(http_job) *job = http_jobs_find(chores->service->jobs, id);
        if (rc >= 0 && !job)
            rc = http_history_interrupt(chores->db, chores->service->uptime, id, err);
    }
    return rc;
}

static int expire(const http_chores *chores, hw_error *err)
{
    const http_settings *settings = &chores->service->settings;
    http_uptime uptime = chores->service->uptime;
    int rc = end_orphans(chores, err);
    if (rc >= 0)
        rc = http_expire_by_age(chores->db, http_uptime_ms(uptime) - settings->retention_ms, err);
    if (rc == 0)
        rc = http_uptime_save(chores->db, uptime, UPTIME_SAVED_EVERY_MS, err);
    if (rc == 0)
        rc = http_expire_by_size(chores->db, settings->max_history_bytes, err);
    if (rc > 0)
        http_log_say("warning", "history_full",
                     "runs were removed before their time; server.max_history keeps more");
    return rc;
}

static void *tidy(void *argument)
{
    http_chores *chores = argument;
    int64_t retention_ms = chores->service->settings.retention_ms;
    int64_t every_ms = MIN(TIDY_EVERY_MS, MAX(retention_ms, 100));
    while (hw_poll(NULL, 0, hw_deadline_in(every_ms, chores->stop_fd)) == -ETIMEDOUT) {
        hw_error why;
        http_sessions_drop_expired(chores->service->sessions);
        report(chores, expire(chores, &why), "expiry_failed", &why);
        report(chores, http_db_checkpoint(chores->db, &why), "checkpoint_failed", &why);
    }
    (void)http_uptime_save(chores->db, chores->service->uptime, 0, NULL);
    return NULL;
}

/* `hatchway token revoke` is another process. It waits for this, so nothing rests on the period. */
static void *heed_revocations(void *argument)
{
    http_chores *chores = argument;
    int64_t seen = 0;
    int rc = 0;
    while (hw_poll(NULL, 0,
                   hw_deadline_in(rc < 0 ? TIDY_EVERY_MS : REVOCATIONS_EVERY_MS,
                                  chores->stop_fd)) == -ETIMEDOUT) {
        hw_error why;
        rc = http_revocations_enforce(chores->service, &seen, &why);
        report(chores, rc, "revocations_unread", &why);
    }
    return NULL;
}

int http_chores_start(http_service *service, http_chores **out, hw_error *err)
{
    static void *(*const works[])(void *) = { prepare, tidy, heed_revocations };
    HW_AUTO(http_chores) *chores = malloc(sizeof *chores);
    if (!chores)
        return hw_fail_memory(err);
    *chores = (http_chores){ .service = service, .stop_fd = -1 };
    int rc = http_db_open(service->folder, &chores->db, err);
    if (rc == 0)
        rc = hw_cancel_new(&chores->cancel, err);
    if (rc == 0)
        rc = hw_flag_new(&chores->stop_fd, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(works); i++) {
        rc = hw_thread_start(works[i], chores, &chores->threads[i], err);
        chores->thread_count += rc == 0;
    }
    if (rc == 0)
        *out = HW_TAKE(chores);
    return rc;
}

void http_chores_stop(http_chores *chores)
{
    if (chores->thread_count > 0) {
        hw_flag_raise(chores->stop_fd);
        hw_cancel_trigger(chores->cancel);
    }
    for (size_t i = 0; i < chores->thread_count; i++)
        pthread_join(chores->threads[i], NULL);
    hw_fd_close(&chores->stop_fd);
    hw_cancel_free(chores->cancel);
    http_db_close(chores->db);
    free(chores);
}
