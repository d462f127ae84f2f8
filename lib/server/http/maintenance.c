#include "lib/server/http/maintenance.h"

#include <sys/param.h>

#include "base/os/deadline.h"
#include "lib/server/http/expiry.h"
#include "lib/server/http/history.h"
#include "lib/server/http/job.h"
#include "lib/server/http/log.h"
#include "lib/server/http/revocation.h"

#define TIDY_EVERY_MS 5000
#define UPTIME_SAVED_EVERY_MS 60000
#define REVOCATIONS_EVERY_MS 100

struct http_maintenance {
    http_service *service;
    http_db *db; /* its own, so that its syncs hold no other thread's lock */
    hw_cancel *cancel;
    int stop_fd;
    pthread_t threads[3];
    size_t thread_count;
};

static void report(const http_maintenance *maintenance, int rc, const char *event,
                   const hw_error *why)
{
    if (rc < 0 && !hw_flag_is_raised(maintenance->stop_fd))
        http_log_say("error", event, why->message);
}

static void *prepare(void *argument)
{
    http_maintenance *maintenance = argument;
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.cancel = maintenance->cancel;
    HW_AUTO(http_answer) *removed = NULL;
    hw_error why;
    report(maintenance, hw_runtime_gc(maintenance->service->runtime, &hooks, &removed, &why),
           "sweep_failed", &why);
    int rc = hw_runtime_warm(maintenance->service->runtime, &hooks, &why);
    report(maintenance, rc, "pool_failed", &why);
    if (rc == 0) {
        hw_json *entry = http_log_entry("info", "warm");
        hw_json_put(entry, "removed", hw_json_new_printed(removed ?: "null"));
        http_log_write(entry);
    }
    return NULL;
}

/* A job is in the set from before its row until after its end, so these met a failing disk. */
static int end_orphans(const http_maintenance *maintenance, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_history_list_unfinished(maintenance->db, NULL, &rows, err);
    HW_JSON_EACH (row, rows) {
        const char *id = hw_json_get_text(row, "id", "");
        HW_AUTO(http_job) *job = http_jobs_find(maintenance->service->jobs, id);
        if (rc >= 0 && !job)
            rc = http_history_interrupt(maintenance->db, maintenance->service->uptime, id, err);
    }
    return rc;
}

static int expire(const http_maintenance *maintenance, hw_error *err)
{
    const http_settings *settings = &maintenance->service->settings;
    http_uptime uptime = maintenance->service->uptime;
    int rc = end_orphans(maintenance, err);
    if (rc >= 0)
        rc = http_expire_by_age(maintenance->db, http_uptime_ms(uptime) - settings->retention_ms,
                                err);
    if (rc == 0)
        rc = http_uptime_save(maintenance->db, uptime, UPTIME_SAVED_EVERY_MS, err);
    if (rc == 0)
        rc = http_expire_by_size(maintenance->db, settings->max_history_bytes, err);
    if (rc > 0)
        http_log_say("warning", "history_full",
                     "runs were removed before their time; server.max_history keeps more");
    return rc;
}

static void *tidy(void *argument)
{
    http_maintenance *maintenance = argument;
    int64_t retention_ms = maintenance->service->settings.retention_ms;
    int64_t every_ms = MIN(TIDY_EVERY_MS, MAX(retention_ms, 100));
    while (hw_poll(NULL, 0, hw_deadline_in(every_ms, maintenance->stop_fd)) == -ETIMEDOUT) {
        hw_error why;
        http_sessions_drop_expired(maintenance->service->sessions);
        report(maintenance, expire(maintenance, &why), "expiry_failed", &why);
        report(maintenance, http_db_checkpoint(maintenance->db, &why), "checkpoint_failed", &why);
    }
    (void)http_uptime_save(maintenance->db, maintenance->service->uptime, 0, NULL);
    return NULL;
}

/* `hatchway token revoke` is another process. It waits for this, so nothing rests on the period. */
static void *heed_revocations(void *argument)
{
    http_maintenance *maintenance = argument;
    int64_t seen = 0;
    int rc = 0;
    while (hw_poll(NULL, 0,
                   hw_deadline_in(rc < 0 ? TIDY_EVERY_MS : REVOCATIONS_EVERY_MS,
                                  maintenance->stop_fd)) == -ETIMEDOUT) {
        hw_error why;
        rc = http_revocations_enforce(maintenance->service, &seen, &why);
        report(maintenance, rc, "revocations_unread", &why);
    }
    return NULL;
}

int http_maintenance_start(http_service *service, http_maintenance **out, hw_error *err)
{
    static void *(*const works[])(void *) = { prepare, tidy, heed_revocations };
    HW_AUTO(http_maintenance) *maintenance = malloc(sizeof *maintenance);
    if (!maintenance)
        return hw_fail_memory(err);
    *maintenance = (http_maintenance){ .service = service, .stop_fd = -1 };
    int rc = http_db_open(service->folder, &maintenance->db, err);
    if (rc == 0)
        rc = hw_cancel_new(&maintenance->cancel, err);
    if (rc == 0)
        rc = hw_flag_new(&maintenance->stop_fd, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(works); i++) {
        rc = hw_thread_start(works[i], maintenance, &maintenance->threads[i], err);
        maintenance->thread_count += rc == 0;
    }
    if (rc == 0)
        *out = HW_TAKE(maintenance);
    return rc;
}

void http_maintenance_stop(http_maintenance *maintenance)
{
    if (maintenance->thread_count > 0) {
        hw_flag_raise(maintenance->stop_fd);
        hw_cancel_trigger(maintenance->cancel);
    }
    for (size_t i = 0; i < maintenance->thread_count; i++)
        pthread_join(maintenance->threads[i], NULL);
    hw_fd_close(&maintenance->stop_fd);
    hw_cancel_free(maintenance->cancel);
    http_db_close(maintenance->db);
    free(maintenance);
}
