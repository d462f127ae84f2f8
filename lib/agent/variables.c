/*
 * A conversation's variables and files. They live in a sandbox, and another is brought to the same
 * state by running the recorded steps again, with recorded results in place of their calls.
 */
#include <string.h>
#include <sys/param.h>

#include "agent/state.h"
#include "base/os/file.h"
#include "run/inputs_copy.h"
#include "run/rebuild.h"
#include "run/suspension.h"
#include "store/conversations.h"

/* Of what is stored for a later task. Each is also within a part of the whole history. */
#define LARGEST_STEPS ((int64_t)16 << 20)
#define LARGEST_INPUTS ((int64_t)64 << 20)
#define HISTORY_PART 8

static hw_recorded_span span_of(const hw_buf *steps, size_t offset)
{
    return (hw_recorded_span){ hw_buf_text(steps) + offset, steps->size - offset };
}

static size_t size_of_whole_steps(hw_recorded_span span)
{
    hw_recorded_span rest = span;
    hw_recorded step;
    for (hw_recorded_span calls; hw_recorded_next_step(&rest, &calls, &step);)
        continue;
    return span.size - rest.size;
}

static bool is_live(const hw_sandbox_slot *slot)
{
    return !slot->is_prefetching && slot->sandbox && slot->sandbox->step > 0;
}

/* ---- Steps that only deliver what a task was given ---- */

static bool has_data(const hw_json *step)
{
    return hw_json_is_true(hw_json_get(step, "has_inputs")) ||
           hw_json_first(hw_json_get(step, "vars"));
}

/* Takes the program out of `step`. */
static void add_delivery(hw_buf *steps, hw_json *step)
{
    static const char *const of_program[] = { "code", "filename", "seed", "has_files" };
    if (!has_data(step))
        return;
    for (size_t i = 0; i < HW_COUNT(of_program); i++)
        hw_json_free(hw_json_take(step, of_program[i]));
    hw_json_put_text(step, "status", hw_status_name(HW_STATUS_OK));
    HW_AUTO_FREE char *text = hw_json_print(step);
    steps->failed |= !text;
    hw_recorded_write(
        steps,
        &(hw_recorded){ .kind = HW_RECORDED_STEP, .text = text ?: "", .size = strlen(text ?: "") });
}

static void keep_own_data(hw_agent *a)
{
    HW_AUTO(hw_json) *step = a->variables.has_own_data ? NULL : hw_rebuild_new_delivery(a->run);
    add_delivery(&a->variables.steps, step);
    a->variables.has_own_data = true;
}

/* ---- Choosing among the steps ---- */

/* By the measure of a stored result. */
static bool has_secret(const hw_run *run, const char *text, size_t size)
{
    HW_AUTO_BUF hw_buf copy = { 0 };
    hw_buf_add(&copy, text, size);
    hw_redact_secrets(run->runtime->redactor, &copy);
    HW_AUTO(hw_json) *masked = hw_json_new_object();
    hw_json_put(masked, "text", hw_json_adopt_bytes(&copy));
    hw_credentials_mask_member(hw_gate_memory_credentials(run->memory), masked, "text");
    const char *after = hw_json_get_text(masked, "text", "");
    return strlen(after) != size || memcmp(after, text, size) != 0;
}

static bool may_store(const hw_run *run, const hw_json *value)
{
    if (!value)
        return true;
    HW_AUTO_FREE char *text = hw_json_print(value);
    HW_AUTO(hw_json) *for_log =
        run->facts.served ? NULL : hw_redact_for_log(run->runtime->redactor, value);
    return text && !has_secret(run, text, strlen(text)) &&
           (run->facts.served || hw_json_equal(value, for_log) == 1);
}

static bool may_store_data(const hw_run *run, const hw_json *step)
{
    HW_AUTO_FREE char *inputs = hw_conversation_inputs_path(run->store->dir, run->facts.id.text,
                                                            hw_json_get_text(step, "task_id", ""));
    if (hw_json_is_true(hw_json_get(step, "has_inputs")) && (!inputs || access(inputs, F_OK) < 0))
        return false;
    return may_store(run, hw_json_get(step, "vars"));
}

/* A file from a tool goes with its task. */
static bool may_store_program(const hw_run *run, const hw_json *step, hw_recorded_span calls)
{
    for (hw_recorded call; hw_recorded_next(&calls, &call);)
        if (call.kind != HW_RECORDED_CLOCK && has_secret(run, call.text, call.size))
            return false;
    return !hw_json_is_true(hw_json_get(step, "has_files")) &&
           may_store(run, hw_json_get(step, "code"));
}

static int64_t limit_of(const hw_run *run, int64_t most)
{
    const hw_config *config = run->runtime->config;
    int64_t history =
        run->facts.served ? config->service.max_history_bytes : config->state.max_history_bytes;
    return MIN(most, history / HISTORY_PART);
}

/*
 * Keeps the programs up to the first that cannot be stored, and the deliveries of the rest. Unless
 * it `stores`, it keeps every delivery and no program.
 */
static void thin_out(hw_agent *a, bool stores)
{
    hw_variables *v = &a->variables;
    size_t limit = stores ? (size_t)limit_of(a->run, LARGEST_STEPS) : SIZE_MAX;
    hw_buf kept = { .failed = v->steps.failed };
    hw_recorded_span rest = span_of(&v->steps, 0);
    hw_recorded entry;
    bool is_unbroken = stores;
    for (hw_recorded_span calls; hw_recorded_next_step(&rest, &calls, &entry);) {
        HW_AUTO(hw_json) *step = NULL;
        size_t size = (size_t)(rest.text - calls.text);
        bool keeps_data = kept.size + entry.size <= limit &&
                          hw_json_parse(entry.text, entry.size, NULL, &step, NULL) == 0 &&
                          (!stores || may_store_data(a->run, step));
        is_unbroken = is_unbroken && keeps_data && kept.size + size <= limit &&
                      may_store_program(a->run, step, calls);
        if (is_unbroken) {
            hw_buf_add(&kept, calls.text, size);
            continue;
        }
        v->loss.programs += !step || hw_json_get(step, "code");
        v->loss.has_data |= !keeps_data;
        if (keeps_data)
            add_delivery(&kept, step);
    }
    if (!is_unbroken)
        hw_recording_spoil(hw_run_recording(a->run), "an earlier step could not be stored");
    hw_buf_clear(&v->steps);
    v->steps = kept;
}

/* ---- During a task ---- */

void hw_variables_forget(hw_agent *a)
{
    hw_buf_clear(&a->variables.steps);
    a->variables = (hw_variables){ 0 };
    hw_recording_clear(hw_run_recording(a->run));
}

void hw_variables_resume(hw_agent *a)
{
    hw_recorded_span recorded = a->run->suspension.last.recording;
    hw_buf_add(&a->variables.steps, recorded.text, size_of_whole_steps(recorded));
    a->variables.has_own_data = a->has_inputs;
}

void hw_variables_follow(hw_agent *a)
{
    hw_variables *v = &a->variables;
    hw_recording *recording = hw_run_recording(a->run);
    size_t before = v->steps.size;
    if (!hw_recording_fault(recording))
        hw_recording_copy(recording, before, &v->steps);
    size_t added = v->steps.size - before;
    if (added > 0 && size_of_whole_steps(span_of(&v->steps, before)) == added) {
        v->has_own_data = true;
        return;
    }
    hw_buf_resize(&v->steps, before);
    hw_recording_spoil(recording, "an earlier step was cut short");
    v->loss.programs++;
    keep_own_data(a);
}

/* 1 if they are back, 0 if they cannot be, or -1 with the task's ending set. */
static int run_steps(hw_agent *a)
{
    hw_ending ending = { 0 };
    if (a->variables.steps.size == 0 ||
        hw_rebuild_slot(&a->gating, a->slot, span_of(&a->variables.steps, 0), a->control.cancel_fd,
                        &ending))
        return 1;
    const char *message = hw_json_get_text(ending.error, "message", "");
    bool has_no_sandbox = strcmp(hw_json_get_text(ending.error, "type", ""), "SandboxError") == 0;
    bool ends = has_no_sandbox || hw_flag_is_raised(a->control.cancel_fd);
    if (ends)
        hw_ending_set(&a->ending, HW_STATUS_FAILED, "SandboxError", "%s", message);
    else
        hw_events_say(a->control.events, "warning", "the variables cannot be restored: %s",
                      message);
    hw_ending_clear(&ending);
    return ends ? -1 : 0;
}

bool hw_variables_restore(hw_agent *a, hw_variables_loss *loss)
{
    hw_variables *v = &a->variables;
    if (is_live(a->slot) && hw_sandbox_is_fit(a->slot->sandbox))
        return true;
    if (is_live(a->slot))
        (void)hw_sandbox_slot_empty(a->slot, NULL); /* a later sweep gets what is left */
    hw_recording_clear(hw_run_recording(a->run));
    int rc = run_steps(a);
    if (rc == 0) {
        thin_out(a, false);
        rc = run_steps(a);
    }
    if (rc < 0)
        return false;
    *loss = v->loss;
    v->loss = (hw_variables_loss){ 0 };
    if (rc == 0) {
        loss->has_data = true;
        hw_variables_forget(a);
    }
    a->has_inputs = v->has_own_data;
    return true;
}

/* ---- At its end ---- */

typedef struct checker {
    hw_sink sink;
    const hw_redactor *redactor;
} checker;

static int check_input(hw_sink *sink, const hw_entry *entry, hw_error *err)
{
    return S_ISREG(entry->mode) && entry->read == hw_read_descriptor
               ? hw_redact_check_file(((checker *)sink)->redactor, *(const int *)entry->source, err)
               : 0;
}

/* If this fails there is no copy, which thin_out() then finds. */
static void copy_inputs(const hw_run *run)
{
    const char *id = run->facts.id.text;
    HW_AUTO_FREE char *path = hw_conversation_inputs_path(run->store->dir, id, id);
    if (!path || !hw_json_first(run->request.inputs) ||
        hw_conversation_measure(run->store->dir, id) + run->suspension.inputs_bytes >
            limit_of(run, LARGEST_INPUTS))
        return;
    HW_AUTO(hw_json) *copies = NULL;
    checker check = { { .add = check_input }, run->runtime->redactor };
    hw_inputs_transfer transfer = {
        .limits = &run->runtime->config->sandbox.files,
        .sink = &check.sink,
        .deadline = hw_deadline_never(-1),
    };
    hw_error why;
    if (hw_inputs_copy_to(run, path, -1, &why) < 0 ||
        hw_inputs_copy_list(path, &copies, &why) < 0 || hw_inputs_send(copies, &transfer, &why) < 0)
        (void)hw_tree_remove(AT_FDCWD, path);
}

/* For a task that has run no program. A cancel must not cost a sandbox its variables. */
static void deliver(hw_agent *a, size_t offset)
{
    hw_ending ending = { 0 };
    bool has_state = is_live(a->slot);
    if (offset < a->variables.steps.size && (has_state || offset == 0))
        (void)hw_rebuild_slot(&a->gating, a->slot, span_of(&a->variables.steps, offset),
                              has_state ? -1 : a->control.cancel_fd, &ending);
    hw_ending_clear(&ending);
}

bool hw_variables_settle(hw_agent *a)
{
    size_t offset = a->variables.steps.size;
    keep_own_data(a);
    if (a->run->session)
        deliver(a, offset);
    copy_inputs(a->run);
    thin_out(a, true);
    return a->run->session && is_live(a->slot);
}
