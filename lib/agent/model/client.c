/* One turn over HTTP: send, adapt to what the server refuses, and wait out what will pass. */
#include "agent/model/client.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/digest.h"

#define MAX_REPLY_VALUES 100000
/* A server that asks for more is reported, not waited for. */
#define LONGEST_WAIT_MS 120000
#define LOWEST_CAP 1024
/* Errors quote a part of the key. */
#define TELLING_RUN 8
/* A shorter key is a placeholder such as "not-needed", which a program may well contain. */
#define SHORTEST_REAL_KEY 16

#define FIRST_WAIT_MS INT64_C(500)
#define MAX_DOUBLINGS 4
/* Far beyond any wait, and far from overflow. */
#define LARGEST INT64_C(1000000000000)

/* A decimal number of units, in milliseconds; or -1. strtod() would follow the locale. */
static int64_t parse_span(const char *text, int64_t unit_ms)
{
    int64_t ms = 0;
    const char *c = text;
    for (; *c >= '0' && *c <= '9'; c++)
        ms = MIN(ms * 10 + (*c - '0') * unit_ms, LARGEST);
    if (c > text && *c == '.')
        for (c++; *c >= '0' && *c <= '9'; c++)
            ms += (*c - '0') * (unit_ms /= 10);
    return c > text && !c[strspn(c, " \t")] ? ms : -1;
}

int64_t hw_retry_after_ms(const hw_http_response *response, int64_t now_wall_ms)
{
    char text[64];
    if (hw_http_header(response, "retry-after-ms", text, sizeof text) && parse_span(text, 1) >= 0)
        return parse_span(text, 1);
    if (!hw_http_header(response, "retry-after", text, sizeof text))
        return -1;
    if (parse_span(text, 1000) >= 0)
        return parse_span(text, 1000);
    time_t date = curl_getdate(text, NULL);
    /* A date that has passed is more likely a wrong clock than leave to come back at once. */
    return date < 0 ? -1 : MIN((int64_t)date, LARGEST) * 1000 - now_wall_ms;
}

int64_t hw_backoff_ms(int64_t retries)
{
    int64_t ms = FIRST_WAIT_MS << MIN(retries, MAX_DOUBLINGS);
    uint8_t chance = 0;
    (void)hw_random(&chance, sizeof chance, NULL);
    return ms - ms / 4 * chance / UINT8_MAX;
}

typedef struct turn {
    hw_model_client *client;
    hw_wire_draft draft;
    hw_deadline deadline;
    int64_t retries;

    /* Of the latest request. */
    long status; /* 0 if no answer came */
    int64_t asked_wait_ms;
    hw_error_reply refusal;
} turn;

void hw_hide_key(hw_buf *out, const char *text, const char *key, size_t run)
{
    size_t size = strlen(text);
    size_t key_size = key ? strlen(key) : 0;
    size_t hidden_until = 0;
    for (size_t at = 0; at < size; at++) {
        if (key_size >= run && at + run <= size && memmem(key, key_size, text + at, run)) {
            if (at >= hidden_until)
                hw_buf_add_text(out, "[redacted]");
            hidden_until = at + run;
        } else if (at >= hidden_until) {
            hw_buf_add_char(out, text[at]);
        }
    }
}

/* ---- One request ---- */

static int post(const turn *t, hw_http_response *response, hw_error *err)
{
    const hw_model_endpoint *to = &t->client->endpoint;
    HW_AUTO_FREE char *body = hw_wire_compose(to->wire, &t->draft);
    HW_AUTO_FREE char *key = to->key ? hw_format("%s%s", to->wire->key_header, to->key) : NULL;
    if (!body || (to->key && !key))
        return hw_fail_memory(err);
    const char *headers[5] = { "Content-Type: application/json", "Accept: application/json", key };
    headers[key ? 3 : 2] = to->wire->header;
    hw_http_request request = {
        .method = "POST",
        .url = to->url,
        .headers = headers,
        .body = body,
        .body_size = strlen(body),
        .max_body = HW_MAX_REPLY_BYTES,
    };
    int rc = hw_http_send(&request, t->deadline, response, err);
    if (key)
        explicit_bzero(key, strlen(key));
    return rc;
}

static void note_failure(turn *t, int rc, const char *why)
{
    int late = hw_deadline_check(t->deadline);
    hw_model_fault fault = rc == -EFBIG ? HW_FAULT_BAD_REPLY : HW_FAULT_UNREACHABLE;
    if (late < 0)
        fault = late == -ECANCELED ? HW_FAULT_CANCELLED : HW_FAULT_TIMEOUT;
    t->refusal = (hw_error_reply){ .fault = fault, .passing = fault == HW_FAULT_UNREACHABLE };
    (void)snprintf(t->refusal.message, sizeof t->refusal.message, "%s", why);
}

static void note_complaint(turn *t, const hw_http_response *response, const hw_json *json)
{
    t->status = response->status;
    t->asked_wait_ms = hw_retry_after_ms(response, hw_wall_ms());
    hw_error_reply_read(response->status, json, hw_buf_text(&response->body), &t->refusal);
    char advice[8];
    if (hw_http_header(response, "x-should-retry", advice, sizeof advice) &&
        strcmp(advice, "false") == 0)
        t->refusal.passing = false;
}

static int keep_text(const turn *t, const char *text, hw_model_reply *reply, hw_error *err)
{
    const char *key = t->client->endpoint.key;
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_hide_key(&safe, text, key, MAX(key ? strlen(key) : 0, SHORTEST_REAL_KEY));
    reply->text = safe.failed ? NULL : strdup(hw_buf_text(&safe));
    return reply->text ? 0 : hw_fail_memory(err);
}

/* Gives `reply` a text, or else `t` a complaint. Fails only for lack of memory. */
static int attempt(turn *t, hw_model_reply *reply, hw_error *err)
{
    static const hw_json_limits limits = { HW_JSON_MAX_DEPTH, MAX_REPLY_VALUES };
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    hw_error why = { "" };
    t->status = 0;
    t->asked_wait_ms = -1;
    int rc = post(t, &response, &why);
    if (rc < 0) {
        note_failure(t, rc, why.message);
        return rc == -ENOMEM ? hw_fail_memory(err) : 0;
    }

    HW_AUTO(hw_json) *json = NULL;
    HW_AUTO_BUF hw_buf text = { 0 };
    rc = hw_json_parse(hw_buf_text(&response.body), response.body.size, &limits, &json, &why);
    if (rc == -E2BIG && response.status / 100 == 2) {
        note_failure(t, -EFBIG, why.message);
        return 0;
    }
    if (response.status / 100 == 2 && t->client->endpoint.wire->read(json, &text, reply))
        return text.failed ? hw_fail_memory(err) : keep_text(t, hw_buf_text(&text), reply, err);

    note_complaint(t, &response, json);
    if (t->refusal.finish == HW_FINISH_COMPLETE)
        return 0;
    bool refused = t->refusal.finish == HW_FINISH_REFUSED;
    *reply = (hw_model_reply){ .finish = t->refusal.finish,
                               .input_tokens = -1,
                               .output_tokens = refused ? 0 : t->draft.cap,
                               .estimated = true };
    return keep_text(t, refused ? t->refusal.message : "", reply, err);
}

/* ---- The next one ---- */

static bool learn_quirk(turn *t)
{
    unsigned quirk = t->refusal.quirk;
    if (!quirk || t->draft.quirks & quirk)
        return false;
    t->draft.quirks |= quirk;
    t->client->quirks |= quirk;
    if (quirk == HW_QUIRK_NO_TEMPERATURE)
        hw_events_say(t->draft.request->events, "warning",
                      "this model takes no temperature, so model.temperature is left out");
    return true;
}

/* A cap is a ceiling. Where the server's own is lower, that will do. */
static bool lower_cap(turn *t)
{
    bool required = t->client->endpoint.wire->required_cap > 0;
    if (!t->refusal.cap_too_high || t->draft.cap <= (required ? LOWEST_CAP : 0))
        return false;
    t->draft.cap = required ? t->draft.cap / 2 : 0;
    return true;
}

static bool wait_to_retry(turn *t)
{
    int64_t most = t->client->config->max_retries;
    int64_t ms = t->asked_wait_ms >= 0 ? t->asked_wait_ms : hw_backoff_ms(t->retries);
    if (!t->refusal.passing || t->retries >= most || ms > LONGEST_WAIT_MS ||
        ms >= hw_deadline_left_ms(t->deadline))
        return false;
    t->retries++;
    hw_events_say(t->draft.request->events, "warning",
                  "%s; trying again in %s (%" PRId64 " of %" PRId64 ")",
                  hw_fault_summary(t->refusal.fault), hw_duration_text(ms).text, t->retries, most);
    /* If this is cancelled, so is the next request, before it is sent. */
    (void)hw_poll_one(-1, 0, hw_deadline_within(t->deadline, ms));
    return true;
}

static void describe_key(const hw_model_endpoint *to, hw_buf *detail)
{
    if (to->key_withheld)
        hw_buf_printf(detail, "%s is not sent over plain http; ", to->key_variable);
    else
        hw_buf_printf(detail, to->key ? "from %s; " : "%s is not set; ", to->key_variable);
}

static int give_up(const turn *t, hw_model_reply *reply, hw_error *err)
{
    const hw_model_endpoint *to = &t->client->endpoint;
    hw_model_fault fault = t->refusal.fault;
    HW_AUTO_BUF hw_buf detail = { 0 };
    if (fault == HW_FAULT_BAD_KEY)
        describe_key(to, &detail);
    if (t->retries > 0)
        hw_buf_printf(&detail, "tried %" PRId64 " times; ", t->retries + 1);
    if (t->refusal.passing && t->asked_wait_ms > 0)
        hw_buf_printf(&detail, "it asks for a wait of %s; ",
                      hw_duration_text(t->asked_wait_ms).text);
    hw_buf_add_text(&detail, to->shown_url);
    if (t->status)
        hw_buf_printf(&detail, " said %ld", t->status);
    hw_buf_add_text(&detail, t->refusal.message[0] ? ": " : "");
    hw_hide_key(&detail, t->refusal.message, to->key, TELLING_RUN);
    return hw_fault_report(fault, fault == HW_FAULT_CANCELLED ? NULL : hw_buf_text(&detail), reply,
                           err);
}

int hw_model_client_complete(hw_model_client *client, const hw_model_request *request,
                             hw_model_reply *reply, hw_error *err)
{
    const hw_model_config *config = client->config;
    int64_t cap = hw_output_cap(config, request);
    int64_t required = client->endpoint.wire->required_cap;
    if (required > 0 && config->max_tokens <= 0 && (cap == 0 || cap > required))
        cap = required;
    turn t = {
        .client = client,
        .draft = { client->endpoint.id, config, request, cap, client->quirks },
        .deadline = hw_deadline_in(config->timeout_ms, request->cancel_fd),
    };
    do {
        int rc = attempt(&t, reply, err);
        if (rc < 0 || reply->text)
            return rc;
    } while (learn_quirk(&t) || lower_cap(&t) || wait_to_retry(&t));
    return give_up(&t, reply, err);
}
