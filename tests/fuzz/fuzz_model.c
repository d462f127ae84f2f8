/* What a model's server answers: a stream or a whole reply in each format, or an error. */
#include "agent/model/body.h"
#include "fuzz.h"

#define STOP "</code>"
#define SECRET "hunter2"

static void collect(void *context, const char *text, size_t size)
{
    hw_buf *shown = context;
    CHECK(text ? size > 0 && hw_utf8_valid_size(text, size) == size : shown->size > 0);
    if (text)
        hw_buf_add(shown, text, size);
    else
        hw_buf_clear(shown);
}

static void check_error(const hw_error_reply *error)
{
    CHECK(memchr(error->message, '\0', sizeof error->message));
    CHECK(error->wait_ms >= 0 && error->window >= 0);
    CHECK(!error->passing || error->fault != HW_FAULT_QUOTA);
    hw_model_reply reply = { 0 };
    hw_error err = { "" };
    CHECK(hw_fault_report(error->fault, error->message, &reply, &err) < 0);
    CHECK(reply.error_type && *err.message && !strpbrk(err.message, "\r\n\033"));
}

static void check_reply(const hw_model_reply *reply)
{
    const hw_tokens *tokens = &reply->tokens;
    CHECK(fuzz_is_utf8(reply->text) && fuzz_is_utf8(reply->id) && !strchr(reply->model, '\033'));
    CHECK(tokens->cached >= 0 && tokens->cache_write >= 0 && tokens->reasoning >= 0);
    CHECK(tokens->cached + tokens->cache_write <= tokens->input);
    CHECK(tokens->reasoning <= tokens->output);
    /* No reply is free, whatever its server counts. */
    CHECK(!*reply->text || tokens->output > 0);
    CHECK(reply->finish == HW_FINISH_REFUSED || !strstr(reply->text, STOP));
}

static void read_body(const hw_wire *wire, fuzz_stream *stream, hw_buf *log)
{
    HW_AUTO_BUF hw_buf shown = { 0 };
    const hw_model_request request = { .stop = (const char *const[]){ STOP, NULL },
                                       .on_text = collect,
                                       .context = &shown };
    HW_AUTO_RELAY hw_relay relay = { .request = &request,
                                     .secrets = (const char *const[]){ SECRET, NULL } };
    HW_AUTO_BODY hw_body body = { 0 };
    hw_body_init(&body, wire, &relay);
    while (fuzz_stream_next(stream)) {
        int rc = hw_body_feed(&body, stream->piece, stream->size, NULL);
        CHECK(rc == (body.state == HW_BODY_OPEN ? 0 : -EALREADY));
    }
    CHECK(hw_body_end(&body, NULL) == 0 && body.state != HW_BODY_OPEN);
    CHECK(!strstr(hw_buf_text(&shown), SECRET) && !strstr(hw_buf_text(&shown), STOP));
    if (body.state == HW_BODY_FAILED) {
        check_error(&body.error);
        hw_buf_printf(log, "<%d, %s>", body.error.fault, body.error.message);
        return;
    }
    CHECK(!body.is_stream || body.reply.has_finish);
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    hw_wire_reply_take(&body.reply, &reply);
    CHECK(reply.text && hw_reply_settle(&reply, &request, NULL) == 0);
    check_reply(&reply);
    hw_relay_settle(&relay, reply.text);
    CHECK(strcmp(hw_buf_text(&shown), reply.text) == 0);
    hw_buf_printf(log, "%d %lld %s", reply.finish, (long long)reply.tokens.output, reply.text);
}

static void read_in_each_format(fuzz_stream *stream, hw_buf *log)
{
    const hw_wire *const wires[] = { &hw_wire_openai, &hw_wire_responses, &hw_wire_anthropic,
                                     NULL };
    for (size_t i = 0; wires[i]; i++) {
        fuzz_stream again = { .rest = stream->rest, .cut = stream->cut };
        read_body(wires[i], &again, log);
        fuzz_stream_clear(&again);
    }
}

static void read_reply(fuzz_input input)
{
    fuzz_check_cuts(input, read_in_each_format);
}

static void read_error(fuzz_input input)
{
    HW_AUTO_FREE char *status = fuzz_take_line(&input);
    HW_AUTO_FREE char *text = fuzz_text(input);
    HW_AUTO(hw_json) *body = NULL;
    (void)hw_json_parse_text(text, &body, NULL);
    hw_error_reply error;
    hw_error_reply_read(strtol(status, NULL, 10) % 1000, body, text, &error);
    check_error(&error);
}

const fuzz_parser fuzz_parsers[] = {
    { 'b', read_reply }, /* the body of a 2xx response */
    { 'r', read_error }, /* a line with an HTTP status, then the body */
    { 0 },
};
