/* One of the model's programs: its run, and whether that ends the task. */
#include <stdio.h>

#include "agent/state.h"

/* A later step gets the variables and the inputs again only if its sandbox is a new one. */
static hw_json *options_for_run(const hw_agent *a)
{
    const hw_json *given = a->request->run.options;
    hw_json *options = hw_json_new_object();
    static const struct {
        const char *key;
        bool once;
    } passed[] = { { "vars", true }, { "inputs", true }, { "inline_files", false } };
    for (size_t i = 0; i < HW_COUNT(passed); i++)
        if (hw_json_get(given, passed[i].key) && !(passed[i].once && a->has_inputs))
            hw_json_add(options, passed[i].key, hw_json_borrow(hw_json_get(given, passed[i].key)));
    return options;
}

static int run(hw_agent *a, const char *code, hw_json **result, hw_error *err)
{
    bool steps = hw_agent_takes_steps(a);
    char filename[32];
    (void)snprintf(filename, sizeof filename, "<step %lld>", (long long)++a->programs);
    HW_AUTO(hw_json) *options = options_for_run(a);
    HW_AUTO(hw_json) *session = hw_json_new_object();
    hw_json_put_text(session, "id", a->gating.id.text);
    hw_json_put_int(session, "step", a->programs);
    if (!hw_json_is_whole(options) || !hw_json_is_whole(session))
        return hw_fail_memory(err);

    hw_program request = a->request->run;
    request.code = code;
    request.options = options;
    request.task_id = a->gating.id.text;
    request.filename = steps ? filename : NULL;
    request.session = steps ? session : NULL;
    request.resumes = steps || a->brief.plans ? NULL : a->gating.id.text;
    request.conversation = steps ? a->gating.id.text : NULL;
    request.task_lineage = a->brief.plans ? NULL : hw_ledger_lineage(a->gating.scope.ledger);
    request.slot = &a->slot;
    request.memory = a->memory;
    request.sink = a->spool;
    return hw_program_run(a->runtime, &request, a->control, result, err);
}

static int parse_member(hw_json *result, const char *key, hw_error *err)
{
    hw_json *tree = NULL;
    HW_AUTO_FREE char *text = hw_json_print(hw_json_get(result, key));
    int rc = text ? hw_json_parse_text(text, &tree, err) : hw_fail_memory(err);
    if (rc == 0)
        hw_json_put(result, key, tree);
    return rc;
}

/* A run's calls and value come printed, and cannot be read as they are. */
static int run_readably(hw_agent *a, hw_agent_turn *move, hw_error *err)
{
    int rc = run(a, hw_buf_text(&move->text), &move->result, err);
    if (rc == 0)
        rc = parse_member(move->result, "calls", err);
    return rc < 0 ? rc : parse_member(move->result, "value", err);
}

static bool accepts(const hw_agent *a, const hw_json *answer, hw_error *why)
{
    if (a->answer_schema && hw_schema_judge(a->answer_schema, answer, why) != HW_HOLDS)
        return hw_wrap(why, false, "it does not fit the schema");
    hw_check_fn *check = a->request->check_answer;
    if (!check)
        return true;
    HW_AUTO_FREE char *text = hw_json_print(answer);
    hw_error said = { "" };
    if (text && check(text, &said, a->own_request.run_data) == 1)
        return true;
    return hw_fail(why, false, "%.*s", (int)sizeof said.message - 1,
                   *said.message ? said.message : "it did not pass the check");
}

/* Any other failure is not the program's to mend, and a new one would start with a fresh cap. */
static bool can_be_mended(hw_status status)
{
    return status == HW_STATUS_ERROR || status == HW_STATUS_TIMEOUT ||
           status == HW_STATUS_OUT_OF_MEMORY;
}

/* Sets the ending, and says whether another program could do better. */
static bool judge(hw_agent *a, hw_agent_turn *move)
{
    const hw_json *value = hw_json_get(move->result, "value");
    bool answers = !hw_agent_takes_steps(a) || hw_json_is_true(hw_json_get(move->result, "final"));
    hw_status status = hw_status_named(hw_json_get_text(move->result, "status", ""));
    if (status == HW_STATUS_UNRESOLVED) /* the task's own end says what is still unknown */
        status = HW_STATUS_OK;
    hw_error why;
    if (status == HW_STATUS_OK && answers && !accepts(a, value, &why)) {
        move->rejection = why;
        hw_ending_set(&a->ending, HW_STATUS_ERROR, "AnswerRejected",
                      "the answer was not accepted: %s", why.message);
        return true;
    }
    a->ending.status = status;
    a->ending.value = answers ? hw_json_copy(value) : NULL;
    if (status == HW_STATUS_OK)
        return !answers;
    a->ending.error = hw_json_copy(hw_json_get(move->result, "error"));
    return can_be_mended(status);
}

void hw_agent_attempt(hw_agent *a, hw_agent_turn *move)
{
    hw_agent_announce(a, "program", move);
    if (!a->has_inputs) /* only the last sandbox's files are the task's */
        hw_agent_forget_files(a);
    hw_error why;
    if (run_readably(a, move, &why) < 0) {
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "RunError", "%s", why.message);
        return;
    }
    hw_gate_memory_uphold_denials(a->memory);
    a->has_inputs = a->slot.ordered || a->slot.sandbox;
    if (!judge(a, move))
        return;
    hw_observation observation = {
        .result = move->result,
        .rejection = move->rejection.message,
        .lost = hw_agent_takes_steps(a) && !a->has_inputs,
        .steps_left = a->tries_left,
    };
    hw_prompt_observation(&move->feedback, &a->brief, &observation);
}
