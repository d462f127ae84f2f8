#include "cmd/hatchway/output/events.h"

#include <inttypes.h>
#include <string.h>

#define MAX_REFUSALS_SHOWN 20
#define MAX_NAME_SIZE 80
#define MAX_VALUE_SIZE 80
#define MAX_ARGUMENTS_SIZE 240
#define MAX_REASON_SIZE 400

/* Each kind of refusal has its own allowance, so that a flood of one cannot hide another. */
static const struct kind {
    const char *outcome;
    cli_style style;
    bool is_refusal;
} kinds[] = {
    { "ok", CLI_GOOD, false },        { "replayed", CLI_GOOD, false },
    { "planned", CLI_NOTICE, false }, { "error", CLI_BAD, false },
    { "unknown", CLI_BAD, false },    { "denied", CLI_NOTICE, true },
    { "invalid", CLI_NOTICE, true },  { "over_budget", CLI_NOTICE, true },
    { "other", CLI_NOTICE, false },
};
_Static_assert(HW_COUNT(kinds) == CLI_CALL_KINDS, "one count for each kind");

static size_t kind_of(const char *outcome)
{
    size_t i = 0;
    while (i < CLI_CALL_KINDS - 1 && strcmp(outcome, kinds[i].outcome) != 0)
        i++;
    return i;
}

static void add_value(hw_buf *out, const hw_json *value)
{
    HW_AUTO_FREE char *text = hw_json_print(value);
    cli_add_clipped(out, text ? text : "...", MAX_VALUE_SIZE);
}

static void add_arguments(hw_buf *out, const hw_json *arguments)
{
    if (!hw_json_is(arguments, HW_JSON_OBJECT)) {
        hw_buf_add_text(out, "...");
        return;
    }
    size_t start = out->size;
    HW_JSON_EACH (argument, arguments) {
        if (out->size > start)
            hw_buf_add_text(out, ", ");
        if (out->size - start > MAX_ARGUMENTS_SIZE) {
            hw_buf_add_text(out, "...");
            return;
        }
        cli_add_clipped(out, hw_json_key(argument), MAX_NAME_SIZE);
        hw_buf_add_char(out, '=');
        add_value(out, argument);
    }
}

static void describe(hw_buf *out, const hw_json *call)
{
    const char *tool = hw_json_get_text(call, "tool", NULL);
    cli_add_clipped(out, tool ? tool : "(a malformed request)", MAX_NAME_SIZE);
    if (tool) {
        hw_buf_add_char(out, '(');
        add_arguments(out, hw_json_get(call, "arguments"));
        hw_buf_add_char(out, ')');
    }

    if (hw_json_get(call, "requested_arguments")) {
        hw_buf_add_text(out, ", which a reviewer changed from (");
        add_arguments(out, hw_json_get(call, "requested_arguments"));
        hw_buf_add_char(out, ')');
    }

    const char *reason = hw_json_get_text(call, "reason", "");
    if (*reason) {
        hw_buf_add_text(out, ": ");
        cli_add_clipped(out, reason, MAX_REASON_SIZE);
    }
    const char *reviewer = hw_json_get_text(call, "reviewer_id", "");
    if (*reviewer) {
        hw_buf_add_text(out, " (reviewer: ");
        cli_add_clipped(out, reviewer, MAX_NAME_SIZE);
        hw_buf_add_char(out, ')');
    }
    const char *note = hw_json_get_text(call, "note", "");
    if (*note) {
        hw_buf_add_text(out, " (note: ");
        cli_add_clipped(out, note, MAX_REASON_SIZE);
        hw_buf_add_char(out, ')');
    }
}

static void say(cli_console *console, const struct kind *kind, const hw_buf *text)
{
    HW_AUTO_BUF hw_buf label = { 0 };
    hw_buf_printf(&label, "%-7s", kind->outcome);
    cli_console_say(console, kind->style, hw_buf_text(&label), hw_buf_text(text));
}

void cli_call_log_add(cli_call_log *log, cli_console *console, const hw_json *call)
{
    size_t kind = kind_of(hw_json_get_text(call, "outcome", ""));
    if (++log->counts[kind] > MAX_REFUSALS_SHOWN && kinds[kind].is_refusal)
        return;
    HW_AUTO_BUF hw_buf text = { 0 };
    describe(&text, call);
    say(console, &kinds[kind], &text);
}

void cli_call_log_recount(cli_call_log *log, const hw_json *calls)
{
    *log = (cli_call_log){ 0 };
    HW_JSON_EACH (call, calls)
        log->counts[kind_of(hw_json_get_text(call, "outcome", ""))]++;
}

void cli_call_log_finish(const cli_call_log *log, cli_console *console)
{
    for (size_t i = 0; i < CLI_CALL_KINDS; i++) {
        if (!kinds[i].is_refusal || log->counts[i] <= MAX_REFUSALS_SHOWN)
            continue;
        HW_AUTO_BUF hw_buf text = { 0 };
        cli_add_count(&text, log->counts[i] - MAX_REFUSALS_SHOWN, "more call");
        hw_buf_add_text(&text, ", not shown");
        say(console, &kinds[i], &text);
    }
}

void cli_call_log_summarise(const cli_call_log *log, hw_buf *out)
{
    HW_AUTO_BUF hw_buf parts = { 0 };
    int64_t total = 0;
    for (size_t i = 0; i < CLI_CALL_KINDS; i++) {
        if (log->counts[i] > 0)
            hw_buf_printf(&parts, "%s%" PRId64 " %s", total ? ", " : "", log->counts[i],
                          kinds[i].outcome);
        total += log->counts[i];
    }
    cli_add_count(out, total, "call");
    if (total > 0)
        hw_buf_printf(out, " (%s)", hw_buf_text(&parts));
}
