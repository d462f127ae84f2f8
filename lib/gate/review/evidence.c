#include "gate/review/evidence.h"

#include <string.h>

#include "base/json/summary.h"
#include "base/text.h"
#include "gate/files/files.h"
#include "gate/review/quorum.h"
#include "gate/review/totals.h"

#define MOST_EARLIER_CALLS 20

/* Copies the last records that are complete, newest first, and returns how many there are in all.
 */
static size_t copy_records(hw_gate *gate, hw_json *texts)
{
    HW_LOCK(&gate->mutex);
    size_t count = 0;
    for (size_t i = gate->requests; i-- > 0;)
        if (gate->records[i] && count++ < MOST_EARLIER_CALLS)
            hw_json_append(texts, hw_json_new_printed(gate->records[i]));
    return count;
}

static hw_json *summarize(const char *text)
{
    static const char *const keys[] = { "call_id", "tool", "effect", "outcome" };
    HW_AUTO(hw_json) *record = NULL;
    if (hw_json_parse_text(text, &record, NULL) < 0)
        return NULL;
    hw_json *call = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put_text(call, keys[i], hw_json_get_text(record, keys[i], NULL));
    const hw_json *arguments = hw_json_get(record, "arguments");
    HW_AUTO(hw_json) *shorter = hw_record_shorten(arguments);
    hw_json_put(call, "arguments", shorter ? hw_json_copy(shorter) : NULL);
    if (hw_json_get(record, "arguments_truncated") ||
        (hw_json_first(arguments) && hw_json_equal(shorter, arguments) != 1))
        hw_json_put_bool(call, "arguments_truncated", true);
    return call;
}

static void append_oldest_first(hw_json *calls, const hw_json *newest)
{
    if (!newest)
        return;
    append_oldest_first(calls, hw_json_next(newest));
    hw_json_append(calls, summarize(hw_json_printed(newest)));
}

static void add_earlier_calls(hw_gate *gate, hw_json *request)
{
    HW_AUTO(hw_json) *texts = hw_json_new_array();
    size_t count = copy_records(gate, texts);
    hw_json *calls = hw_json_put(request, "earlier_calls", hw_json_new_array());
    append_oldest_first(calls, hw_json_first(texts));
    hw_json_put_int(request, "earlier_calls_left_out", (int64_t)(count - hw_json_count(calls)));
}

/* The number is the program's own claim, so it may be any. */
static void check_line(hw_json *request)
{
    const char *program = hw_json_get_text(request, "program", "");
    int64_t line = hw_json_int(hw_json_get(request, "line"), 0);
    if (line < 1 || !*program || line > hw_text_line_at(program, strlen(program) - 1))
        hw_json_free(hw_json_take(request, "line"));
}

int hw_request_finish(hw_gate *gate, hw_json *request, hw_json *masks, hw_error *err)
{
    const hw_gate_shared *shared = gate->shared;
    const hw_tool *tool = hw_registry_find(shared->registry, hw_json_get_text(request, "tool", ""));
    if (tool && tool->config->description)
        hw_json_put_text(request, "description", tool->config->description);
    if (gate->scope.task)
        hw_json_put_text(request, "task", gate->scope.task);
    hw_json *labels = hw_exposure_list(gate->memory->exposure);
    if (hw_json_first(labels))
        hw_json_put(request, "labels", HW_TAKE(labels));
    hw_json_free(labels);
    check_line(request);
    add_earlier_calls(gate, request);
    int rc = hw_quorum_require(gate, request, err);
    if (rc == 0)
        rc = hw_request_mask(shared->redactor, shared->registry, request, masks, err);
    /* These are not what is decided, so a password that one was given can stay hidden too. */
    HW_JSON_EACH (call, hw_json_get(request, "earlier_calls"))
        hw_json_put(call, "arguments",
                    hw_redact_for_log(shared->redactor, hw_json_get(call, "arguments")));
    /* After the masking, or a sum or a summary would give a hidden value away. */
    if (rc == 0)
        rc = hw_files_hide_masked(request, err);
    const hw_json *calls = hw_json_get(request, "calls");
    hw_summaries_update(request);
    HW_JSON_EACH (call, calls)
        hw_summaries_update(call);
    if (rc == 0 && calls)
        hw_json_put(request, "totals", hw_totals_of(calls));
    return rc == 0 && !hw_json_is_whole(request) ? hw_fail_memory(err) : rc;
}
