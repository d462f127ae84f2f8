/*
 * A result in plain words. What a program wrote is in a fence that it cannot end, or on one line
 * after a label, so that it cannot pose as the gate's record.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "catalog/result.h"

#define LONGEST_ARGUMENTS 300
#define LONGEST_DETAIL 400
/* Of each list of calls or files. */
#define LONGEST_LIST ((size_t)3000)
#define SHORTEST_FENCE 3
#define LONGEST_FENCE 8

void hw_result_write_error(hw_buf *out, const hw_json *error)
{
    const char *traceback = hw_json_get_text(error, "traceback", "");
    const char *message = hw_json_get_text(error, "message", "");
    hw_buf_add_text(out, traceback);
    /* A traceback ends with the program's own error, but not with the host's reason to stop it. */
    if (hw_json_first(error) && (!*traceback || !strstr(traceback, message)))
        hw_buf_printf(out, "%s: %s", hw_json_get_text(error, "type", ""), message);
}

static void add_on_one_line(hw_buf *out, const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);
    hw_text_escape(out, text, hw_utf8_whole_size(text, size), HW_ESCAPE_LINE);
    hw_buf_add_text(out, text[size] ? "..." : "");
}

/* ---- What the program gave ---- */

/* `text` is the contents of a JSON string. */
static void add_fenced(hw_buf *out, const char *label, const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf kept = { 0 };
    hw_json_text_bytes(&bytes, text);
    size_t size = bytes.size;
    if (size == 0)
        return;
    hw_shorten_bytes(&kept, bytes.data, size - (bytes.data[size - 1] == '\n'), limit);
    out->failed |= bytes.failed || kept.failed;

    HW_AUTO_BUF hw_buf body = { 0 };
    size_t fence = SHORTEST_FENCE;
    for (size_t i = 0, run = 0; i < kept.size; i++) {
        run = kept.data[i] == '`' ? run + 1 : 0;
        if (run == LONGEST_FENCE) {
            hw_buf_add_char(&body, ' ');
            run = 1;
        }
        fence = MAX(fence, run + 1);
        if (kept.data[i])
            hw_buf_add_char(&body, kept.data[i]);
        else
            hw_buf_add_text(&body, "\\0");
    }
    static const char ticks[LONGEST_FENCE + 1] = "````````";
    hw_buf_printf(out, "%s\n%.*s\n%s\n%.*s\n", label, (int)fence, ticks, hw_buf_text(&body),
                  (int)fence, ticks);
    out->failed |= body.failed;
}

/* The most that any one may have, if the shorter ones are to stay whole. */
static size_t fair_share(const size_t *sizes, size_t count, size_t limit)
{
    size_t share = limit / count;
    for (size_t round = 1; round < count; round++) {
        size_t left = limit;
        size_t large = 0;
        for (size_t i = 0; i < count; i++) {
            large += sizes[i] > share;
            left -= sizes[i] > share ? 0 : sizes[i];
        }
        share = large ? left / large : share;
    }
    return share;
}

static void add_outcome(hw_buf *out, const hw_json *result, unsigned parts, size_t limit)
{
    const char *status = hw_json_get_text(result, "status", "");
    const char *printed = parts & HW_RESULT_OUTPUT ? hw_json_get_text(result, "stdout", "") : "";
    const char *warned = parts & HW_RESULT_OUTPUT ? hw_json_get_text(result, "stderr", "") : "";
    const hw_json *value = parts & HW_RESULT_VALUE ? hw_json_get(result, "value") : NULL;
    bool has_value = hw_json_printed(value) || hw_json_type_of(value) > HW_JSON_NULL;
    HW_AUTO_BUF hw_buf error = { 0 };
    HW_AUTO_BUF hw_buf sample = { 0 };
    if (parts & HW_RESULT_ERROR)
        hw_result_write_error(&error, hw_json_get(result, "error"));
    if (has_value)
        (void)hw_shorten_value(&sample, value, limit);
    size_t sizes[] = { strlen(printed), strlen(warned), error.size, sample.size };
    size_t share = fair_share(sizes, HW_COUNT(sizes), limit);

    add_fenced(out, "Output:", printed, share);
    add_fenced(out, "Standard error:", warned, share);
    if ((parts & HW_RESULT_ERROR) && strcmp(status, "suspended") == 0) {
        hw_buf_add_text(out, "The program waits for a reviewer, and has not ended. Do not send it "
                             "again.\n");
    } else if ((parts & HW_RESULT_ERROR) && strcmp(status, "ok") != 0) {
        hw_buf_add_text(out, "Status: ");
        add_on_one_line(out, status, LONGEST_DETAIL);
        add_fenced(out, "", hw_buf_text(&error), share);
        hw_buf_add_text(out, error.size ? "" : "\n");
    }
    if (has_value) {
        hw_buf_add_text(out, "Value: ");
        if (sample.size <= share)
            hw_buf_add_text(out, hw_buf_text(&sample));
        else
            (void)hw_shorten_value(out, value, share);
        hw_buf_add_char(out, '\n');
    }
    out->failed |= error.failed || sample.failed;
}

/* ---- What the host recorded ---- */

typedef struct list {
    const char *key; /* in the summary */
    hw_result_part part;
    const char *words;
} list;

static const list lists[] = {
    { "calls_that_may_have_run", HW_RESULT_CALLS, "unknown; it may have had its effect" },
    { "failed_calls", HW_RESULT_CALLS, NULL },
    { "calls_edited_by_reviewer", HW_RESULT_CALLS, "made with arguments that a reviewer changed" },
    { "finished_calls", HW_RESULT_CALLS, "finished" },
    { "replayed_calls", HW_RESULT_CALLS, "replayed; an earlier program had made it" },
    { "planned_calls", HW_RESULT_CALLS, "planned; it has not been made" },
    { "files", HW_RESULT_FILES, "File" },
    { "files_left_out", HW_RESULT_FILES, "File that was not kept" },
};

static void add_call(hw_buf *out, const list *kind, const hw_json *call)
{
    const hw_json *arguments =
        hw_json_get(call, "requested_arguments") ?: hw_json_get(call, "arguments");
    hw_buf_add_text(out, "Call to ");
    add_on_one_line(out, hw_json_get_text(call, "tool", "no tool"), LONGEST_DETAIL);
    hw_buf_add_text(out, ": ");
    add_on_one_line(out, kind->words ?: hw_json_get_text(call, "outcome", ""), LONGEST_DETAIL);
    if (hw_json_text(arguments) || hw_json_first(arguments))
        hw_buf_add_text(out, ". Arguments: ");
    if (hw_json_text(arguments)) /* the summary has shortened them */
        add_on_one_line(out, hw_json_text(arguments), LONGEST_ARGUMENTS);
    else if (hw_json_first(arguments))
        (void)hw_shorten_value(out, arguments, LONGEST_ARGUMENTS);
}

static void add_file(hw_buf *out, const list *kind, const hw_json *file)
{
    hw_buf_printf(out, "%s: ", kind->words);
    add_on_one_line(out, hw_json_get_text(file, "path", ""), LONGEST_DETAIL);
    if (hw_json_get(file, "bytes"))
        hw_buf_printf(out, " (%" PRId64 " bytes)", hw_json_int(hw_json_get(file, "bytes"), 0));
}

static void add_list(hw_buf *out, const list *kind, const hw_json *summary)
{
    HW_AUTO_FREE char *more_key = hw_format("more_%s", kind->key);
    int64_t more = hw_json_int(hw_json_get(summary, more_key ?: ""), 0);
    size_t start = out->size;
    HW_JSON_EACH (row, hw_json_get(summary, kind->key)) {
        if (out->size - start > LONGEST_LIST) {
            more++;
            continue;
        }
        (kind->part == HW_RESULT_CALLS ? add_call : add_file)(out, kind, row);
        if (hw_json_get_text(row, "reason", NULL)) {
            hw_buf_add_text(out, ". Reason: ");
            add_on_one_line(out, hw_json_get_text(row, "reason", ""), LONGEST_DETAIL);
        }
        hw_buf_add_char(out, '\n');
    }
    if (more > 0)
        hw_buf_printf(out, "And %" PRId64 " more such %s.\n", more,
                      kind->part == HW_RESULT_CALLS ? "calls" : "files");
    out->failed |= !more_key;
}

void hw_result_write(hw_buf *out, const hw_json *result, unsigned parts, size_t limit)
{
    size_t start = out->size;
    HW_AUTO(hw_json) *summary = hw_result_summarize_record(result);
    out->failed |= !summary || !hw_json_is_whole(summary);
    add_outcome(out, result, parts, limit);
    for (size_t i = 0; i < HW_COUNT(lists); i++)
        if (parts & lists[i].part)
            add_list(out, &lists[i], summary);
    if ((parts & HW_RESULT_CALLS) && hw_json_get(summary, "next"))
        hw_buf_printf(out, "%s\n", hw_json_get_text(summary, "next", ""));
    if ((parts & HW_RESULT_SESSION) &&
        strcmp(hw_json_get_text(hw_json_get(summary, "session"), "state", ""), "lost") == 0)
        hw_buf_add_text(out, "The sandbox was lost: earlier variables, imports and files are "
                             "gone.\n");
    if (out->size > start)
        hw_buf_resize(out, out->size - 1);
    else if (parts == HW_RESULT_ALL)
        hw_buf_add_text(out, "The program ran. It printed nothing, and gave no value.");
}
