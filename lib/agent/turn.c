/* One turn of the model: paid for, journalled and remembered. */
#include <string.h>

#include "agent/state.h"

#define LONGEST_QUOTE 300
/* No model writes more in one reply, and servers refuse a cap that is above their own. */
#define HIGHEST_CAP 128000

/* A secret can be in the task, or in an input or variable that the program has printed. */
static void add_message(hw_agent *a, const char *role, const char *text)
{
    HW_AUTO_BUF hw_buf masked = { 0 };
    hw_buf_add_text(&masked, text);
    hw_redact_secrets(a->runtime->redactor, &masked);
    hw_json *message = hw_json_append(a->messages, hw_json_new_object());
    hw_json_put_text(message, "role", role);
    hw_json_put(message, "content", masked.failed ? NULL : hw_json_new_text(hw_buf_text(&masked)));
}

void hw_agent_remember(hw_agent *a, const hw_agent_turn *move)
{
    /* Some providers refuse a blank message. */
    const char *reply = move->reply.text;
    add_message(a, "assistant", reply[strspn(reply, " \t\r\n")] ? reply : "(nothing)");
    add_message(a, "user", hw_buf_text(&move->feedback));
}

static int complete(hw_agent *a, hw_agent_turn *move, int64_t tokens_left, hw_error *err)
{
    if (move->number == 1) {
        hw_prompt_system(&a->system, &a->brief);
        hw_redact_secrets(a->runtime->redactor, &a->system);
        add_message(a, "user", a->request->task);
    }
    if (a->system.failed || !hw_json_is_whole(a->messages))
        return hw_fail_memory(err);
    hw_model_request request = {
        .system = hw_buf_text(&a->system),
        .messages = a->messages,
        .max_output_tokens = tokens_left <= HIGHEST_CAP ? tokens_left : 0,
        .cancel_fd = a->control.cancel_fd,
        .events = a->control.events,
        .run_data = a->own_request.run_data,
    };
    int64_t began_ns = hw_now_ns();
    int rc = hw_model_complete(a->model, &request, &move->reply, err);
    move->usage = (hw_usage){
        .turns = 1,
        .input_tokens = move->reply.input_tokens,
        .output_tokens = move->reply.output_tokens,
        .estimated = move->reply.estimated,
        .model_ns = hw_now_ns() - began_ns,
    };
    return rc;
}

static int journal(hw_agent *a, const hw_agent_turn *move, hw_error *err)
{
    const hw_model_reply *reply = &move->reply;
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_int(fields, "step", move->number);
    hw_json_put_text(fields, "model", hw_model_name(a->model));
    hw_json_put_text(fields, "finish",
                     reply->error_type ? reply->error_type : hw_finish_name(reply->finish));
    hw_json_put_int(fields, "input_tokens", reply->input_tokens);
    hw_json_put_int(fields, "output_tokens", reply->output_tokens);
    hw_json_put_bool(fields, "estimated", reply->estimated);
    hw_json_put(fields, "duration_ms", hw_json_new_fixed(move->usage.model_ns / 1000, 3));
    if (!hw_json_is_whole(fields))
        return hw_fail_memory(err);
    return hw_journal_append(a->gating.scope.journal, "turn", fields, false, err);
}

static bool is_usable(hw_agent *a, const hw_model_reply *reply)
{
    if (reply->finish == HW_FINISH_CUT_OFF)
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "ReplyCutOff",
                      "the model's reply was cut off, so it was not run; raise model.max_tokens, "
                      "or the server's context size");
    else if (reply->finish == HW_FINISH_REFUSED)
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "ModelRefused", "the model refused%s%.*s",
                      *reply->text ? ": " : "", LONGEST_QUOTE, reply->text);
    return reply->finish == HW_FINISH_COMPLETE;
}

/* The gate's own reason to stop reaches the ending when the gating is finished. */
bool hw_agent_consult(hw_agent *a, hw_agent_turn *move)
{
    hw_gate_turn turn;
    if (!hw_gate_begin_turn(a->gating.gate, &turn))
        return false;
    hw_sandbox_slot_prefetch(&a->slot, a->control.events);
    hw_agent_announce(a, "turn", move);

    hw_error why, unwritten;
    int rc = complete(a, move, turn.tokens_left, &why);
    bool journalled = journal(a, move, &unwritten) == 0;
    bool covered = hw_gate_end_turn(a->gating.gate, &turn,
                                    move->usage.input_tokens + move->usage.output_tokens);
    if (rc < 0)
        hw_ending_set(&a->ending, HW_STATUS_FAILED,
                      move->reply.error_type ? move->reply.error_type : "MemoryError", "%s",
                      why.message);
    else if (!journalled)
        hw_ending_set(&a->ending, HW_STATUS_STOPPED, HW_STATE_ERROR,
                      "the journal cannot be written: %s", unwritten.message);
    return rc == 0 && journalled && covered && is_usable(a, &move->reply);
}
