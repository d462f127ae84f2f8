#include "run/supply.h"

#include <string.h>

int64_t hw_supplies_count(hw_supplies *all)
{
    int64_t count = 0;
    HW_LOCK(&all->mutex);
    for (const hw_supply *s = LIST_FIRST(&all->list); s; s = LIST_NEXT(s, link))
        count += s->host.count;
    return count;
}

int hw_supply_new(hw_supplies *all, hw_config *config, hw_supply **out, hw_error *err)
{
    HW_AUTO(hw_supply) *supply = malloc(sizeof *supply);
    if (!supply)
        return hw_fail_memory(err);
    *supply = (hw_supply){
        .references = 1,
        .config = hw_config_hold(config),
        .host = { .config = &config->sandbox,
                  .sharing.mutex = PTHREAD_MUTEX_INITIALIZER,
                  .mutex = PTHREAD_MUTEX_INITIALIZER },
        .all = all,
    };
    pthread_mutex_lock(&all->mutex);
    LIST_INSERT_HEAD(&all->list, supply, link);
    pthread_mutex_unlock(&all->mutex);

    int rc = hw_backend_new(&config->sandbox, &supply->host.backend, err);
    if (rc == 0)
        rc = hw_watcher_new(&supply->host.watcher, err);
    if (rc == 0)
        rc = hw_pool_new(&supply->host, (size_t)config->sandbox.pool, &supply->pool, err);
    if (rc == 0)
        *out = HW_TAKE(supply);
    return rc;
}

hw_supply *hw_supply_hold(hw_supply *supply)
{
    supply->references++;
    return supply;
}

void hw_supply_release(hw_supply *supply)
{
    if (!supply || --supply->references > 0)
        return;
    hw_pool_free(supply->pool);
    hw_watcher_free(supply->host.watcher);
    hw_backend_free(supply->host.backend);
    hw_config_free(supply->config);
    pthread_mutex_lock(&supply->all->mutex);
    LIST_REMOVE(supply, link);
    pthread_mutex_unlock(&supply->all->mutex);
    free(supply);
}

/* A file that the section names may have changed, though its name has not. */
bool hw_supply_fits(const hw_supply *supply, const hw_config *config)
{
    const hw_config *ours = supply->config;
    return !config->sandbox.seccomp_profile && !config->sandbox.kubernetes.kubeconfig &&
           strcmp(ours->folder, config->folder) == 0 &&
           hw_json_equal(hw_json_get(ours->tree, "sandbox"),
                         hw_json_get(config->tree, "sandbox")) == 1;
}

int hw_supply_try(hw_supply *supply, int cancel_fd, hw_error *err)
{
    if (supply->config->sandbox.pool > 0)
        return hw_pool_settle(supply->pool, cancel_fd, err);
    hw_sandbox *sandbox = NULL;
    int rc = hw_sandbox_start(&supply->host, HW_SANDBOX_AWAITED, (hw_control){ cancel_fd, NULL },
                              &sandbox, err);
    return rc < 0 ? rc : hw_sandbox_destroy(sandbox, err);
}

void hw_supply_follow(hw_supply **held, hw_sandbox_slot *slot, hw_supply *to)
{
    if (*held == to || !hw_sandbox_slot_is_empty(slot))
        return;
    hw_supply_release(*held);
    *held = hw_supply_hold(to);
    slot->pool = to->pool;
}
