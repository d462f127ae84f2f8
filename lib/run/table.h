/* What the run's own files need of a runtime's table of runs, beyond run.h. */
#pragma once

#include "base/os/threads.h"
#include "run/run.h"
#include "store/changes.h"

struct hw_run_table {
    hw_runtime *runtime;
    hw_threads threads;
    pthread_mutex_t key_mutex; /* from looking a key up until its run is stored */
    pthread_mutex_t watch_mutex;
    hw_watch cancels; /* those of other processes */
    atomic_bool has_had_run;

    pthread_mutex_t mutex;
    pthread_cond_t emptied;
    LIST_HEAD(, hw_run) runs;
};

void hw_run_enlist(hw_run_table *table, hw_run *run);
void hw_run_delist(hw_run_table *table, hw_run *run);
int hw_run_table_spawn(hw_run_table *table, void (*work)(void *), hw_run *run, hw_error *err);
/* From now on, another process can cancel its runs. */
int hw_run_table_watch_cancels(hw_run_table *table, hw_error *err);
