/*
 * A backend with its pool, for one value of the section `sandbox`. Generations that agree on that
 * section share one, and a session keeps the one that its sandbox came from. Thread-safe.
 */
#pragma once

#include "sandbox/pool.h"

typedef struct hw_supply {
    atomic_int references;
    hw_config *config;
    hw_sandbox_host host;
    hw_pool *pool;
    struct hw_supplies *all;
    LIST_ENTRY(hw_supply) link;
} hw_supply;

/* Those of one runtime. Start from { 0 } and a mutex. */
typedef struct hw_supplies {
    pthread_mutex_t mutex;
    LIST_HEAD(, hw_supply) list;
} hw_supplies;

/* The sandboxes that exist now. */
int64_t hw_supplies_count(hw_supplies *all);

/* Holds `config`, and starts to fill the pool. */
int hw_supply_new(hw_supplies *all, hw_config *config, hw_supply **out, hw_error *err);
hw_supply *hw_supply_hold(hw_supply *supply);
/* The last one returns once the pool's sandboxes are gone. */
void hw_supply_release(hw_supply *supply);
HW_DEFINE_CLEANUP(hw_supply, hw_supply_release)

/* Whether its sandboxes are those that `config` asks for. */
bool hw_supply_fits(const hw_supply *supply, const hw_config *config);
/* Fails unless a sandbox can be started. */
int hw_supply_try(hw_supply *supply, int cancel_fd, hw_error *err);

/* If `slot` is empty, it takes its next sandbox from `to`, which then replaces `*held`. */
void hw_supply_follow(hw_supply **held, hw_sandbox_slot *slot, hw_supply *to);
