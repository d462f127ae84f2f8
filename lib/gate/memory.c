/* What outlasts one gate: from step to step of a session or a task, and across a suspension. */
#include "gate/budget/budget.h"

int hw_gate_memory_new(const hw_config *config, hw_gate_memory **out, hw_error *err)
{
    HW_AUTO(hw_gate_memory) *memory = calloc(1, sizeof *memory);
    int rc = memory ? hw_budget_new(&config->budget, &memory->budget, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_credentials_new(&memory->credentials, err);
    if (rc == 0)
        *out = HW_TAKE(memory);
    return rc;
}

void hw_gate_memory_free(hw_gate_memory *memory)
{
    if (!memory)
        return;
    hw_history_clear(memory);
    hw_budget_free(memory->budget);
    hw_credentials_free(memory->credentials);
    free(memory);
}

hw_credentials *hw_gate_memory_credentials(const hw_gate_memory *memory)
{
    return memory ? memory->credentials : NULL;
}

hw_json *hw_gate_memory_save(const hw_gate_memory *memory)
{
    hw_json *saved = hw_json_new_object();
    hw_json_put(saved, "budget", hw_budget_save(memory->budget));
    hw_json_put(saved, "credentials", hw_credentials_save(memory->credentials));
    hw_json_put(saved, "history", hw_history_save(memory));
    hw_json_put_bool(saved, "admitted", memory->admitted);
    return saved;
}

int hw_gate_memory_restore(hw_gate_memory *memory, const hw_json *saved, hw_error *err)
{
    hw_budget_restore(memory->budget, hw_json_get(saved, "budget"));
    hw_credentials_restore(memory->credentials, hw_json_get(saved, "credentials"));
    memory->admitted = hw_json_is_true(hw_json_get(saved, "admitted"));
    return hw_history_restore(memory, hw_json_get(saved, "history")) < 0 ? hw_fail_memory(err) : 0;
}
