#include "run/table.h"

#include <string.h>

#include "run/runtime.h"

/* At a shutdown, for tools that are running to finish and inputs to be copied. */
#define SUSPENDED_WITHIN_MS 10000

static void heed_cancel(const hw_stored_run *stored, void *table)
{
    HW_AUTO(hw_run) *run = hw_run_table_find(table, stored->id.text);
    if (run)
        hw_flag_raise(run->flag_fd);
}

static void heed_cancels(void *context)
{
    hw_run_table *table = context;
    if (!hw_run_table_await_empty(table, 0))
        (void)hw_runs_each_cancelled(table->runtime->store, heed_cancel, table, NULL);
}

int hw_run_table_new(hw_runtime *runtime, hw_run_table **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (hw_run_table){
        .runtime = runtime,
        .threads = HW_THREADS_INIT,
        .key_mutex = PTHREAD_MUTEX_INITIALIZER,
        .watch_mutex = PTHREAD_MUTEX_INITIALIZER,
        .cancels = { .on_change = heed_cancels, .context = *out },
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .emptied = PTHREAD_COND_INITIALIZER,
    };
    return 0;
}

void hw_run_table_free(hw_run_table *table)
{
    if (!table)
        return;
    hw_run_table_shut_down(table);
    hw_threads_join(&table->threads);
    hw_watch_stop(&table->cancels);
    free(table);
}

static void give_up(hw_run *run)
{
    run->suspension.is_urgent = run->suspension.is_given_up = true;
    hw_flag_raise(run->flag_fd);
}

static void drain(hw_run *run)
{
    HW_LOCK(&run->mutex);
    if (run->facts.status == HW_STATUS_SUSPENDED)
        give_up(run);
    else if (!run->suspension.is_attended)
        run->suspension.is_urgent = true;
}

void hw_run_table_drain(hw_run_table *table)
{
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link))
        drain(run);
    hw_changes_announce(table->runtime->store->changes);
}

static bool can_be_suspended_now(hw_run *run)
{
    HW_LOCK(&run->mutex);
    return run->suspension.is_possible && hw_json_first(run->approvals);
}

/* Returns whether any is to be suspended, which `spares` allows. */
static bool stop_runs(hw_run_table *table, bool spares)
{
    bool has_spared = false;
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link)) {
        run->suspension.is_urgent = true;
        if (spares && can_be_suspended_now(run))
            has_spared = true;
        else
            give_up(run);
    }
    return has_spared;
}

void hw_run_table_shut_down(hw_run_table *table)
{
    if (!stop_runs(table, true))
        return;
    hw_changes_announce(table->runtime->store->changes);
    (void)hw_run_table_await_empty(table, SUSPENDED_WITHIN_MS);
    (void)stop_runs(table, false);
}

int hw_run_table_spawn(hw_run_table *table, void (*work)(void *), hw_run *run, hw_error *err)
{
    return hw_threads_spawn(&table->threads, work, run, err);
}

bool hw_run_table_await_empty(hw_run_table *table, int64_t ms)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    HW_LOCK(&table->mutex);
    while (!LIST_EMPTY(&table->runs) && hw_deadline_check(deadline) == 0)
        (void)hw_cond_wait_ms(&table->emptied, &table->mutex, hw_deadline_left_ms(deadline));
    return LIST_EMPTY(&table->runs);
}

hw_run *hw_run_table_find(hw_run_table *table, const char *id)
{
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link)) {
        if (strcmp(run->facts.id.text, id) == 0)
            return hw_run_share(run);
    }
    return NULL;
}

void hw_run_enlist(hw_run_table *table, hw_run *run)
{
    HW_LOCK(&table->mutex);
    LIST_INSERT_HEAD(&table->runs, run, link);
}

void hw_run_delist(hw_run_table *table, hw_run *run)
{
    HW_LOCK(&table->mutex);
    LIST_REMOVE(run, link);
    if (LIST_EMPTY(&table->runs))
        pthread_cond_broadcast(&table->emptied);
}

int hw_run_table_watch_cancels(hw_run_table *table, hw_error *err)
{
    HW_LOCK(&table->watch_mutex);
    hw_changes *changes = table->runtime->store->changes;
    return table->cancels.changes ? 0 : hw_watch_start(&table->cancels, changes, err);
}

/* In this order, since a run leaves the table only after its end is stored. */
int hw_run_find(hw_run_table *table, hw_store *store, const char *id, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_run) *run = table ? hw_run_table_find(table, id) : NULL;
    if (!run && !(run = hw_run_new(store)))
        return hw_fail_memory(err);
    int rc = run->is_ours ? 0 : hw_runs_find(store, id, &run->facts, err);
    if (rc < 0)
        return rc == -ENOENT ? hw_wrap(err, rc, "%.64s", id) : rc;
    if (!run->is_ours)
        run->has_ended = hw_status_has_ended(run->facts.status);
    *out = HW_TAKE(run);
    return 0;
}
