/* Everything that outlives a run. */
#pragma once

#include <stdatomic.h>

#include "backends/backend.h"
#include "run/purger.h"
#include "run/toolbox.h"
#include "sandbox/pool.h"
#include "sandbox/sharing.h"
#include "sandbox/transport/watcher.h"

struct hw_runtime {
    hw_config *config;
    hw_redactor *redactor;
    hw_store *store;
    hw_purger *purger;
    hw_journal *journal;
    pthread_mutex_t terminal;
    hw_toolbox *toolbox;
    hw_sandbox_host sandboxes;
    hw_pool *pool;
    struct hw_sessions *sessions;

    atomic_int_least64_t next_sweep_ns;
};

HW_DEFINE_CLEANUP(hw_runtime, hw_runtime_free)
