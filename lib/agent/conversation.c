/* What a task takes from the earlier ones of its conversation, and leaves to the next. */
#include <string.h>

#include "agent/state.h"
#include "run/suspension.h"

/* ---- Before the task ---- */

/* A task that is not told which tools it may use gets no more than the last one had. */
static int inherit_tools(hw_run *run, hw_error *err)
{
    hw_json *tools = NULL;
    int rc = run->request.tools
                 ? 0
                 : hw_conversations_tools(&run->cancellable, run->facts.id.text, &tools, err);
    if (tools && !(run->request.tools = hw_json_put(run->options, "tools", tools)))
        return hw_fail_memory(err);
    return rc;
}

static int take_state(hw_agent *a, hw_json *state, hw_error *err)
{
    const hw_session *session = a->run->session;
    hw_json_free(a->transcript.messages);
    a->transcript.messages = hw_json_take(state, "messages");
    if (!hw_json_is(a->transcript.messages, HW_JSON_ARRAY))
        return hw_fail(err, -EINVAL, "its history is damaged");
    a->programs = hw_json_int(hw_json_get(state, "programs"), 0);
    a->was_masked = hw_json_is_true(hw_json_get(state, "was_masked"));
    a->variables.loss = (hw_variables_loss){
        .programs = hw_json_int(hw_json_get(state, "lost_programs"), 0),
        .has_data = hw_json_is_true(hw_json_get(state, "lost_data")),
    };
    /* Another process has had a turn since. */
    if (session && strcmp(hw_json_get_text(state, "session", ""), session->id.text) != 0 &&
        !a->slot->is_prefetching)
        (void)hw_sandbox_slot_empty(a->slot, NULL);
    if (!hw_json_get(a->run->options, "pattern"))
        hw_json_put(a->run->options, "pattern", hw_json_copy(hw_json_get(state, "pattern")));
    return hw_json_is_whole(a->run->options)
               ? hw_gate_memory_restore(a->run->memory, hw_json_get(state, "memory"), err)
               : hw_fail_memory(err);
}

static int load(hw_agent *a, hw_error *err)
{
    const char *dir = a->run->store->dir;
    const char *id = a->run->facts.id.text;
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO(hw_json) *state = NULL;
    int rc = hw_conversation_copy(dir, a->place.holder.text, id, err);
    if (rc == 0)
        rc = hw_conversation_read(dir, id, HW_CONVERSATION_STATE, &text, err);
    if (rc == 0)
        rc = hw_conversation_read(dir, id, HW_CONVERSATION_STEPS, &a->variables.steps, err);
    if (rc == 0 && hw_json_parse_document(hw_buf_text(&text), text.size, NULL, &state, err) < 0)
        rc = hw_wrap(err, -EINVAL, "its history is damaged");
    return rc < 0 ? rc : take_state(a, state, err);
}

int hw_agent_open_conversation(hw_agent *a, hw_error *err)
{
    hw_run *run = a->run;
    const char *follows = hw_json_get_text(run->options, "continue", NULL);
    a->spec.is_chat = follows || hw_json_is_true(hw_json_get(run->options, "chat"));
    a->place.id = run->facts.id;
    if (!follows)
        return 0;
    int rc = hw_conversations_find(&run->cancellable, run->facts.id.text, &a->place, err);
    if (rc == 0)
        rc = inherit_tools(run, err);
    if (rc == 0 && !a->continues && a->place.holder.text[0])
        rc = load(a, err);
    else if (rc == 0 && !a->continues)
        hw_gate_memory_count_with(run->memory, a->place.first_lineage);
    return rc < 0 ? hw_wrap(err, rc == -ENOENT ? -EINVAL : rc, "cannot continue task %s", follows)
                  : 0;
}

/* ---- At its start ---- */

/* Of tasks whose process was killed, or that were cancelled while they were suspended. */
static int list_unrecorded_calls(hw_agent *a, hw_json *calls, hw_error *err)
{
    HW_JSON_EACH (lineage, a->place.unrecorded) {
        hw_ledger_claim claim = { 0 };
        HW_AUTO(hw_ledger) *ledger = NULL;
        HW_AUTO(hw_json) *listed = NULL;
        (void)strncat(claim.lineage.text, hw_json_text(lineage), sizeof claim.lineage.text - 1);
        int rc = hw_ledger_open(a->run->store, &claim, &ledger, err);
        if (rc == 0)
            rc = hw_ledger_list(ledger, &listed, err);
        if (rc < 0)
            return rc;
        HW_JSON_EACH (call, listed)
            hw_json_append(calls, hw_json_copy(call));
    }
    return hw_json_is_whole(calls) ? 0 : hw_fail_memory(err);
}

bool hw_agent_open_task(hw_agent *a)
{
    HW_AUTO(hw_json) *calls = hw_json_new_array();
    hw_error why;
    if (list_unrecorded_calls(a, calls, &why) < 0) {
        hw_ending_set(&a->ending, HW_STATUS_FAILED, HW_STATE_ERROR, "%s", why.message);
        return false;
    }
    hw_opening opening = {
        .follows_gap = hw_json_first(a->place.unrecorded),
        .calls = calls,
        .was_masked = a->was_masked,
    };
    bool is_ready = hw_variables_restore(a, &opening.loss);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_prompt_task(&text, &a->spec, &opening);
    if (text.failed) {
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "MemoryError", "the host ran out of memory");
        return false;
    }
    a->transcript.opening = (int64_t)hw_json_count(a->transcript.messages);
    hw_transcript_add(&a->transcript, a->runtime->redactor, "user", hw_buf_text(&text), a->images);
    a->has_begun = true;
    return is_ready;
}

/* ---- At its end ---- */

/* The user's next words are to be a message of their own, apart from what programs have printed. */
static void close_transcript(hw_agent *a, const hw_json *result)
{
    const char *status = hw_json_get_text(result, "status", "");
    HW_AUTO_FREE char *text = hw_format("(This turn has ended. Its status: %s.)", status);
    if (hw_transcript_awaits_reply(&a->transcript))
        hw_transcript_add(&a->transcript, a->runtime->redactor, "assistant", text ?: "", NULL);
}

static void write_state(hw_agent *a, bool keeps_sandbox, hw_buf *out)
{
    const hw_run *run = a->run;
    const hw_redactor *redactor = a->runtime->redactor;
    /* The service stores results as they are. */
    bool was_masked =
        !run->facts.served &&
        hw_transcript_mask(&a->transcript, redactor, hw_gate_memory_credentials(run->memory));
    HW_AUTO(hw_json) *state = hw_json_new_object();
    hw_json_put(state, "messages", hw_json_borrow(a->transcript.messages));
    hw_json *memory =
        hw_json_put(state, "memory", hw_gate_memory_hand_on(run->memory, redactor, run->text));
    if (run->facts.served) /* they are still in its history, which later spans may quote */
        hw_json_put(memory, "credentials",
                    hw_credentials_save(hw_gate_memory_credentials(run->memory)));
    hw_json_put_text(state, "pattern", hw_pattern_name(a->spec.pattern));
    hw_json_put_text(state, "session", keeps_sandbox ? run->session->id.text : NULL);
    hw_json_put_int(state, "programs", a->programs);
    hw_json_put_int(state, "lost_programs", a->variables.loss.programs);
    hw_json_put_bool(state, "lost_data", a->variables.loss.has_data);
    hw_json_put_bool(state, "was_masked", was_masked);
    hw_json_write(out, state);
    out->failed |= !hw_json_is_whole(state) || !hw_json_is_whole(a->transcript.messages);
}

static int store(hw_agent *a, hw_error *err)
{
    hw_run *run = a->run;
    const char *dir = run->store->dir;
    const char *id = run->facts.id.text;
    HW_AUTO_BUF hw_buf state = { 0 };
    write_state(a, hw_variables_settle(a), &state);
    int rc = hw_conversation_write(dir, id, HW_CONVERSATION_STATE, &state, err);
    if (rc == 0)
        rc = hw_conversation_write(dir, id, HW_CONVERSATION_STEPS, &a->variables.steps, err);
    int64_t bytes = hw_conversation_measure(dir, id);
    if (rc == 0)
        rc = hw_conversations_commit(run->store, id, bytes, err);
    run->conversation_bytes = rc == 0 ? bytes : 0;
    return rc;
}

void hw_agent_close_task(hw_agent *a, const hw_json *result)
{
    if (!a->has_begun || a->spec.plans)
        return;
    close_transcript(a, result);
    hw_error why;
    if (store(a, &why) == 0)
        return;
    hw_events_say(a->control.events, "warning", "a later task will not know of this one: %s",
                  why.message);
    (void)hw_sandbox_slot_empty(a->slot, NULL); /* it is ahead of the history */
}

void hw_agent_leave_conversation(hw_agent *a)
{
    hw_run *run = a->run;
    if (run->conversation_bytes == 0 && !run->facts.has_waited)
        hw_conversation_remove(run->store->dir, run->facts.id.text);
    hw_json_free(a->place.unrecorded);
    hw_buf_clear(&a->variables.steps);
}
