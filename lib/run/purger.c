#include "run/purger.h"

#include "base/os/deadline.h"
#include "store/lineage.h"

#define INTERVAL_NS (60000 * HW_NS_PER_MS)

struct hw_purger {
    hw_store *store;
    int stop_fd;
    pthread_mutex_t mutex; /* guards the rest */
    int64_t due_ns;
    bool has_thread;
    pthread_t thread;
};

int hw_purge_all(hw_store *store, int cancel_fd, hw_error *err)
{
    int64_t passed = 0;
    for (;;) {
        int64_t began_ns = hw_now_ns();
        int rc = hw_lineage_purge_batch(store, &passed, err);
        if (rc <= 0)
            return rc;
        /* SQLite's lock has no queue, so others get their turn only while we pause. */
        hw_deadline pause = { 2 * hw_now_ns() - began_ns, cancel_fd };
        if (hw_poll(NULL, 0, pause) == -ECANCELED)
            return hw_fail(err, -ECANCELED, "cancelled");
    }
}

int hw_purger_new(hw_store *store, hw_purger **out, hw_error *err)
{
    HW_AUTO_FREE hw_purger *purger = malloc(sizeof *purger);
    if (!purger)
        return hw_fail_memory(err);
    *purger = (hw_purger){ .store = store, .mutex = PTHREAD_MUTEX_INITIALIZER };
    int rc = hw_flag_new(&purger->stop_fd, err);
    if (rc == 0)
        *out = HW_TAKE(purger);
    return rc;
}

void hw_purger_free(hw_purger *purger)
{
    if (!purger)
        return;
    hw_flag_raise(purger->stop_fd);
    if (purger->has_thread)
        pthread_join(purger->thread, NULL);
    hw_fd_close(&purger->stop_fd);
    free(purger);
}

static void *purge(void *argument)
{
    const hw_purger *purger = argument;
    (void)hw_purge_all(purger->store, purger->stop_fd, NULL);
    return NULL;
}

void hw_purger_start(hw_purger *purger)
{
    HW_LOCK(&purger->mutex);
    if (hw_now_ns() < purger->due_ns ||
        (purger->has_thread && pthread_tryjoin_np(purger->thread, NULL) != 0))
        return;
    purger->due_ns = hw_now_ns() + INTERVAL_NS;
    purger->has_thread = hw_thread_start(purge, purger, &purger->thread, NULL) == 0;
}
