#include "gate/state/suspension.h"

#include <string.h>
#include <sys/param.h>

#include "gate/state/playback.h"
#include "store/changes.h"

/* For the requests of several threads to gather, and for an approved call to lead to the next. */
#define QUIET_NS (100 * HW_NS_PER_MS)

/* ---- When ---- */

/* With the mutex held. */
static void halt_if_idle(hw_gate *gate)
{
    if (!gate->suspension.has_begun || gate->suspension.calls > 0 || gate->halted)
        return;
    gate->suspension.is_done = gate->halted = true;
    hw_flag_raise(gate->scope.wake_fd);
}

bool hw_suspension_enter(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    gate->suspension.calls += !gate->suspension.has_begun;
    return !gate->suspension.has_begun;
}

void hw_suspension_leave(hw_gate *gate)
{
    gate->suspension.last_change_ns = hw_now_ns();
    HW_LOCK(&gate->mutex);
    gate->suspension.calls--;
    halt_if_idle(gate);
}

bool hw_suspension_has_begun(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    return gate->suspension.has_begun;
}

/* With the mutex held. A program that is never quiet is suspended all the same, in the end. */
static int64_t time_of_suspension(hw_gate *gate, const hw_held_request *request, int64_t since_ns)
{
    const hw_suspender *suspender = &gate->scope.suspender;
    int64_t now_ns = hw_now_ns();
    if (gate->suspension.is_preparing)
        return now_ns + QUIET_NS;
    if (*suspender->is_urgent)
        return now_ns;
    if (request->asked_ms + suspender->after_ms >= request->expires_ms)
        return INT64_MAX;
    int64_t left_ms = request->asked_ms + suspender->after_ms - hw_wall_ms();
    int64_t due_ns = MAX(now_ns + left_ms * HW_NS_PER_MS, since_ns);
    if (due_ns > now_ns)
        return due_ns;
    const hw_run_limits *limits = gate->scope.limits;
    bool is_overdue = limits && now_ns > due_ns + limits->timeout_ms * HW_NS_PER_MS;
    bool is_busy = gate->suspension.tools > 0 || hw_playback_is_catching_up(gate);
    if (gate->suspension.deliveries > 0 || (is_busy && !is_overdue))
        return now_ns + QUIET_NS;
    return is_overdue ? now_ns : MAX(gate->suspension.last_change_ns, since_ns) + QUIET_NS;
}

int64_t hw_suspension_consider(hw_gate *gate, const hw_held_request *request, int64_t since_ns)
{
    const hw_suspender *suspender = &gate->scope.suspender;
    HW_LOCK(&gate->mutex);
    if (gate->suspension.has_begun)
        return 0;
    /* A plan that has been approved is under way, and has no program to be run again. */
    if (!suspender->prepare || gate->suspension.is_refused || gate->closed ||
        gate->scope.plan_reviewer)
        return INT64_MAX;
    int64_t at_ns = time_of_suspension(gate, request, since_ns);
    if (at_ns > hw_now_ns())
        return at_ns;

    gate->suspension.is_preparing = true;
    pthread_mutex_unlock(&gate->mutex);
    bool is_possible = suspender->prepare(suspender->context);
    pthread_mutex_lock(&gate->mutex);
    gate->suspension.is_preparing = false;
    gate->suspension.is_refused = !is_possible;
    if (!is_possible || gate->closed)
        return INT64_MAX;
    gate->suspension.has_begun = true;
    pthread_cond_broadcast(&gate->turn);
    hw_changes_announce(gate->store.changes); /* which wakes the other requests */
    halt_if_idle(gate);
    return 0;
}

/* ---- What is saved ---- */

void hw_suspension_keep(hw_gate *gate, const hw_gate_call *call)
{
    hw_json *saved = hw_open_call_save(call);
    HW_LOCK(&gate->mutex);
    hw_json_append(gate->suspension.calls_cut, saved);
}

static void list_requests(const hw_json *held, hw_json *saved)
{
    HW_JSON_EACH (request, hw_json_get(held, "requests")) {
        bool is_awaited = hw_json_is_true(hw_json_get(request, "is_awaited"));
        if (hw_json_get(request, "id"))
            hw_json_append(hw_json_get(saved, is_awaited ? "awaited" : "kept"),
                           hw_json_copy(hw_json_get(request, "id")));
    }
}

hw_json *hw_gate_save(hw_gate *gate)
{
    hw_json *saved = hw_json_new_object();
    hw_json *records = hw_json_put(saved, "records", hw_json_new_array());
    for (size_t i = 0; i < gate->requests; i++)
        hw_json_append(records, hw_json_new_text(gate->records[i]));
    hw_json_put_int(saved, "refused", (int64_t)gate->refused);
    hw_json_put_int(saved, "edited", (int64_t)gate->edited);
    hw_json_put_int(saved, "recorded_bytes", (int64_t)gate->recorded_bytes);
    hw_json_put_int(saved, "waiting_since_ms", hw_wall_ms() - gate->waited_ns / HW_NS_PER_MS);
    hw_json_put_text(saved, "over_budget", gate->stop ? gate->stop_message.message : NULL);
    hw_json_put(saved, "awaited", hw_json_new_array());
    hw_json_put(saved, "kept", hw_json_new_array());
    list_requests(hw_json_put(saved, "own", hw_holding_save(&gate->suspension.own)), saved);
    hw_json *open = hw_json_put(saved, "open", hw_json_copy(gate->suspension.calls_cut));
    hw_playback_save_unmet(gate, open);
    HW_JSON_EACH (call, open)
        list_requests(hw_json_get(call, "held"), saved);
    return saved;
}

int hw_suspension_restore(hw_gate *gate, const hw_json *saved, hw_error *err)
{
    const hw_json *records = hw_json_get(saved, "records");
    gate->capacity = hw_json_count(records) + 1;
    gate->records = (char **)calloc(gate->capacity, sizeof *gate->records);
    if (!gate->records)
        return hw_fail_memory(err);
    HW_JSON_EACH (record, records) {
        char **place = &gate->records[gate->requests++];
        if (hw_json_text(record) && !(*place = strdup(hw_json_text(record))))
            return hw_fail_memory(err);
    }
    gate->refused = (size_t)hw_json_int(hw_json_get(saved, "refused"), 0);
    gate->edited = (size_t)hw_json_int(hw_json_get(saved, "edited"), 0);
    gate->recorded_bytes = (size_t)hw_json_int(hw_json_get(saved, "recorded_bytes"), 0);
    const char *excess = hw_json_get_text(saved, "over_budget", NULL);
    if (excess) /* the only cause of a stop that lets the program go on */
        hw_gate_stop(gate, "BudgetExceeded", excess, false);
    int64_t since_ms = hw_json_int(hw_json_get(saved, "waiting_since_ms"), 0);
    gate->waited_ns = MAX(hw_wall_ms() - since_ms, 0) * HW_NS_PER_MS;
    return hw_holding_restore(&gate->suspension.own, hw_json_get(saved, "own"), err);
}
