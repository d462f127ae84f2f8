/* Chooses what a model is told of a result. It pays for each token, so what is empty is left out.
 */
#include <string.h>

#include "catalog/result.h"

#define MAX_DETAIL ((size_t)1000)
#define MAX_ROWS 20

static bool says_nothing(const hw_json *value)
{
    const char *text = hw_json_text(value);
    return !value || hw_json_is(value, HW_JSON_NULL) || (text && !*text);
}

/* Copies a member. One that is too long becomes text. */
static void put_short(hw_json *to, const hw_json *from, const char *key, size_t limit)
{
    const hw_json *value = hw_json_get(from, key);
    HW_AUTO_BUF hw_buf text = { 0 };
    if (hw_json_text(value))
        hw_json_put(to, key, hw_shorten_text(hw_json_text(value), limit));
    else if (!value || hw_shorten_value(&text, value, limit))
        hw_json_put(to, key, hw_json_copy(value));
    else
        hw_json_put(to, key, text.failed ? NULL : hw_json_adopt_bytes(&text));
}

/* Those of `keys`, which NULL ends, that say something. */
static hw_json *put_some(hw_json *to, const hw_json *from, const char *const *keys, size_t limit)
{
    for (; *keys; keys++)
        if (!says_nothing(hw_json_get(from, *keys)))
            put_short(to, from, *keys, limit);
    return to;
}
#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Appends to the list under `key`, or counts the row under `more_key` once that is full. */
static void add_row(hw_json *summary, const char *key, const char *more_key, const hw_json *row,
                    const char *const *keys)
{
    hw_json *list = hw_json_get(summary, key);
    if (!list)
        list = hw_json_put(summary, key, hw_json_new_array());
    if (hw_json_count(list) < MAX_ROWS)
        hw_json_append(list, put_some(hw_json_new_object(), row, keys, MAX_DETAIL));
    else
        hw_json_put_int(summary, more_key, hw_json_int(hw_json_get(summary, more_key), 0) + 1);
}

/* A reviewer may have typed a secret, and the program itself never sees the edit. */
static const char *arguments_key(const hw_json *call)
{
    return hw_json_get(call, "requested_arguments") ? "requested_arguments" : "arguments";
}

/* A program may catch a refusal and claim success, so these come from the gate's record. */
static void add_calls(hw_json *summary, const hw_json *result)
{
    const hw_json *calls = hw_json_get(result, "calls");
    if (hw_json_first(calls))
        hw_json_put_int(summary, "tool_calls", (int64_t)hw_json_count(calls));
    if (hw_json_int(hw_json_get(result, "refused_calls"), 0) > 0)
        put_short(summary, result, "refused_calls", MAX_DETAIL);
    HW_JSON_EACH (call, calls) {
        const char *outcome = hw_json_get_text(call, "outcome", "");
        const char *arguments = arguments_key(call);
        /* It was made again. Told that it had failed, a model would repeat what was approved. */
        if (hw_json_is_true(hw_json_get(call, "asked_for_approval")))
            continue;
        if (strcmp(outcome, "unknown") == 0)
            add_row(summary, "calls_that_may_have_run", "more_calls_that_may_have_run", call,
                    KEYS("tool", arguments, "outcome", "reason"));
        else if (strcmp(outcome, "planned") == 0)
            add_row(summary, "planned_calls", "more_planned_calls", call, KEYS("tool", arguments));
        else if (strcmp(outcome, "ok") != 0 && strcmp(outcome, "replayed") != 0)
            add_row(summary, "failed_calls", "more_failed_calls", call,
                    KEYS("tool", arguments, "outcome", "reason"));
        else if (hw_json_get(call, "requested_arguments"))
            add_row(summary, "calls_edited_by_reviewer", "more_calls_edited_by_reviewer", call,
                    KEYS("tool", "requested_arguments"));
    }
}

/* Else the model could not know what its next program must leave as it is. */
static void add_changes(hw_json *summary, const hw_json *result)
{
    bool failed = strcmp(hw_json_get_text(result, "status", ""), "ok") != 0;
    HW_JSON_EACH (call, hw_json_get(result, "calls")) {
        const char *outcome = hw_json_get_text(call, "outcome", "");
        bool is_read = strcmp(hw_json_get_text(call, "effect", "read"), "read") == 0;
        if (strcmp(outcome, "replayed") == 0)
            add_row(summary, "replayed_calls", "more_replayed_calls", call,
                    KEYS("tool", arguments_key(call)));
        else if (failed && !is_read && strcmp(outcome, "ok") == 0)
            add_row(summary, "finished_calls", "more_finished_calls", call,
                    KEYS("tool", arguments_key(call)));
    }
    if (failed &&
        (hw_json_get(summary, "finished_calls") || hw_json_get(summary, "replayed_calls")))
        hw_json_put_text(summary, "next",
                         "The finished and replayed calls have had their effect. A corrected "
                         "program may make them again with exactly the same arguments: each then "
                         "returns its earlier result, and does not happen twice.");
    else if (hw_json_get(summary, "replayed_calls"))
        hw_json_put_text(summary, "next",
                         "An earlier program, which failed, had made the replayed calls. They "
                         "returned its results, and did not happen again. From now on, the same "
                         "call would happen anew.");
}

static void add_outcome(hw_json *summary, const hw_json *result)
{
    const hw_json *error = hw_json_get(result, "error");
    if (says_nothing(error) || !says_nothing(hw_json_get(result, "value")))
        put_short(summary, result, "value", HW_RESULT_TEXT_SIZE);
    if (!says_nothing(error))
        put_some(hw_json_put(summary, "error", hw_json_new_object()), error,
                 KEYS("type", "message", "traceback"), HW_RESULT_TEXT_SIZE / 4);
    put_some(summary, result, KEYS("stdout", "stderr"), HW_RESULT_TEXT_SIZE);
    if (hw_json_is_true(hw_json_get(result, "truncated")))
        hw_json_put_bool(summary, "truncated", true);
}

static hw_json *summarize(const hw_json *result, bool with_outcome)
{
    hw_json *summary = put_some(hw_json_new_object(), result, KEYS("status"), MAX_DETAIL);
    add_calls(summary, result);
    add_changes(summary, result);
    if (with_outcome)
        add_outcome(summary, result);
    HW_JSON_EACH (file, hw_json_get(result, "files"))
        add_row(summary, "files", "more_files", file, KEYS("path", "bytes"));
    HW_JSON_EACH (file, hw_json_get(result, "files_left_out"))
        add_row(summary, "files_left_out", "more_files_left_out", file, KEYS("path", "reason"));
    const hw_json *session = hw_json_get(result, "session");
    if (session)
        put_some(hw_json_put(summary, "session", hw_json_new_object()), session,
                 KEYS("step", "state"), MAX_DETAIL);
    return summary;
}

hw_json *hw_result_summarize(const hw_json *result)
{
    return summarize(result, true);
}

hw_json *hw_result_summarize_record(const hw_json *result)
{
    return summarize(result, false);
}
