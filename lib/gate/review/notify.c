#include "gate/review/notify.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/http/http.h"
#include "base/http/signature.h"
#include "base/json/scan.h"
#include "base/text.h"
#include "gate/stages.h"

#define LARGEST_ANSWER ((size_t)64 << 10)
#define LONGEST_TEXT 1024
#define LONGEST_ITEM 250
#define MOST_SUMMARIES 4
/* Slack refuses a text of over 3000 characters. */
#define SLACK_TEXT_BYTES 2900
#define SLACK_LINE_BYTES 300

void hw_notify_schedule(hw_gate *gate, const char *request_id, int64_t expires_ms)
{
    const hw_notify_config *config = &gate->shared->config->approval.notify;
    int64_t lead_ms = MIN(config->remind_before_ms, (expires_ms - hw_wall_ms()) / 2);
    if (config->url &&
        hw_notices_add(&gate->store, request_id, config->url, expires_ms - lead_ms, NULL) < 0)
        hw_events_say(gate->scope.events, "warning",
                      "approval.notify is not told of request %s: the state folder failed",
                      request_id);
}

/* ---- The summary ---- */

/* Masked before it is cut, or half a secret would pass. */
static hw_json *short_text(const hw_redactor *redactor, const char *text)
{
    HW_AUTO(hw_json) *masked = hw_redact_text(redactor, text);
    const char *safe = hw_json_text(masked);
    if (!safe || strlen(safe) <= LONGEST_TEXT)
        return HW_TAKE(masked);
    return hw_json_adopt_text(
        hw_format("%.*s…", (int)hw_utf8_whole_size(safe, LONGEST_TEXT), safe));
}

/* The queue leaves them as text, and here each of them stays so. */
static hw_json *read_arguments(const hw_json *request)
{
    static const char *const parents[] = { "arguments", NULL };
    const hw_json *arguments = hw_json_get(request, "arguments");
    if (!hw_json_printed(arguments))
        return hw_json_copy(arguments);
    HW_AUTO_FREE char *text = hw_format("{\"arguments\":%s}", hw_json_printed(arguments));
    HW_AUTO(hw_json) *holder = NULL;
    if (text)
        (void)hw_json_parse_partly(text, strlen(text), NULL,
                                   &(hw_json_unparsed){ NULL, 0, SIZE_MAX, parents }, &holder,
                                   NULL);
    return hw_json_take(holder, "arguments");
}

/* Only a whole one, since a part could not be masked by its names. */
static void put_item(hw_json *entry, const char *key, hw_json_span item)
{
    hw_json *value = NULL;
    if (item.size > 0 && item.size <= LONGEST_ITEM &&
        hw_json_parse(item.at, item.size, NULL, &value, NULL) == 0)
        hw_json_put(entry, key, value);
}

/* By argument, so that one whose name is redacted is masked here too. */
static hw_json *describe_large(const hw_json *request, const hw_json *arguments)
{
    hw_json *large = hw_json_new_object();
    HW_JSON_EACH (summary, hw_json_get(request, "summaries")) {
        const char *name = hw_json_get_text(summary, "argument", "");
        if (hw_json_count(large) == MOST_SUMMARIES || strlen(name) > LONGEST_ITEM)
            break;
        hw_json *entry = hw_json_put(large, name, hw_json_new_object());
        hw_json_put_text(entry, "shape", hw_json_get_text(summary, "shape", NULL));
        hw_json_put_text(entry, "sha256", hw_json_get_text(summary, "sha256", NULL));
        const char *text = hw_json_printed(hw_json_get(arguments, name));
        hw_json_cursor c = { .container = hw_json_span_of(text && *text == '[' ? text : "[]") };
        while (hw_json_cursor_next(&c))
            if (c.count == 1)
                put_item(entry, "first", c.item);
        put_item(entry, "last", c.item);
    }
    return large;
}

static hw_json *link_to(const char *page, const char *request_id)
{
    size_t size = page ? strlen(page) : 0;
    while (size > 0 && page[size - 1] == '/')
        size--;
    return page ? hw_json_adopt_text(hw_format("%.*s/#request=%s", (int)size, page, request_id))
                : hw_json_new_null();
}

/* More people read a channel than decide, so it is masked as for a log, and has no program. */
static hw_json *summarize(const hw_notify_config *config, const hw_redactor *redactor,
                          hw_notice_event event, const hw_json *request)
{
    static const char *const ours[] = { "request_id", "kind",       "tool",
                                        "effect",     "expires_at", "run_id" };
    static const char *const theirs[] = { "caller", "reason" };
    hw_json *summary = hw_json_new_object();
    hw_json_put_text(summary, "event", hw_notice_event_name(event));
    for (size_t i = 0; i < HW_COUNT(ours); i++)
        hw_json_put_text(summary, ours[i], hw_json_get_text(request, ours[i], NULL));
    for (size_t i = 0; i < HW_COUNT(theirs); i++)
        hw_json_put(summary, theirs[i],
                    short_text(redactor, hw_json_get_text(request, theirs[i], "")));

    HW_AUTO(hw_json) *arguments = read_arguments(request);
    HW_AUTO(hw_json) *shorter =
        hw_json_is(arguments, HW_JSON_OBJECT) ? hw_record_shorten(arguments) : hw_json_new_null();
    hw_json_put(summary, "arguments", hw_redact_for_log(redactor, shorter));
    HW_AUTO(hw_json) *large = describe_large(request, arguments);
    if (hw_json_first(large))
        hw_json_put(summary, "large_arguments", hw_redact_for_log(redactor, large));
    hw_json_put(summary, "link",
                link_to(config->page, hw_json_get_text(request, "request_id", "")));
    return summary;
}

/* ---- Slack ---- */

/* Returns false if it had to stop short of `limit` bytes of output. */
static bool add_escaped(hw_buf *out, const char *text, size_t limit)
{
    for (const char *c = text; *c; c++) {
        if (out->size >= limit && (*c & 0xC0) != 0x80)
            return false;
        const char *entity = *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : NULL;
        if (entity)
            hw_buf_add_text(out, entity);
        else
            hw_buf_add_char(out, *c);
    }
    return true;
}

/* One line, whatever the texts hold, so that none can pose as another. */
static void add_line(hw_buf *out, const char *label, const char *text)
{
    if (!text || !*text || out->size >= SLACK_TEXT_BYTES)
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_text_escape_line(&line, label);
    hw_buf_add_text(&line, ": ");
    hw_text_escape_line(&line, text);
    hw_buf_add_text(out, out->size ? "\n" : "");
    if (!add_escaped(out, hw_buf_text(&line), MIN(out->size + SLACK_LINE_BYTES, SLACK_TEXT_BYTES)))
        hw_buf_add_text(out, "…");
    out->failed |= line.failed;
}

/* In `plain_text`, Slack finds no mention, link or markup. In `verbatim`, only what is spelt. */
static void add_section(hw_json *blocks, const hw_buf *text, bool is_markup)
{
    if (text->size == 0)
        return;
    hw_json *block = hw_json_append(blocks, hw_json_new_object());
    hw_json_put_text(block, "type", "section");
    hw_json *object = hw_json_put(block, "text", hw_json_new_object());
    hw_json_put_text(object, "type", is_markup ? "mrkdwn" : "plain_text");
    hw_json_put(object, "text", text->failed ? NULL : hw_json_new_text(text->data));
    hw_json_put_bool(object, is_markup ? "verbatim" : "emoji", is_markup);
}

static hw_json *for_slack(hw_notice_event event, const hw_json *summary)
{
    static const char *const facts[][2] = { { "Caller", "caller" },
                                            { "Why", "reason" },
                                            { "Expires", "expires_at" } };
    const char *title =
        event == HW_NOTICE_NEW ? "A request waits for a decision" : "A request is about to expire";
    const char *link = hw_json_get_text(summary, "link", NULL);
    const char *id = hw_json_get_text(summary, "request_id", "");
    HW_AUTO_BUF hw_buf heading = { 0 };
    hw_buf_printf(&heading, "*%s:* %s", title, link ? "<" : "");
    (void)add_escaped(&heading, link ?: "", SIZE_MAX);
    hw_buf_printf(&heading, link ? "|%s>" : "`%s`", id);

    HW_AUTO_BUF hw_buf about = { 0 };
    const char *tool = hw_json_get_text(summary, "tool", NULL);
    add_line(&about, "Kind", hw_json_get_text(summary, "kind", NULL));
    add_line(&about, "Tool", tool);
    for (size_t i = 0; i < HW_COUNT(facts); i++)
        add_line(&about, facts[i][0], hw_json_get_text(summary, facts[i][1], NULL));
    HW_AUTO_BUF hw_buf arguments = { 0 };
    HW_JSON_EACH (argument, hw_json_get(summary, "arguments")) {
        HW_AUTO_FREE char *name = hw_format("• %s", hw_json_key(argument));
        HW_AUTO_FREE char *value = hw_json_print(argument);
        add_line(&arguments, name ?: "", value);
    }
    HW_AUTO_BUF hw_buf large = { 0 };
    HW_JSON_EACH (argument, hw_json_get(summary, "large_arguments")) {
        HW_JSON_EACH (fact, argument) {
            HW_AUTO_FREE char *name =
                hw_format("%s of %s", hw_json_key(fact), hw_json_key(argument));
            HW_AUTO_FREE char *value = hw_json_print(fact);
            add_line(&large, name ?: "", value);
        }
    }

    hw_json *message = hw_json_new_object();
    hw_json_put_text(message, "text", title); /* Slack parses this one, so it has only our words */
    hw_json *blocks = hw_json_put(message, "blocks", hw_json_new_array());
    add_section(blocks, &heading, true);
    add_section(blocks, &about, false);
    add_section(blocks, &arguments, false);
    add_section(blocks, &large, false);
    hw_json_put_bool(message, "unfurl_links", false);
    hw_json_put_bool(message, "unfurl_media", false);
    return message;
}

char *hw_notify_compose(const hw_notify_config *config, const hw_redactor *redactor,
                        hw_notice_event event, const hw_json *request)
{
    HW_AUTO(hw_json) *summary = summarize(config, redactor, event, request);
    if (config->format == HW_NOTIFY_JSON || !hw_json_is_whole(summary))
        return hw_json_print(summary);
    HW_AUTO(hw_json) *message = for_slack(event, summary);
    return hw_json_print(message);
}

/* ---- Sending ---- */

static int post(const hw_notify_config *config, const char *const *headers, const char *body,
                int cancel_fd, hw_error *err)
{
    hw_http_request request = {
        .method = "POST",
        .url = config->url,
        .headers = headers,
        .body = body,
        .body_size = strlen(body),
        .max_body = LARGEST_ANSWER,
    };
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    hw_error unsafe; /* libcurl's words may have parts of the URL */
    int rc =
        hw_http_send(&request, hw_deadline_in(config->timeout_ms, cancel_fd), &response, &unsafe);
    if (response.status / 100 == 2)
        return 0;
    if (response.status)
        return hw_fail(err, -EPROTO, "the webhook answered %ld%s", response.status,
                       response.status / 100 == 3 ? "; redirects are not followed" : "");
    if (rc == -ETIMEDOUT)
        return hw_fail(err, rc, "no answer came within %s; approval.notify.timeout raises that",
                       hw_duration_text(config->timeout_ms).text);
    if (rc == -ECANCELED)
        return hw_fail(err, rc, "Hatchway ended before the webhook had answered");
    return hw_fail(err, -EIO, "the webhook %s; see approval.notify.url",
                   response.sent ? "gave no answer" : "could not be reached");
}

int hw_notify_send(const hw_notify_config *config, const hw_notice *notice, const char *body,
                   int cancel_fd, hw_error *err)
{
    char id[48];
    char now[24];
    (void)snprintf(id, sizeof id, "%s-%s", notice->request_id.text,
                   hw_notice_event_name(notice->event));
    (void)snprintf(now, sizeof now, "%" PRId64, hw_wall_ms() / 1000);
    hw_webhook_message message = { id, now, body, strlen(body) };
    HW_AUTO_FREE char *id_header = hw_format("webhook-id: %s", id);
    HW_AUTO_FREE char *time_header = hw_format("webhook-timestamp: %s", now);
    HW_AUTO_BUF hw_buf signature = { 0 };
    hw_buf_add_text(&signature, "webhook-signature: ");
    int rc = id_header && time_header && !signature.failed ? 0 : hw_fail_memory(err);
    if (rc == 0 && config->secret)
        rc = hw_webhook_sign(config->secret, &message, &signature, err);
    if (rc == 0)
        rc = hw_http_start(err);
    if (rc < 0)
        return rc;
    const char *headers[] = { "Content-Type: application/json", id_header, time_header,
                              config->secret ? signature.data : NULL, NULL };
    rc = post(config, headers, body, cancel_fd, err);
    hw_http_stop();
    return rc;
}
