/* What outlasts one gate: from step to step of a session or a task, and across a suspension. */
#include <stdio.h>

#include "gate/budget/budget.h"
#include "gate/policy/words.h"

#define MOST_NAMED 1000

int hw_gate_memory_new(const hw_config *config, hw_gate_memory **out, hw_error *err)
{
    HW_AUTO(hw_gate_memory) *memory = calloc(1, sizeof *memory);
    int rc = memory ? hw_budget_new(&config->budget, &memory->budget, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_credentials_new(&memory->credentials, err);
    if (rc == 0)
        rc = hw_exposure_new(&memory->exposure, err);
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
    hw_exposure_free(memory->exposure);
    hw_json_free(memory->calls);
    hw_json_free(memory->named);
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
    hw_json_put(saved, "exposure", hw_exposure_save(memory->exposure));
    hw_json_put(saved, "calls", hw_json_copy(memory->calls));
    hw_json_put_int(saved, "call_bytes", (int64_t)memory->call_bytes);
    if (memory->named)
        hw_json_put(saved, "named", hw_json_copy(memory->named));
    hw_json_put_text(saved, "lineage", memory->lineage.text);
    hw_json_put_bool(saved, "admitted", memory->admitted);
    return saved;
}

int hw_gate_memory_restore(hw_gate_memory *memory, const hw_json *saved, hw_error *err)
{
    hw_budget_restore(memory->budget, hw_json_get(saved, "budget"));
    hw_credentials_restore(memory->credentials, hw_json_get(saved, "credentials"));
    memory->admitted = hw_json_is_true(hw_json_get(saved, "admitted"));
    memory->call_bytes = (size_t)hw_json_int(hw_json_get(saved, "call_bytes"), 0);
    (void)snprintf(memory->lineage.text, sizeof memory->lineage, "%s",
                   hw_json_get_text(saved, "lineage", ""));
    const hw_json *calls = hw_json_get(saved, "calls");
    const hw_json *named = hw_json_get(saved, "named");
    if ((hw_json_first(calls) && !(memory->calls = hw_json_copy(calls))) ||
        (named && !(memory->named = hw_json_copy(named))) ||
        hw_history_restore(memory, hw_json_get(saved, "history")) < 0)
        return hw_fail_memory(err);
    return hw_exposure_restore(memory->exposure, hw_json_get(saved, "exposure"), err);
}

static hw_json *list_named(const hw_gate_memory *memory, const hw_redactor *redactor,
                           const char *task)
{
    HW_AUTO(hw_json) *masked = hw_redact_text(redactor, task);
    HW_AUTO(hw_json) *own = hw_task_names(hw_json_text(masked));
    hw_json *named = hw_json_new_array();
    size_t count = 0;
    HW_JSON_EACH (name, own)
        if (count++ < MOST_NAMED)
            hw_json_append(named, hw_json_new_text(hw_json_key(name)));
    HW_JSON_EACH (name, memory->named)
        if (!hw_json_get(own, hw_json_text(name) ?: "") && count++ < MOST_NAMED)
            hw_json_append(named, hw_json_copy(name));
    return named;
}

hw_json *hw_gate_memory_hand_on(const hw_gate_memory *memory, const hw_redactor *redactor,
                                const char *task)
{
    static const char *const own[] = { "budget", "admitted", "credentials", "history" };
    hw_json *saved = hw_gate_memory_save(memory);
    for (size_t i = 0; i < HW_COUNT(own); i++)
        hw_json_free(hw_json_take(saved, own[i]));
    if (memory->calls)
        hw_json_put(saved, "calls", hw_redact_for_log(redactor, memory->calls));
    hw_json_put(saved, "named", list_named(memory, redactor, task));
    hw_credentials_mask_member(memory->credentials, saved, "calls");
    hw_credentials_mask_member(memory->credentials, saved, "named");
    return saved;
}

void hw_gate_memory_count_with(hw_gate_memory *memory, hw_id lineage)
{
    memory->lineage = lineage;
}
