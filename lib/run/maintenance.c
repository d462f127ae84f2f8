#include "run/runtime.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "journal/audit.h"
#include "run/notifier.h"
#include "sandbox/transport/files.h"
#include "store/kept_files.h"
#include "store/runs.h"

#define EVERY_MS 60000
/* The service's results are on disk by then. */
#define SERVICE_EVERY_MS 5000
#define SERVICE_SOONEST_MS 100
#define UPTIME_SAVED_EVERY_MS 60000
/* The history is trimmed early once this part of its limit has been added. */
#define HISTORY_PART 16
/* A checkpoint keeps writers out, so it takes at most this part of the time. */
#define CHECKPOINT_PART 10
/* A short command is the only chance of a sweep on many machines, but must not last for it. */
#define SWEEP_GRACE_MS 1000

struct hw_maintenance {
    hw_runtime *runtime;
    hw_store *store; /* its own connection, so that its syncs hold no other thread's lock */
    int stop_fd, tidy_fd, checkpoint_fd, swept_fd;
    atomic_int_least64_t stored_bytes;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_t tidier, sweeper;
    bool has_tidier, has_sweeper;
    int64_t sweep_due_ns;
    hw_notifier *notifier; /* NULL until settings ask for it */
};

/* ---- Containers and workspaces ---- */

int hw_sweep(hw_runtime *runtime, hw_control control, hw_sweep_counts *counts, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    /* Containers first, so that no guest is still writing to a folder while it goes. */
    hw_backend *backend = current->sandboxes->backend;
    int rc = backend->ops->sweep(backend, control, &counts->containers, err);
    int folders_rc = hw_folder_sweep(&counts->workspaces, rc < 0 ? NULL : err);
    return rc < 0 ? rc : folders_rc;
}

static void *sweep(void *argument)
{
    hw_maintenance *m = argument;
    (void)hw_sweep(m->runtime, (hw_control){ m->stop_fd, NULL }, &(hw_sweep_counts){ 0 }, NULL);
    hw_flag_raise(m->swept_fd);
    return NULL;
}

void hw_maintenance_start_sweep(hw_maintenance *m)
{
    HW_LOCK(&m->mutex);
    if (hw_now_ns() < m->sweep_due_ns ||
        (m->has_sweeper && pthread_tryjoin_np(m->sweeper, NULL) != 0))
        return;
    m->sweep_due_ns = hw_deadline_in(EVERY_MS, -1).at_ns;
    hw_flag_lower(m->swept_fd);
    m->has_sweeper = hw_thread_start(sweep, m, &m->sweeper, NULL) == 0;
}

/* ---- The state folder ---- */

static int tidy_service_history(const hw_runtime *runtime, hw_store *store, hw_error *err)
{
    const hw_service_config *config = &runtime->config->service;
    hw_uptime uptime = runtime->serving.uptime;
    int rc = hw_expire_runs_by_age(store, true, hw_uptime_ms(uptime) - config->retention_ms, err);
    if (rc == 0)
        rc = hw_uptime_save(store, uptime, UPTIME_SAVED_EVERY_MS, err);
    if (rc == 0)
        rc = hw_expire_runs_by_size(store, true, config->max_history_bytes, err);
    if (rc > 0)
        runtime->serving.log("warning", "history_full",
                             "runs were removed before their time; server.max_history keeps more");
    return rc;
}

int hw_tidy(hw_runtime *runtime, hw_store *store, hw_error *err)
{
    int rc = hw_runs_end_interrupted(store, err);
    if (rc >= 0 && runtime->serving.is_service)
        rc = tidy_service_history(runtime, store, err);
    if (rc >= 0)
        rc = hw_expire_runs_by_size(store, false, runtime->config->state.max_history_bytes, err);
    if (rc >= 0)
        rc = hw_expire_runs_by_age(store, false, hw_wall_ms(), err);
    if (rc >= 0)
        rc = hw_expire_lineages(store, err);
    return rc < 0 ? rc : hw_kept_files_sweep(store, err);
}

static void tidy(hw_maintenance *m)
{
    const hw_serving *serving = &m->runtime->serving;
    hw_error why;
    hw_flag_lower(m->tidy_fd);
    m->stored_bytes = 0;
    int rc = hw_tidy(m->runtime, m->store, &why);
    if (rc == 0 && serving->is_service)
        rc = hw_store_restart_log(m->store, &why);
    hw_index_complete(m->store->dir, m->stop_fd);
    if (rc < 0 && serving->is_service && !hw_flag_is_raised(m->stop_fd))
        serving->log("error", "expiry_failed", why.message);
}

static void checkpoint(hw_maintenance *m)
{
    int64_t began_ns = hw_now_ns();
    (void)hw_store_restart_log(m->store, NULL);
    hw_flag_lower(m->checkpoint_fd);
    int64_t rested_ns = began_ns + CHECKPOINT_PART * (hw_now_ns() - began_ns);
    (void)hw_poll(NULL, 0, (hw_deadline){ rested_ns, m->stop_fd });
}

static void *keep_tidy(void *argument)
{
    hw_maintenance *m = argument;
    const hw_runtime *runtime = m->runtime;
    int64_t every_ms =
        runtime->serving.is_service
            ? MIN(SERVICE_EVERY_MS, MAX(runtime->config->service.retention_ms, SERVICE_SOONEST_MS))
            : EVERY_MS;
    for (int rc = 0; rc != -ECANCELED || hw_flag_is_raised(m->tidy_fd);) {
        tidy(m);
        hw_deadline due = hw_deadline_in(every_ms, m->stop_fd);
        struct pollfd fds[] = { { m->tidy_fd, POLLIN, 0 }, { m->checkpoint_fd, POLLIN, 0 } };
        while ((rc = hw_poll(fds, HW_COUNT(fds), due)) == 0 && !fds[0].revents)
            checkpoint(m);
    }
    if (runtime->serving.is_service)
        (void)hw_uptime_save(m->store, runtime->serving.uptime, 0, NULL);
    return NULL;
}

void hw_maintenance_start(hw_maintenance *m)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(m->runtime);
    HW_LOCK(&m->mutex);
    /* It connects here: later, it might take the descriptors that a run has set aside. */
    if (!m->has_tidier && hw_uptime_load(m->store, &(hw_uptime){ 0 }, NULL) == 0)
        m->has_tidier = hw_thread_start(keep_tidy, m, &m->tidier, NULL) == 0;
    if (!m->notifier && current->config->approval.notify.url)
        (void)hw_notifier_new(m->runtime, &m->notifier, NULL); /* the next run tries again */
}

void hw_maintenance_note_stored(hw_maintenance *m, int64_t bytes)
{
    const hw_config *config = m->runtime->config;
    int64_t limit = m->runtime->serving.is_service ? config->service.max_history_bytes
                                                   : config->state.max_history_bytes;
    if (atomic_fetch_add(&m->stored_bytes, bytes) + bytes > limit / HISTORY_PART)
        hw_flag_raise(m->tidy_fd);
}

HW_DEFINE_CLEANUP(hw_maintenance, hw_maintenance_free)

int hw_maintenance_new(hw_runtime *runtime, hw_maintenance **out, hw_error *err)
{
    HW_AUTO(hw_maintenance) *m = malloc(sizeof *m);
    if (!m)
        return hw_fail_memory(err);
    *m = (hw_maintenance){ runtime, NULL, -1, -1, -1, -1, .mutex = PTHREAD_MUTEX_INITIALIZER };
    int *const flags[] = { &m->stop_fd, &m->tidy_fd, &m->checkpoint_fd, &m->swept_fd };
    int rc = hw_store_new(runtime->store->dir, &m->store, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(flags); i++)
        rc = hw_flag_new(flags[i], err);
    if (rc < 0)
        return rc;
    m->store->cancel_fd = m->stop_fd;
    hw_store_defer_checkpoints(runtime->store, m->checkpoint_fd);
    *out = HW_TAKE(m);
    return 0;
}

void hw_maintenance_free(hw_maintenance *m)
{
    if (!m)
        return;
    hw_notifier_free(m->notifier);
    if (m->has_sweeper)
        (void)hw_poll_one(m->swept_fd, POLLIN, hw_deadline_in(SWEEP_GRACE_MS, -1));
    hw_flag_raise(m->stop_fd);
    if (m->has_sweeper)
        pthread_join(m->sweeper, NULL);
    if (m->has_tidier)
        pthread_join(m->tidier, NULL);
    hw_store_free(m->store);
    hw_fd_close(&m->stop_fd);
    hw_fd_close(&m->tidy_fd);
    hw_fd_close(&m->checkpoint_fd);
    hw_fd_close(&m->swept_fd);
    free(m);
}
