/*
 * The text is JSON, so that nothing a program prints can pose as the gate's record. It is a digest:
 * a model pays for each token, and the whole result goes beside it as structured content.
 */
#include "server/mcp/runs.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define MAX_TEXT ((size_t)20000)
#define MAX_STRUCTURED_TEXT ((size_t)1 << 20)
#define MAX_DETAIL ((size_t)1000)
#define MAX_ROWS 20
#define MAX_IMAGES 8
#define MAX_IMAGE_BASE64 ((size_t)5000000)

static hw_json *add_block(hw_json *content, const char *type)
{
    hw_json *block = hw_json_append(content, hw_json_new_object());
    hw_json_put_text(block, "type", type);
    return block;
}

hw_json *mcp_report_text(const char *text, bool is_error)
{
    hw_json *report = hw_json_new_object();
    hw_json *content = hw_json_put(report, "content", hw_json_new_array());
    hw_json_put(add_block(content, "text"), "text", text ? hw_json_new_text(text) : NULL);
    hw_json_put_bool(report, "isError", is_error);
    return report;
}

/* ---- Keeping it short ---- */

static hw_json *head_and_tail(const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf whole = { 0 };
    hw_json_text_bytes(&whole, text);
    if (whole.failed || whole.size <= limit)
        return whole.failed ? NULL : hw_json_new_bytes(hw_buf_text(&whole), whole.size);
    size_t head = hw_utf8_whole_size(whole.data, limit / 2);
    size_t tail = hw_utf8_whole_size(whole.data, whole.size - limit / 2);
    HW_AUTO_BUF hw_buf cut = { 0 };
    hw_buf_add(&cut, whole.data, head);
    hw_buf_printf(&cut, "\n[... %zu bytes left out ...]\n", tail - head);
    hw_buf_add(&cut, whole.data + tail, whole.size - tail);
    return cut.failed ? NULL : hw_json_new_bytes(cut.data, cut.size);
}

static bool says_nothing(const hw_json *value)
{
    const char *text = hw_json_text(value);
    return !value || hw_json_is(value, HW_JSON_NULL) || (text && !*text);
}

/* Copies a member. One that is too long becomes a part of its text. */
static void put_short(hw_json *to, const hw_json *from, const char *key, size_t limit)
{
    const hw_json *value = hw_json_get(from, key);
    HW_AUTO_FREE char *printed = hw_json_text(value) ? NULL : hw_json_print(value);
    const char *text = printed ? printed : hw_json_text(value);
    hw_json_put(to, key,
                text && strlen(text) > limit ? head_and_tail(text, limit) : hw_json_copy(value));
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
static void add_row(hw_json *digest, const char *key, const char *more_key, const hw_json *row,
                    const char *const *keys)
{
    hw_json *list = hw_json_get(digest, key);
    if (!list)
        list = hw_json_put(digest, key, hw_json_new_array());
    if (hw_json_count(list) < MAX_ROWS)
        hw_json_append(list, put_some(hw_json_new_object(), row, keys, MAX_DETAIL));
    else
        hw_json_put_int(digest, more_key, hw_json_int(hw_json_get(digest, more_key), 0) + 1);
}

/* ---- A run that has ended ---- */

/* A program may catch a refusal and claim success, so these come from the gate's record. */
static void add_calls(hw_json *digest, const hw_json *result)
{
    const hw_json *calls = hw_json_get(result, "calls");
    if (hw_json_first(calls))
        hw_json_put_int(digest, "tool_calls", (int64_t)hw_json_count(calls));
    if (hw_json_int(hw_json_get(result, "refused_calls"), 0) > 0)
        put_short(digest, result, "refused_calls", MAX_DETAIL);
    HW_JSON_EACH (call, calls) {
        const char *outcome = hw_json_get_text(call, "outcome", "");
        if (strcmp(outcome, "unknown") == 0)
            add_row(digest, "calls_that_may_have_run", "more_calls_that_may_have_run", call,
                    KEYS("tool", "arguments", "outcome", "reason"));
        else if (strcmp(outcome, "ok") != 0 && strcmp(outcome, "replayed") != 0)
            add_row(digest, "failed_calls", "more_failed_calls", call,
                    KEYS("tool", "arguments", "outcome", "reason"));
        else if (hw_json_get(call, "requested_arguments"))
            add_row(digest, "calls_edited_by_reviewer", "more_calls_edited_by_reviewer", call,
                    KEYS("tool", "requested_arguments"));
    }
}

/* Else the model could not know what its next program must leave as it is. */
static void add_changes(hw_json *digest, const hw_json *result)
{
    bool failed = strcmp(hw_json_get_text(result, "status", ""), "ok") != 0;
    HW_JSON_EACH (call, hw_json_get(result, "calls")) {
        const char *outcome = hw_json_get_text(call, "outcome", "");
        bool is_read = strcmp(hw_json_get_text(call, "effect", "read"), "read") == 0;
        if (strcmp(outcome, "replayed") == 0)
            add_row(digest, "replayed_calls", "more_replayed_calls", call,
                    KEYS("tool", "arguments", "requested_arguments"));
        else if (failed && !is_read && strcmp(outcome, "ok") == 0)
            add_row(digest, "finished_calls", "more_finished_calls", call,
                    KEYS("tool", "arguments", "requested_arguments"));
    }
    if (failed && (hw_json_get(digest, "finished_calls") || hw_json_get(digest, "replayed_calls")))
        hw_json_put_text(digest, "next",
                         "The finished and replayed calls have had their effect. A corrected "
                         "program may make them again with exactly the same arguments: each then "
                         "returns its earlier result, and does not happen twice.");
    else if (hw_json_get(digest, "replayed_calls"))
        hw_json_put_text(digest, "next",
                         "An earlier program, which failed, had made the replayed calls. They "
                         "returned its results, and did not happen again. From now on, the same "
                         "call would happen anew.");
}

static hw_json *digest_of(const hw_json *result)
{
    hw_json *digest = put_some(hw_json_new_object(), result, KEYS("status"), MAX_DETAIL);
    add_calls(digest, result);
    add_changes(digest, result);
    const hw_json *error = hw_json_get(result, "error");
    if (says_nothing(error) || !says_nothing(hw_json_get(result, "value")))
        put_short(digest, result, "value", MAX_TEXT);
    if (!says_nothing(error))
        put_some(hw_json_put(digest, "error", hw_json_new_object()), error,
                 KEYS("type", "message", "traceback"), MAX_TEXT / 4);
    put_some(digest, result, KEYS("stdout", "stderr"), MAX_TEXT);
    if (hw_json_is_true(hw_json_get(result, "truncated")))
        hw_json_put_bool(digest, "truncated", true);
    HW_JSON_EACH (file, hw_json_get(result, "files"))
        add_row(digest, "files", "more_files", file, KEYS("path", "bytes"));
    const hw_json *session = hw_json_get(result, "session");
    if (session)
        put_some(hw_json_put(digest, "session", hw_json_new_object()), session,
                 KEYS("step", "state"), MAX_DETAIL);
    return digest;
}

/* By content: a model's API refuses a whole conversation over an image of the wrong type. */
const char *mcp_report_image_type(const char *base64)
{
    static const struct {
        const char *type;
        const char *start; /* a glob for its signature in base64 */
    } formats[] = {
        { "image/png", "iVBORw0KGgoAAAANSUhEU*" },
        { "image/jpeg", "/9j/*" },
        { "image/gif", "R0lGOD[dl]h*" },
        { "image/webp", "UklGR?????[BFJNRVZdhlptx159]XRUJQ*" },
    };
    for (size_t i = 0; i < HW_COUNT(formats); i++)
        if (fnmatch(formats[i].start, base64, 0) == 0)
            return formats[i].type;
    return NULL;
}

/* Takes the contents out of every file, and passes on those that are images. */
static void move_images(hw_json *content, hw_json *result)
{
    size_t count = 0;
    HW_JSON_EACH (file, hw_json_get(result, "files")) {
        HW_AUTO(hw_json) *data = hw_json_take(file, "base64");
        const char *text = hw_json_text(data);
        const char *type =
            text && strlen(text) <= MAX_IMAGE_BASE64 ? mcp_report_image_type(text) : NULL;
        if (!type || count++ >= MAX_IMAGES)
            continue;
        hw_json *block = add_block(content, "image");
        hw_json_put_text(block, "mimeType", type);
        hw_json_put_text(block, "data", text);
    }
}

/* A reviewer may have typed a secret, and the program itself never sees the edit. */
static void hide_edits(hw_json *result)
{
    HW_JSON_EACH (call, hw_json_get(result, "calls"))
        if (hw_json_get(call, "requested_arguments"))
            hw_json_put(call, "arguments", hw_json_new_null());
    /* These may be an earlier program's, and so may their edits. `calls` has this one's. */
    HW_JSON_EACH (call, hw_json_get(result, "unknown_calls"))
        hw_json_put(call, "arguments", hw_json_new_null());
}

/* Clients pass structured content on to their models too. */
static void trim_output(hw_json *result)
{
    for (const char *const *key = KEYS("stdout", "stderr"); *key; key++) {
        const char *text = hw_json_get_text(result, *key, "");
        if (strlen(text) <= MAX_STRUCTURED_TEXT)
            continue;
        hw_json_put(result, *key, head_and_tail(text, MAX_STRUCTURED_TEXT));
        hw_json_put_bool(result, "truncated", true);
    }
}

hw_json *mcp_report_result(const hw_mcp_revision *revision, hw_json *result)
{
    HW_AUTO(hw_json) *whole = result;
    hide_edits(whole);
    HW_AUTO(hw_json) *digest = digest_of(whole);
    HW_AUTO_FREE char *text = hw_json_print(digest);
    hw_json *report =
        mcp_report_text(text, strcmp(hw_json_get_text(whole, "status", ""), "ok") != 0);
    move_images(hw_json_get(report, "content"), whole);
    trim_output(whole);
    if (revision->structured_content)
        hw_json_put(report, "structuredContent", HW_TAKE(whole));
    return report;
}

/* ---- A run that goes on ---- */

bool mcp_report_is_queued(const hw_json *approval)
{
    const char *handler = hw_json_get_text(approval, "handler", "");
    return strcmp(handler, "auto") == 0 || strcmp(handler, "queue") == 0;
}

static void put_command(hw_json *row, const mcp_host *host, const char *verb, const char *id)
{
    HW_AUTO_FREE char *command = hw_format("%s approvals %s %s", host->command, verb, id);
    hw_json_put(row, verb, command ? hw_json_new_text(command) : NULL);
}

static const char *advice(bool will_ask, bool has_command, bool is_queued)
{
    if (will_ask)
        return "Call get_result with this run_id now: it goes on asking the user. Do not send the "
               "program again.";
    if (has_command)
        return "The program is paused. Show the user the commands; only they may run one, never "
               "you. Then call get_result with this run_id. Do not send the program again.";
    if (is_queued)
        return "The program is paused until a reviewer of this service decides. Tell the user, "
               "then "
               "call get_result with this run_id. Do not send the program again.";
    return "The program has not ended yet. Call get_result with this run_id. Do not send the "
           "program again.";
}

hw_json *mcp_report_pause(const mcp_request *request, const char *run_id, const hw_json *approvals,
                          bool will_ask)
{
    HW_AUTO(hw_json) *pause = hw_json_new_object();
    hw_json_put_text(pause, "status", hw_json_first(approvals) ? "pending_approval" : "running");
    hw_json_put_text(pause, "run_id", run_id);
    hw_json *rows = hw_json_put(pause, "approvals", hw_json_new_array());
    bool has_command = false;
    bool is_queued = false;
    HW_JSON_EACH (approval, approvals) {
        hw_json *row = put_some(hw_json_append(rows, hw_json_new_object()), approval,
                                KEYS("request_id", "kind", "tool", "expires_at"), MAX_DETAIL);
        is_queued |= mcp_report_is_queued(approval);
        if (will_ask || !mcp_report_is_queued(approval) || !request->server->host.command)
            continue;
        put_command(row, &request->server->host, "approve", hw_json_key(approval));
        put_command(row, &request->server->host, "deny", hw_json_key(approval));
        has_command = true;
    }
    hw_json_put_text(pause, "next", advice(will_ask, has_command, is_queued));

    HW_AUTO_FREE char *text = hw_json_print(pause);
    hw_json *report = mcp_report_text(text, false);
    if (request->revision->structured_content)
        hw_json_put(report, "structuredContent", HW_TAKE(pause));
    return report;
}
