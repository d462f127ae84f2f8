#include "cmd/hatchway/output/answer.h"

#include <inttypes.h>
#include <string.h>

#include "cmd/hatchway/output/console.h"

#define RUN_ID_WIDTH 16
#define TYPE_WIDTH 9

typedef struct detail {
    const char *key;
    const char *before, *after;
} detail;

/* What follows the call, if the record has one. A member that is absent or empty is left out. */
static const struct form {
    const char *type;
    detail details[10];
} forms[] = {
    { "run_start",
      { { "kind", "", "" },
        { "caller", ", caller ", "" },
        { "backend", ", on ", "" },
        { "resumes", ", resumes ", "" },
        { "continues", ", continued: ", "" },
        { "plan_id", ", plan ", "" },
        { "task_id", ", for task ", "" },
        { "pattern", ", ", "" },
        { "model", ", model ", "" },
        { "task", ": ", "" } } },
    { "turn",
      { { "finish", "", "" },
        { "step", ", step ", "" },
        { "input_tokens", ", tokens: ", " in" },
        { "cached_tokens", " (", " cached)" },
        { "output_tokens", ", ", " out" },
        { "reasoning_tokens", " (", " reasoning)" },
        { "cost", ", cost ", "" },
        { "duration_ms", ", ", " ms" } } },
    { "approval",
      { { "decision", ": ", "" },
        { "reviewer_id", " by ", "" },
        { "reviewer_reason", " (", ")" },
        { "modified_arguments", ", changed to ", "" },
        { "reason", "; why asked: ", "" } } },
    { "lookup", { { "outcome", ": ", "" }, { "facts", ", found ", "" }, { "reason", ": ", "" } } },
    { "objection",
      { { "action", ": ", "" },
        { "mode", " (mode ", ")" },
        { "decided_by", ", by ", "" },
        { "reason", ": ", "" } } },
    { "intent",
      { { "effect", ": ", "" },
        { "decision", ", ", "" },
        { "reviewer_id", " by ", "" },
        { "decided_by", " (", ")" } } },
    { "outcome",
      { { "outcome", ": ", "" },
        { "reviewer_id", ", reviewer ", "" },
        { "duration_ms", ", ", " ms" },
        { "reason", ": ", "" } } },
    { "resolved",
      { { "resolution", ": ", "" },
        { "call_id", ", call ", "" },
        { "resolved_by", ", says ", "" },
        { "reason", " (", ")" } } },
    { "warning", { { "message", "", "" } } },
    { "anomaly", { { "message", "", "" } } },
    { "pause",
      { { "tool", "", "" },
        { "caller", ", caller ", "" },
        { "by", ", by ", "" },
        { "reason", ": ", "" } } },
    { "unpause", { { "by", "", " lifted " }, { "lifted", "", "" }, { "reason", ": ", "" } } },
    { "backup", { { "by", "", " began a backup" } } },
    { "restore",
      { { "by", "", " restored a backup" },
        { "forgotten_count", "; calls forgotten: ", "" },
        { "unknown_since", ", and any since ", "" } } },
    { "erase", { { "by", "", " erased the values of " }, { "caller", "", "" } } },
    { "checkpoint", { { "by", "", " pruned the records" }, { "before", " before ", "" } } },
    { "run_end",
      { { "status", "", "" },
        { "calls", ", calls: ", "" },
        { "refused_calls", ", refused: ", "" },
        { "error", ", error: ", "" } } },
};

static const char *const envelope[] = { "v",       "seq", "time", "type", "prev",  "key",
                                        "mac_key", "uid", "mac",  "sig",  "run_id" };

static const struct form *form_of(const char *type)
{
    for (size_t i = 0; i < HW_COUNT(forms); i++)
        if (strcmp(type, forms[i].type) == 0)
            return &forms[i];
    return NULL;
}

static void add_subject(hw_buf *out, const hw_json *record)
{
    const hw_json *tool = hw_json_get(record, "tool");
    const hw_json *arguments = hw_json_get(record, "arguments");
    cli_add_plain(out, cli_is_empty(tool) ? hw_json_get(record, "kind") : tool);
    if (!arguments)
        return;
    hw_buf_add_char(out, '(');
    cli_add_arguments(out, arguments);
    hw_buf_add_char(out, ')');
}

/* A count in brackets is a part of the one before it, and says nothing if it is 0. */
static bool is_absent_part(const detail *part, const hw_json *value)
{
    return strcmp(part->before, " (") == 0 && hw_json_int(value, -1) == 0;
}

static void add_details(hw_buf *out, const struct form *form, const hw_json *record)
{
    /* Details that start with punctuation are said of a call, or of a request. */
    if (*form->details[0].before)
        add_subject(out, record);
    for (size_t i = 0; i < HW_COUNT(form->details) && form->details[i].key; i++) {
        const hw_json *value = hw_json_get(record, form->details[i].key);
        if (cli_is_empty(value) || is_absent_part(&form->details[i], value))
            continue;
        hw_buf_add_text(out, form->details[i].before);
        cli_add_plain(out, value);
        hw_buf_add_text(out, form->details[i].after);
    }
}

static void add_recovery(hw_buf *out, const hw_json *record)
{
    bool of_run = hw_json_get_text(record, "run_id", NULL);
    hw_buf_add_text(out, of_run ? "the run had crashed" : "after a crash");
    HW_JSON_EACH (call, hw_json_get(record, "unknown")) {
        hw_buf_add_text(out, "; unknown: ");
        cli_add_plain(out, hw_json_get(call, "tool"));
        hw_buf_printf(out, " at record %" PRId64, hw_json_int(hw_json_get(call, "intent_seq"), 0));
    }
    if (hw_json_get(record, "torn"))
        hw_buf_printf(out, "; a torn line of %" PRId64 " bytes",
                      hw_json_int(hw_json_get_path(record, "torn.bytes"), 0));
    if (hw_json_get(record, "lost"))
        hw_buf_printf(out, "; records up to %" PRId64 " were lost",
                      hw_json_int(hw_json_get_path(record, "lost.seq"), 0));
}

/* For a type that this version does not know. */
static void add_members(hw_buf *out, const hw_json *record)
{
    HW_AUTO(hw_json) *members = hw_json_copy(record);
    for (size_t i = 0; i < HW_COUNT(envelope); i++)
        hw_json_free(hw_json_take(members, envelope[i]));
    cli_add_arguments(out, members);
    out->failed |= !members;
}

static void add_column(hw_buf *out, const hw_json *value, int width)
{
    HW_AUTO_BUF hw_buf safe = { 0 };
    if (!cli_is_empty(value))
        cli_add_plain(&safe, value);
    hw_buf_printf(out, "%-*s  ", width, safe.size > 0 ? safe.data : "-");
}

void cli_timeline_add(hw_buf *out, const cli_stream *stream, const hw_json *record)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_buf_printf(&line, "%5" PRId64 "  ", hw_json_int(hw_json_get(record, "seq"), 0));
    add_column(&line, hw_json_get(record, "time"), 0);
    add_column(&line, hw_json_get(record, "run_id"), RUN_ID_WIDTH);
    add_column(&line, hw_json_get(record, "type"), TYPE_WIDTH);

    const char *type = hw_json_get_text(record, "type", "");
    const struct form *form = form_of(type);
    if (form)
        add_details(&line, form, record);
    else if (strcmp(type, "recovery") == 0)
        add_recovery(&line, record);
    else
        add_members(&line, record);
    cli_add_wrapped(out, stream, &line);
}
