#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gate/stages.h"

/* clang-format off */
static const struct stage {
    hw_stage *pass;
    bool awaits_reviewer; /* so its time is not the call's own */
} stages[] = {
    { hw_stage_credentials, false },
    { hw_stage_cap, false },
    { hw_stage_known_tool, false },
    { hw_stage_arguments, false },
    { hw_stage_health, true },
    { hw_stage_replay, false },
    { hw_stage_rules, false },
    { hw_stage_plan, false },
    { hw_stage_budget, true },
    { hw_stage_approval, true },
    { hw_stage_intent, false },
    { hw_stage_ledger, false },
    { hw_stage_execute, false },
};

static hw_epilogue *const epilogues[] = {
    hw_epilogue_ledger,
    hw_epilogue_outcome,
    hw_epilogue_budget,
    hw_epilogue_health,
    hw_epilogue_plan,
};
/* clang-format on */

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

int hw_gate_new(const hw_gate_shared *shared, const hw_gate_scope *scope, hw_gate **out,
                hw_error *err)
{
    HW_AUTO(hw_gate) *gate = malloc(sizeof *gate);
    if (!gate)
        return hw_fail_memory(err);
    *gate = (hw_gate){
        .shared = shared,
        .scope = *scope,
        .memory = scope->memory,
        .recorded_share.use = HW_MEMORY_OUTPUT,
        .closed_fd = -1,
        .aborted_fd = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .turn = PTHREAD_COND_INITIALIZER,
        .answered = PTHREAD_COND_INITIALIZER,
    };
    int rc = hw_flag_new(&gate->closed_fd, err);
    if (rc == 0)
        rc = hw_flag_new(&gate->aborted_fd, err);
    if (rc == 0)
        rc = hw_health_new(&shared->config->health, &gate->health, err);
    if (rc == 0 && !gate->memory)
        rc = hw_gate_memory_new(shared->config, &gate->memory, err);
    if (rc == 0 && scope->journal)
        hw_credentials_watch(gate->memory->credentials, hw_journal_text_of(scope->journal));
    if (rc == 0 && scope->ledger)
        rc = hw_precedents_new(scope->ledger, &gate->precedents, err);
    if (rc == 0)
        *out = HW_TAKE(gate);
    return rc;
}

void hw_gate_free(hw_gate *gate)
{
    if (!gate)
        return;
    for (size_t i = 0; i < gate->requests; i++)
        free(gate->records[i]);
    free(gate->records);
    hw_share_release(&gate->recorded_share);
    hw_health_free(gate->health);
    hw_precedents_free(gate->precedents);
    if (!gate->scope.memory)
        hw_gate_memory_free(gate->memory);
    hw_fd_close(&gate->closed_fd);
    hw_fd_close(&gate->aborted_fd);
    free(gate);
}

/* Exact under concurrency, because each request has its own index, whatever becomes of it. */
bool hw_stage_cap(hw_gate *gate, hw_gate_call *call)
{
    const hw_run_limits *limits = gate->scope.limits;
    int64_t cap = limits ? limits->max_tool_calls : gate->shared->config->max_tool_calls;
    if (call->index < (size_t)cap || gate->scope.plan_reviewer)
        return true;
    (void)hw_settle(
        call, HW_OUTCOME_OVER_BUDGET,
        "the program asked for more than %" PRId64 " tool calls; max_tool_calls raises that", cap);
    hw_gate_stop(gate, "BudgetExceeded", call->reason.message, false);
    return false;
}

/* A fault in the state folder names its files, which are no business of the program's. */
static const char *reason_for_program(const hw_gate *gate, const hw_gate_call *call)
{
    if (!call->ran && strstr(call->reason.message, hw_store_dir(gate->shared->store)))
        return "the host cannot use its state folder";
    return call->reason.message;
}

static hw_json *response_to(const hw_gate *gate, hw_gate_call *call)
{
    hw_json *response = hw_json_new_object();
    hw_json_put_text(response, "outcome", hw_outcome_name(call->outcome));
    if (call->value)
        hw_json_put(response, "value", HW_TAKE(call->value));
    else
        hw_json_put_text(response, "reason", reason_for_program(gate, call));
    HW_JSON_EACH (extra, call->extras)
        hw_json_put(response, hw_json_key(extra), hw_json_copy(extra));
    return response;
}

static void call_clear(hw_gate_call *call)
{
    hw_json_free(call->arguments);
    hw_json_free(call->modified);
    hw_json_free(call->value);
    hw_json_free(call->extras);
    free(call->reviewer_id);
}

static bool passes(const struct stage *stage, hw_gate *gate, hw_gate_call *call)
{
    if (!stage->awaits_reviewer)
        return stage->pass(gate, call);
    int64_t since_ns = hw_now_ns();
    bool passed = stage->pass(gate, call);
    call->waited_ns += hw_now_ns() - since_ns;
    return passed;
}

static hw_json *answer(hw_gate *gate, hw_gate_call *call)
{
    call->started_ns = hw_now_ns();
    if (!hw_record_open(gate, call))
        return NULL;
    for (size_t i = 0; i < HW_COUNT(stages) && passes(&stages[i], gate, call); i++)
        continue;
    for (size_t i = 0; i < HW_COUNT(epilogues); i++)
        epilogues[i](gate, call);
    hw_record_close(gate, call);

    hw_json *response = response_to(gate, call);
    if (!response)
        hw_gate_stop(gate, "MemoryError", "the host ran out of memory", true);
    return response;
}

hw_json *hw_gate_answer(hw_gate *gate, const char *tool, const hw_json *arguments,
                        const char *fault, const hw_call_shares *shares)
{
    __attribute__((cleanup(call_clear)))
    hw_gate_call call = { .tool_name = tool,
                          .requested = arguments,
                          .fault = fault,
                          .shares = shares ? *shares : (hw_call_shares){ 0 } };
    return answer(gate, &call);
}

hw_json *hw_gate_answer_planned(hw_gate *gate, const char *tool, const hw_json *arguments,
                                const char *key, bool *failed_in_doubt)
{
    __attribute__((cleanup(call_clear)))
    hw_gate_call call = { .tool_name = tool, .requested = arguments };
    (void)snprintf(call.repeats, sizeof call.repeats, "%s", key);
    hw_json *response = answer(gate, &call);
    *failed_in_doubt = hw_execute_failed_in_doubt(&call);
    return response;
}

/* The setting that can deny a call to this tool before any rule does. */
static const char *denier_of(const hw_tool *tool)
{
    if (tool && tool->config->kind == HW_TOOL_HTTP_REQUEST)
        return "sandbox.allow_hosts";
    return tool && tool->config->kind == HW_TOOL_HTTP && !tool->config->bind ? "http" : "bind";
}

hw_json *hw_gate_advise(hw_gate *gate, const char *tool, const hw_json *arguments)
{
    __attribute__((cleanup(call_clear)))
    hw_gate_call call = { .tool_name = tool, .requested = arguments };
    bool judged = hw_stage_known_tool(gate, &call) && hw_stage_arguments(gate, &call);
    if (judged)
        (void)hw_stage_rules(gate, &call);
    const char *refusal = call.outcome == HW_OUTCOME_DENIED ? "deny" : "invalid";
    const char *refuser = call.outcome == HW_OUTCOME_DENIED ? denier_of(call.tool) : "parameters";

    hw_json *verdict = hw_json_new_object();
    hw_json_put_text(verdict, "tool", tool);
    hw_json_put_text(verdict, "effect",
                     call.tool ? hw_effect_name(call.tool->config->effect) : NULL);
    hw_json_put_text(verdict, "action", judged ? hw_action_name(call.ruling.action) : refusal);
    hw_json_put_text(verdict, "decided_by", call.tool ? refuser : "tools");
    if (judged)
        hw_json_put_text(verdict, "decided_by", call.ruling.setting);
    hw_json_put_text(verdict, "reason", judged ? call.ruling.reason.message : call.reason.message);
    return verdict;
}

/* With the mutex held. */
static void close_gate(hw_gate *gate)
{
    gate->closed = true;
    hw_flag_raise(gate->closed_fd);
    pthread_cond_broadcast(&gate->turn);
}

void hw_gate_close(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    close_gate(gate);
}

void hw_gate_abort(hw_gate *gate)
{
    hw_gate_close(gate);
    hw_flag_raise(gate->aborted_fd);
}

bool hw_gate_is_closed(hw_gate *gate)
{
    /* The thread that closes the gate on a cancel may not have woken yet. */
    if (hw_flag_is_raised(gate->scope.cancel_fd))
        return true;
    HW_LOCK(&gate->mutex);
    return gate->closed;
}

void hw_gate_stop(hw_gate *gate, const char *type, const char *message, bool halt)
{
    HW_LOCK(&gate->mutex);
    if (!gate->stop) {
        gate->stop = type;
        hw_error_set(&gate->stop_message, "%s", message);
    }
    if (halt) {
        gate->halted = true;
        close_gate(gate);
        hw_flag_raise(gate->scope.wake_fd);
    }
}

bool hw_gate_refuse_for_state(hw_gate *gate, hw_gate_call *call)
{
    call->outcome = HW_OUTCOME_DENIED;
    hw_gate_stop(gate, HW_STATE_ERROR, call->reason.message, true);
    return false;
}

hw_gate_state hw_gate_observe(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    return (hw_gate_state){
        .waiting = gate->waiting > 0,
        .waiting_ns = gate->waited_ns + (gate->waiting ? hw_now_ns() - gate->waiting_since_ns : 0),
        .stop = gate->stop,
        .stop_message = gate->stop_message.message,
        .halted = gate->halted,
    };
}
