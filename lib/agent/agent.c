/*
 * Both patterns are one loop: the model replies, the reply is acted on, and the model is told what
 * came of it. They differ in where a program runs, and in what counts as the answer.
 */
#include "agent/intent.h"
#include "agent/state.h"
#include "gate/canceller.h"

#define LONGEST_QUOTE 500

static void move_clear(hw_agent_turn *move)
{
    hw_model_reply_clear(&move->reply);
    hw_buf_clear(&move->text);
    hw_json_free(move->result);
    hw_buf_clear(&move->feedback);
}

static void search(hw_agent *a, hw_agent_turn *move)
{
    move->member = "search";
    if (a->searches_left > 0) {
        a->searches_left--;
        a->tries_left++;
    }
    hw_ending_set(&a->ending, HW_STATUS_ERROR, "NoProgram",
                  "the model kept looking for tools, and wrote no program");
    hw_prompt_search(&move->feedback, &a->brief, hw_buf_text(&move->text));
}

static void turn_down(hw_agent *a, hw_agent_turn *move, hw_intent intent)
{
    static const char *const faults[] = {
        [HW_INTENT_NONE] = "the reply held no program",
        [HW_INTENT_UNCLOSED] = "the reply's code block was not closed",
        [HW_INTENT_SEVERAL] = "the reply held several programs",
    };
    bool has_prose = move->text.size > 0;
    move->member = "reply";
    hw_ending_set(&a->ending, HW_STATUS_ERROR, "NoProgram", "%s%s%.*s", faults[intent],
                  has_prose ? "; the model said: " : "", LONGEST_QUOTE, hw_buf_text(&move->text));
    if (!has_prose)
        hw_buf_add_text(&move->text, move->reply.text);
    hw_prompt_unusable(&move->feedback, faults[intent]);
}

static void act(hw_agent *a, hw_agent_turn *move)
{
    hw_intent intent = hw_intent_read(move->reply.text, a->tools, &move->text);
    if (move->text.failed)
        return;
    if (intent == HW_INTENT_PROGRAM) {
        move->member = "program";
        hw_agent_attempt(a, move);
    } else if (intent == HW_INTENT_SEARCH) {
        search(a, move);
    } else {
        turn_down(a, move, intent);
    }
}

/* Returns whether the task could go on. */
static bool play(hw_agent *a)
{
    __attribute__((cleanup(move_clear)))
    hw_agent_turn move = { .number = a->usage.turns + 1, .began_ns = hw_now_ns() };
    hw_ending_clear(&a->ending);
    a->ending = (hw_ending){ 0 };
    a->tries_left--;
    if (hw_agent_consult(a, &move))
        act(a, &move);
    if (move.usage.turns > 0)
        hw_agent_record(a, &move);
    if (move.text.failed || move.feedback.failed) {
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "MemoryError", "the host ran out of memory");
        return false;
    }
    if (move.feedback.size > 0)
        hw_agent_remember(a, &move);
    return move.feedback.size > 0;
}

static void work(hw_agent *a)
{
    bool unfinished = hw_gate_admit_run(a->gating.gate);
    while (unfinished && a->tries_left > 0)
        unfinished = play(a);
    if (unfinished && hw_agent_takes_steps(a)) {
        hw_json_free(HW_TAKE(a->ending.value));
        hw_ending_set(&a->ending, HW_STATUS_STOPPED, "StepLimit",
                      "there was no accepted answer by step %lld; agent.max_steps raises that",
                      (long long)a->brief.max_steps);
    }
}

static int start(hw_agent *a, hw_error *err)
{
    HW_AUTO(hw_json) *facts = hw_json_new_object();
    hw_json_put_text(facts, "pattern", hw_pattern_name(a->brief.pattern));
    hw_json_put_text(facts, "model", hw_model_name(a->model));
    hw_json_put(facts, "task", hw_redact_text(a->runtime->redactor, a->request->task));
    int rc =
        hw_json_is_whole(facts) ? hw_gating_start(&a->gating, facts, -1, err) : hw_fail_memory(err);
    hw_json_put_text(facts, "run_id", a->gating.id.text);
    if (rc == 0)
        hw_events_post_json(a->control.events, "task", facts);
    return rc;
}

/* The canceller voids a request to go over budget that is still with its reviewer. */
static int conduct(hw_agent *a, hw_error *err)
{
    hw_canceller canceller;
    int rc = start(a, err);
    if (rc == 0)
        rc = hw_canceller_start(&canceller, a->gating.gate, a->control.cancel_fd, err);
    if (rc < 0)
        return rc;
    work(a);
    hw_canceller_stop(&canceller);
    return 0;
}

int hw_ask(hw_runtime *runtime, const hw_ask_request *request, hw_control control, hw_json **result,
           hw_error *err)
{
    __attribute__((cleanup(hw_agent_clear)))
    hw_agent a = { .runtime = runtime, .request = request, .control = control };
    hw_error why;
    const char *failure = HW_STATE_ERROR;
    int rc = hw_agent_init(&a, &why);
    if (rc == 0 && (rc = hw_agent_list_tools(&a, &why)) < 0) {
        failure = "ToolServerError";
        if (rc != -EINVAL) /* the attempt goes on record too, if it can */
            (void)start(&a, NULL);
    }
    if (rc < 0 && (rc == -EINVAL || !a.model))
        return hw_fail(err, rc, "%s", why.message);
    if (rc < 0 || conduct(&a, &why) < 0)
        hw_ending_set(&a.ending, HW_STATUS_FAILED, failure, "%s", why.message);
    if (hw_flag_is_raised(control.cancel_fd) && !hw_agent_has_answer(&a))
        hw_ending_cancel(&a.ending, "task");
    *result = hw_agent_finish(&a);
    return *result ? 0 : hw_fail_memory(err);
}
