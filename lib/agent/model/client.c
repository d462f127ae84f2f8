/* One turn over HTTP: send, adapt to what the server refuses, and wait out what will pass. */
#include "agent/model/client.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "agent/model/body.h"

/* A server that asks for more is reported, not waited for. */
#define LONGEST_WAIT_MS 120000
#define LOWEST_CAP 1024
/* Errors quote a part of the key. */
#define TELLING_RUN 8

typedef struct failure {
    const hw_model_route *route;
    long status; /* 0 unless the server gave the error as one */
    int64_t asked_wait_ms;
    hw_error_reply error;
} failure;

typedef struct turn {
    hw_model_client *client;
    hw_relay *relay;
    hw_wire_draft draft;
    hw_deadline deadline;
    int64_t retries;
    int64_t highest_cap; /* that the server may take; 0 if unknown, and negative to send none */
    hw_tokens lost;
    failure latest;
    failure of_chat; /* that made this turn try the Responses API */
} turn;

/* ---- Secrets that a server repeats ---- */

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

/* With a `run` of 0, only a whole secret is hidden. */
static void hide(hw_buf *text, const char *secret, size_t run)
{
    if (!secret || text->failed || (run == 0 && !strstr(hw_buf_text(text), secret)))
        return;
    hw_buf safe = { 0 };
    hw_hide_key(&safe, hw_buf_text(text), secret, run ?: strlen(secret));
    hw_buf_clear(text);
    *text = safe;
}

static void add_server_words(const turn *t, const char *words, hw_buf *out)
{
    const hw_model_config *config = t->client->config;
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_buf_add_text(&safe, words);
    hide(&safe, t->client->endpoint.key, TELLING_RUN);
    for (const char *const *secret = config->credentials; *secret; secret++)
        hide(&safe, *secret, TELLING_RUN);
    for (const char *const *secret = config->secrets; *secret; secret++)
        hide(&safe, *secret, 0);
    hw_buf_add_text(out, safe.failed ? "" : hw_buf_text(&safe));
}

/* ---- One request ---- */

static const hw_model_route *route_of(const turn *t)
{
    const hw_model_endpoint *to = &t->client->endpoint;
    return t->draft.quirks & HW_QUIRK_RESPONSES ? &to->responses : &to->route;
}

static int64_t lower_of(int64_t cap, int64_t other)
{
    return other > 0 && (cap == 0 || other < cap) ? other : cap;
}

static int64_t lost_tokens(const turn *t)
{
    return t->lost.input + t->lost.output;
}

static int64_t cap_of(const turn *t)
{
    const hw_wire *wire = route_of(t)->wire;
    const hw_model_request *request = t->draft.request;
    int64_t cap = hw_output_cap(t->draft.config, request);
    if (wire->default_cap && t->draft.config->max_tokens <= 0)
        cap = lower_of(cap, wire->default_cap(&t->draft));
    if (cap > 0 && request->tokens_left > 0)
        cap = lower_of(cap, request->tokens_left - lost_tokens(t));
    return t->highest_cap < 0 ? 0 : lower_of(cap, t->highest_cap);
}

static int post(const turn *t, hw_body *body, hw_http_response *response, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_wire_compose(body->wire, &t->draft);
    if (!text)
        return hw_fail_memory(err);
    hw_http_request request = {
        .method = "POST",
        .url = route_of(t)->url,
        .headers = t->client->endpoint.headers,
        .body = text,
        .body_size = strlen(text),
        .max_body = HW_MAX_REPLY_BYTES,
        .idle_ms = t->draft.config->idle_timeout_ms,
        .on_line = hw_body_feed,
        .context = body,
    };
    int rc = hw_http_send(&request, t->deadline, response, err);
    return rc == 0 && response->status / 100 == 2 ? hw_body_end(body, err) : rc;
}

static void note_no_answer(turn *t, int rc, const hw_body *body, bool sent, const char *why)
{
    int late = hw_deadline_check(t->deadline);
    hw_error_reply *error = &t->latest.error;
    if (late < 0)
        hw_error_reply_set(error, late == -ECANCELED ? HW_FAULT_CANCELLED : HW_FAULT_TIMEOUT, false,
                           why);
    else if (rc == -EFBIG)
        hw_error_reply_set(error, HW_FAULT_BAD_REPLY, false, why);
    else if (rc == -ETIMEDOUT && sent) /* a model that has not begun would be as slow again */
        hw_error_reply_set(error, HW_FAULT_SILENT, body->reply.text.size > 0, why);
    else
        hw_error_reply_set(error, sent ? HW_FAULT_LOST : HW_FAULT_UNREACHABLE, true, why);
}

static void note_status(turn *t, const hw_http_response *response)
{
    const char *text = hw_buf_text(&response->body);
    HW_AUTO(hw_json) *json = NULL;
    (void)hw_body_parse(text, response->body.size, &json, NULL);
    hw_error_reply_read(response->status, json, text, &t->latest.error);
    t->latest.status = response->status;
}

static void note_advice(turn *t, const hw_http_response *response)
{
    failure *latest = &t->latest;
    latest->asked_wait_ms = hw_retry_after_ms(response, hw_wall_ms());
    if (latest->error.wait_ms > 0 && latest->asked_wait_ms < 0)
        latest->asked_wait_ms = latest->error.wait_ms;
    char advice[8];
    if (hw_http_header(response, "x-should-retry", advice, sizeof advice) &&
        strcmp(advice, "false") == 0)
        latest->error.passing = false;
    if (latest->error.window > 0)
        t->client->window = latest->error.window;
}

/* A provider bills for what its model did, whether or not that arrived. */
static void charge_lost(turn *t, const hw_wire_reply *read)
{
    hw_tokens tokens = read->facts.tokens;
    tokens.output = MAX(tokens.output, hw_size_tokens(hw_wire_reply_size(read)));
    if (tokens.input <= 0)
        tokens.input = hw_request_tokens(t->draft.request);
    tokens.estimated = true;
    hw_tokens_mend(&tokens);
    hw_tokens_add(&t->lost, &tokens);
}

static bool may_be_billed(const turn *t, const hw_body *body, const hw_http_response *response)
{
    if (!response->sent || response->status >= 300)
        return false;
    hw_model_fault fault = t->latest.error.fault;
    return body->state == HW_BODY_OPEN || fault == HW_FAULT_LOST || fault == HW_FAULT_BAD_STREAM ||
           hw_wire_reply_size(&body->reply) > 0 || body->reply.facts.tokens.input > 0;
}

/* Takes the text out of `read`. */
static int keep(const turn *t, hw_wire_reply *read, hw_model_reply *reply, hw_error *err)
{
    hw_model_reply *facts = &read->facts;
    if (route_of(t)->wire->may_hide_cut_off && facts->finish == HW_FINISH_COMPLETE &&
        t->draft.cap > 0 && facts->tokens.output >= t->draft.cap)
        facts->finish = HW_FINISH_CUT_OFF;
    for (const char *const *secret = t->client->endpoint.secrets; *secret; secret++) {
        hide(&read->text, *secret, 0);
        hide(&read->refusal, *secret, 0);
        if (strstr(facts->id, *secret) || strstr(facts->model, *secret))
            facts->id[0] = facts->model[0] = '\0';
    }
    hw_wire_reply_take(read, reply);
    return reply->text ? 0 : hw_fail_memory(err);
}

/* For an error that stands for a reply which was refused, or cut off before it began. */
static int keep_error(const turn *t, hw_wire_reply *read, hw_model_reply *reply, hw_error *err)
{
    const hw_error_reply *error = &t->latest.error;
    hw_tokens *tokens = &read->facts.tokens;
    int64_t least = error->finish == HW_FINISH_REFUSED ? hw_size_tokens(hw_wire_reply_size(read))
                                                       : t->draft.cap;
    tokens->output = MAX(tokens->output, least);
    tokens->estimated = true;
    read->facts.finish = error->finish;
    hw_wire_reply_clear(read);
    if (error->finish == HW_FINISH_REFUSED)
        add_server_words(t, error->message, &read->refusal);
    return keep(t, read, reply, err);
}

/* Gives `reply` a text, or else `t` a failure. Fails only for lack of memory. */
static int attempt(turn *t, hw_model_reply *reply, hw_error *err)
{
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    HW_AUTO_BODY hw_body body = { 0 };
    hw_error why = { "" };
    hw_body_init(&body, route_of(t)->wire, t->relay);
    t->draft.cap = cap_of(t);
    t->latest = (failure){ .route = route_of(t) };
    int rc = post(t, &body, &response, &why);
    if (rc == -ENOMEM)
        return hw_fail_memory(err);
    if (body.state == HW_BODY_WHOLE)
        return keep(t, &body.reply, reply, err);

    hw_relay_settle(t->relay, "");
    if (body.state == HW_BODY_FAILED)
        t->latest.error = body.error;
    else if (rc < 0)
        note_no_answer(t, rc, &body, response.sent, why.message);
    else
        note_status(t, &response);
    note_advice(t, &response);
    if (t->latest.error.finish != HW_FINISH_COMPLETE)
        return keep_error(t, &body.reply, reply, err);
    if (may_be_billed(t, &body, &response))
        charge_lost(t, &body.reply);
    return 0;
}

/* ---- The next one ---- */

static bool changes_request(const turn *t, unsigned quirk)
{
    if (t->draft.quirks & quirk)
        return false;
    if (quirk == HW_QUIRK_RESPONSES)
        return t->client->endpoint.responses.wire;
    hw_wire_draft other = t->draft;
    other.quirks |= quirk;
    HW_AUTO_FREE char *before = hw_wire_compose(route_of(t)->wire, &t->draft);
    HW_AUTO_FREE char *after = hw_wire_compose(route_of(t)->wire, &other);
    return before && after && strcmp(before, after) != 0;
}

static void add_quirk(turn *t, unsigned quirk)
{
    hw_events *events = t->draft.request->events;
    t->draft.quirks |= quirk;
    if (quirk == HW_QUIRK_RESPONSES)
        t->of_chat = t->latest;
    else if (quirk == HW_QUIRK_NO_TEMPERATURE)
        hw_events_say(events, "warning",
                      "this model takes no temperature, so model.temperature is left out");
    else if (quirk == HW_QUIRK_NO_IMAGES)
        hw_events_say(events, "warning", "this model takes no images, so it is not shown charts");
}

static bool learn_quirk(turn *t)
{
    unsigned quirks = t->latest.error.quirks;
    /* OpenAI's own server has both APIs, so there is no need to rely on its wording. */
    if (t->draft.is_home && t->latest.error.fault == HW_FAULT_UNKNOWN_MODEL)
        quirks |= HW_QUIRK_RESPONSES;
    /* Another API comes first, as it may well take all that this one did not. */
    if (quirks & HW_QUIRK_RESPONSES && changes_request(t, HW_QUIRK_RESPONSES))
        quirks = HW_QUIRK_RESPONSES;
    for (unsigned quirk = 1; quirk <= quirks; quirk *= 2) {
        if (quirks & quirk && changes_request(t, quirk)) {
            add_quirk(t, quirk);
            return true;
        }
    }
    return false;
}

/* A cap is a ceiling. Where the server's own is lower, that will do. */
static bool lower_cap(turn *t)
{
    const hw_error_reply *error = &t->latest.error;
    bool required = route_of(t)->wire->default_cap;
    if (!error->cap_too_high || t->draft.cap <= (required ? LOWEST_CAP : 0) ||
        (error->fault == HW_FAULT_QUOTA && !required))
        return false;
    t->highest_cap = required ? t->draft.cap / 2 : -1;
    if (required && error->fault == HW_FAULT_REJECTED)
        t->client->highest_cap = t->highest_cap;
    return true;
}

static bool wait_to_retry(turn *t)
{
    const failure *latest = &t->latest;
    int64_t most = t->client->config->max_retries;
    int64_t ms = latest->asked_wait_ms >= 0 ? latest->asked_wait_ms : hw_backoff_ms(t->retries);
    if (!latest->error.passing || t->retries >= most || ms > LONGEST_WAIT_MS ||
        ms >= hw_deadline_left_ms(t->deadline))
        return false;
    t->retries++;
    if (latest->error.fault == HW_FAULT_BAD_STREAM)
        t->draft.quirks |= HW_QUIRK_NO_STREAM;
    hw_events_say(
        t->draft.request->events, "warning", "%s; trying again in %s (%" PRId64 " of %" PRId64 ")",
        hw_fault_summary(latest->error.fault), hw_duration_text(ms).text, t->retries, most);
    /* If this is cancelled, so is the next request, before it is sent. */
    (void)hw_poll_one(-1, 0, hw_deadline_within(t->deadline, ms));
    return true;
}

static bool has_tokens_left(const turn *t)
{
    int64_t left = t->draft.request->tokens_left;
    return left <= 0 || lost_tokens(t) < left;
}

static void describe_key(const hw_model_endpoint *to, hw_buf *detail)
{
    if (!to->key_variable)
        hw_buf_add_text(detail, "from model.headers; ");
    else if (to->key_withheld)
        hw_buf_printf(detail, "%s is not sent over plain http; ", to->key_variable);
    else
        hw_buf_printf(detail, to->key ? "from %s; " : "%s is not set; ", to->key_variable);
}

static int give_up(const turn *t, hw_model_reply *reply, hw_error *err)
{
    /* If the Responses API is not there either, the first answer is the one that tells why. */
    bool in_vain =
        t->of_chat.route && t->latest.status && t->latest.error.fault == HW_FAULT_BAD_REPLY;
    const failure *last = in_vain ? &t->of_chat : &t->latest;
    hw_model_fault fault = last->error.fault;
    HW_AUTO_BUF hw_buf detail = { 0 };
    if (fault == HW_FAULT_BAD_KEY)
        describe_key(&t->client->endpoint, &detail);
    if (t->retries > 0)
        hw_buf_printf(&detail, "tried %" PRId64 " times; ", t->retries + 1);
    if (!has_tokens_left(t))
        hw_buf_add_text(&detail, "the budget has no tokens for another try; ");
    if (last->error.passing && last->asked_wait_ms > 0)
        hw_buf_printf(&detail, "it asks for a wait of %s; ",
                      hw_duration_text(last->asked_wait_ms).text);
    hw_buf_add_text(&detail, last->route->shown_url);
    if (last->status)
        hw_buf_printf(&detail, " said %ld", last->status);
    hw_buf_add_text(&detail, last->error.message[0] ? ": " : "");
    add_server_words(t, last->error.message, &detail);
    return hw_fault_report(fault, fault == HW_FAULT_CANCELLED ? NULL : hw_buf_text(&detail), reply,
                           err);
}

int hw_model_client_complete(hw_model_client *client, hw_relay *relay, hw_model_reply *reply,
                             hw_tokens *lost, hw_error *err)
{
    const hw_model_config *config = client->config;
    turn t = {
        .client = client,
        .relay = relay,
        .draft = { .id = client->endpoint.id,
                   .config = config,
                   .request = relay->request,
                   .quirks = client->quirks,
                   .is_home = client->endpoint.is_home },
        .deadline = hw_deadline_in(config->timeout_ms, relay->request->cancel_fd),
        .highest_cap = client->highest_cap,
    };
    int rc = 0;
    do {
        rc = attempt(&t, reply, err);
    } while (rc == 0 && !reply->text && has_tokens_left(&t) &&
             (learn_quirk(&t) || lower_cap(&t) || wait_to_retry(&t)));
    hw_tokens_add(lost, &t.lost);
    /* Only a reply shows that they were the cure. */
    if (reply->text)
        client->quirks |= t.draft.quirks;
    return rc < 0 || reply->text ? rc : give_up(&t, reply, err);
}
