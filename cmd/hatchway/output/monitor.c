#include "cmd/hatchway/output/events.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/output/console.h"

#define MAX_REMARK_SIZE 300

static int64_t number_at(const hw_json *object, const char *path)
{
    return hw_json_int(hw_json_get_path(object, path), 0);
}

static void add_part(hw_buf *out, int64_t count, const char *name)
{
    if (count > 0)
        hw_buf_printf(out, " (%" PRId64 " %s)", count, name);
}

static void add_cost(hw_buf *out, const hw_json *usage, const char *duration)
{
    const hw_json *tokens = hw_json_get(usage, "tokens");
    const char *cost = hw_json_digits(hw_json_get(usage, "cost"));
    const char *ms = hw_json_digits(hw_json_get(usage, duration));
    hw_buf_printf(out, "%s%" PRId64 " tokens in",
                  hw_json_is_true(hw_json_get(tokens, "estimated")) ? "about " : "",
                  number_at(tokens, "input"));
    add_part(out, number_at(tokens, "cached"), "cached");
    hw_buf_printf(out, ", %" PRId64 " out", number_at(tokens, "output"));
    add_part(out, number_at(tokens, "reasoning"), "reasoning");
    if (cost)
        hw_buf_printf(out, ", cost %s", cost);
    hw_buf_printf(out, ", %.2f s", ms ? strtod(ms, NULL) / 1000 : 0);
}

void cli_monitor_task(cli_events *events, const hw_json *event)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s, %s, %s", hw_json_get_text(event, "run_id", ""),
                  hw_json_get_text(event, "pattern", ""), hw_json_get_text(event, "model", ""));
    if (!events->is_brief)
        cli_console_say_escaped(events->console, CLI_DIM, "task:", hw_buf_text(&text));
    events->follows_task = true;
}

void cli_monitor_turn(cli_events *events, const hw_json *event)
{
    cli_prose_forget(events);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "step %" PRId64 ": the model is writing", number_at(event, "step"));
    cli_console_progress(events->console, hw_buf_text(&text));
}

/* Under a margin, so that no line of it can pose as one of ours. */
void cli_monitor_program(cli_events *events, const hw_json *event)
{
    cli_prose_forget(events);
    cli_stream *stream = &events->console->err;
    if (!stream->is_terminal)
        return;
    HW_AUTO_BUF hw_buf listing = { 0 };
    for (const char *at = hw_json_get_text(event, "program", ""); *at; at += *at == '\n') {
        size_t size = strcspn(at, "\n");
        HW_AUTO_BUF hw_buf line = { 0 };
        hw_buf_add_text(&line, "  > ");
        hw_text_escape(&line, at, size - (size > 0 && at[size - 1] == '\r'), HW_ESCAPE_LINE);
        cli_add_wrapped(&listing, stream, &line);
        at += size;
    }
    cli_console_print(events->console, stream, &listing);
}

/* Gives whether the step went well. */
static bool add_verdict(hw_buf *out, const hw_json *step)
{
    static const struct {
        const char *path, *label;
        bool well;
    } verdicts[] = {
        { "rejection", "answer not accepted: ", false },
        { "result.error.type", "", false },
        { "result.status", "", true },
        { "search", "looked for tools: ", true },
        { "reply", "no program: ", false },
    };
    if (hw_json_is_true(hw_json_get(step, "final"))) {
        hw_buf_add_text(out, "replied in words");
        return true;
    }
    for (size_t i = 0; i < HW_COUNT(verdicts); i++) {
        const char *text = hw_json_text(hw_json_get_path(step, verdicts[i].path));
        if (!text)
            continue;
        hw_buf_add_text(out, verdicts[i].label);
        cli_add_clipped(out, text, MAX_REMARK_SIZE);
        const char *message = hw_json_text(hw_json_get_path(step, "result.error.message"));
        hw_buf_add_text(out, message && *message ? ": " : "");
        cli_add_clipped(out, message ? message : "", MAX_REMARK_SIZE);
        return verdicts[i].well;
    }
    hw_buf_add_text(out, "nothing was run");
    return false;
}

static bool differs_from_request(const hw_json *call)
{
    static const char *const refusals[] = { "denied", "over_budget", "invalid" };
    for (size_t i = 0; i < HW_COUNT(refusals); i++)
        if (strcmp(hw_json_get_text(call, "outcome", ""), refusals[i]) == 0)
            return true;
    return hw_json_get(call, "requested_arguments") != NULL;
}

static void keep_doubtful_calls(cli_events *events, const hw_json *calls)
{
    if (!events->doubtful_calls)
        events->doubtful_calls = hw_json_new_array();
    HW_JSON_EACH (call, calls)
        if (differs_from_request(call))
            hw_json_append(events->doubtful_calls, hw_json_copy(call));
}

void cli_monitor_step(cli_events *events, const hw_json *event)
{
    const hw_json *calls = hw_json_get(event, "calls");
    HW_AUTO_BUF hw_buf label = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&label, "step %" PRId64 ":", number_at(event, "step"));
    add_cost(&text, event, "duration_ms");
    hw_buf_add_text(&text, ", ");
    cli_add_count(&text, (int64_t)hw_json_count(calls), "call");
    hw_buf_add_text(&text, "; ");
    cli_style style = add_verdict(&text, event) ? CLI_GOOD : CLI_NOTICE;
    cli_console_flush(events->console);
    if (!events->is_brief || style != CLI_GOOD)
        cli_console_say(events->console, style, hw_buf_text(&label), hw_buf_text(&text));
    keep_doubtful_calls(events, calls);
}

static void print_answer(const cli_events *events, const hw_json *value)
{
    cli_console *console = events->console;
    HW_AUTO_BUF hw_buf text = { 0 };
    if (hw_json_text(value))
        hw_json_text_bytes(&text, hw_json_text(value));
    else
        hw_json_write(&text, value);
    if (text.size == 0 || text.data[text.size - 1] != '\n')
        hw_buf_add_char(&text, '\n');
    size_t shown = cli_prose_count_shown(&events->prose, hw_buf_text(&text));
    if (shown == 0 && (console->is_merged ? console->is_mid_line : events->left_line_open))
        cli_console_relay(console, &console->out, "\n", 1);
    cli_console_relay(console, &console->out, hw_buf_text(&text) + shown, text.size - shown);
    cli_console_flush(console);
}

static void report_doubtful_calls(const cli_events *events, const hw_json *result)
{
    if (!hw_json_first(events->doubtful_calls) && number_at(result, "refused_calls") == 0)
        return;
    cli_console_say(
        events->console, CLI_NOTICE,
        "note:", "whatever the answer says, these calls were refused, or changed by a reviewer:");
    cli_call_log log = { 0 };
    HW_JSON_EACH (call, events->doubtful_calls)
        cli_call_log_add(&log, events->console, call);
    cli_call_log_finish(&log, events->console);
}

void cli_monitor_report(const cli_events *events, const hw_json *result)
{
    const hw_json *value =
        hw_json_get(result, hw_json_get_text(result, "reply", NULL) ? "reply" : "value");
    if (events->relays_output && hw_json_type_of(value) > HW_JSON_NULL)
        print_answer(events, value);
    report_doubtful_calls(events, result);

    const hw_json *usage = hw_json_get(result, "usage");
    HW_AUTO_BUF hw_buf text = { 0 };
    cli_add_count(&text, number_at(usage, "turns"), "turn");
    hw_buf_add_text(&text, ", ");
    add_cost(&text, usage, "model_ms");
    cli_console_say(events->console, CLI_BOLD, "model:", hw_buf_text(&text));
}
