#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gate/gate.h"
#include "gate/stages.h"

static void *watch_for_cancel(void *argument)
{
    const hw_canceller *canceller = argument;
    hw_deadline until_finished = hw_deadline_never(canceller->finished_fd);
    if (hw_poll_one(canceller->cancel_fd, POLLIN, until_finished) == 0)
        hw_gate_abort(canceller->gate);
    return NULL;
}

int hw_canceller_start(hw_canceller *canceller, hw_gate *gate, int cancel_fd, hw_error *err)
{
    *canceller = (hw_canceller){ .gate = gate, .cancel_fd = cancel_fd, .finished_fd = -1 };
    int rc = hw_flag_new(&canceller->finished_fd, err);
    if (rc == 0)
        rc = hw_thread_start(watch_for_cancel, canceller, &canceller->thread, err);
    if (rc < 0)
        hw_fd_close(&canceller->finished_fd);
    return rc;
}

void hw_canceller_stop(hw_canceller *canceller)
{
    hw_flag_raise(canceller->finished_fd);
    pthread_join(canceller->thread, NULL);
    hw_fd_close(&canceller->finished_fd);
}

static const struct stage {
    hw_stage *pass;
    bool awaits_reviewer;
} stages[] = {
#define ROW(name, awaits_reviewer) { hw_stage_##name, awaits_reviewer },
    HW_STAGES(ROW)
#undef ROW
};

static hw_epilogue *const epilogues[] = {
    hw_epilogue_ledger, hw_epilogue_outcome, hw_epilogue_budget,
    hw_epilogue_health, hw_epilogue_plan,
};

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
        .store =
            shared->store ? hw_store_cancellable(shared->store, scope->cancel_fd) : (hw_store){ 0 },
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
    if (!call->ran && strstr(call->reason.message, gate->shared->store->dir))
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

hw_json *hw_gate_answer(hw_gate *gate, const hw_gate_request *request)
{
    __attribute__((cleanup(call_clear))) hw_gate_call call = { .tool_name = request->tool,
                                                               .requested = request->arguments,
                                                               .fault = request->fault,
                                                               .line = request->line,
                                                               .shares = request->shares };
    return answer(gate, &call);
}

hw_json *hw_gate_answer_planned(hw_gate *gate, const char *tool, const hw_json *arguments,
                                const char *key, hw_applied_call *out)
{
    __attribute__((cleanup(call_clear)))
    hw_gate_call call = { .tool_name = tool, .requested = arguments };
    (void)snprintf(call.repeats, sizeof call.repeats, "%s", key);
    hw_json *response = answer(gate, &call);
    *out = (hw_applied_call){ response ? call.outcome : HW_OUTCOME_UNKNOWN,
                              hw_execute_failed_in_doubt(&call) };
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
