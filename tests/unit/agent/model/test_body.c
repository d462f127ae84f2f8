/* Streams, as servers and gateways really send them. */
#include "agent/model/body.h"

#include "fixture.h"

#define OPENAI (&hw_wire_openai)
#define RESPONSES (&hw_wire_responses)
#define ANTHROPIC (&hw_wire_anthropic)

#define EVENT(json) "data: " json "\n\n"
#define TYPED(type, members) EVENT("{'type': '" type "', " members "}")

#define CHUNK(delta, reason)                                                                       \
    EVENT("{'choices': [{'delta': {" delta "}, 'finish_reason': " reason "}]}")
#define PIECE(text) CHUNK("'content': '" text "'", "null")
#define STOP CHUNK("", "'stop'")
#define DONE EVENT("[DONE]")

#define DELTA(text) TYPED("response.output_text.delta", "'delta': '" text "'")
#define ENDED(how, members) TYPED("response." how, "'response': {" members "}")
#define OUTPUT(text)                                                                               \
    "'output': [{'type': 'message', 'content': [{'type': 'output_text', 'text': '" text "'}]}]"

#define START                                                                                      \
    TYPED("message_start", "'message': {'usage': {'input_tokens': 3, 'output_tokens': 1}}")
#define TEXT(text)                                                                                 \
    TYPED("content_block_delta", "'delta': {'type': 'text_delta', 'text': '" text "'}")
#define REASON(word) TYPED("message_delta", "'delta': {'stop_reason': '" word "'}")
#define LAST EVENT("{'type': 'message_stop'}")

static const struct row {
    const char *name;
    const hw_wire *wire;
    const char *stream;
    const char *text; /* NULL if it fails */
    hw_finish finish;
    hw_model_fault fault;
} rows[] = {
    { "chat", OPENAI, PIECE("a") PIECE("é") STOP DONE, .text = "aé" },
    { "comments, pings and empty events", OPENAI,
      "\n: busy\n\nevent: ping\ndata: hm\n\ndata:\n\n" PIECE("a") STOP DONE, .text = "a" },
    { "a byte order mark", OPENAI, "\xef\xbb\xbf" PIECE("a") STOP DONE, .text = "a" },
    { "a server that sends no DONE", OPENAI, PIECE("a") STOP, .text = "a" },
    { "no line break at the end", OPENAI, PIECE("a") STOP "data: [DONE]", .text = "a" },
    { "what follows the end", OPENAI, PIECE("a") STOP DONE PIECE("b"), .text = "a" },
    { "a server that answers whole", OPENAI, "\n\n{'choices': [{'message':\n{'content': 'a'}}]}",
      .text = "a" },
    { "cut off stays cut off", OPENAI, PIECE("a") CHUNK("", "'length'") STOP DONE, "a",
      .finish = HW_FINISH_CUT_OFF },
    { "a refusal", OPENAI, PIECE("a") CHUNK("'refusal': 'no'", "'stop'") DONE, "no",
      .finish = HW_FINISH_REFUSED },
    { "no finish", OPENAI, PIECE("a"), .fault = HW_FAULT_LOST },
    { "an empty finish", OPENAI, CHUNK("'content': 'a'", "''"), .fault = HW_FAULT_LOST },
    { "a finish on every chunk", OPENAI, STOP CHUNK("'content': 'a'", "'stop'"),
      .fault = HW_FAULT_LOST },
    { "DONE without a finish", OPENAI, PIECE("a") DONE, .fault = HW_FAULT_BAD_STREAM },
    { "half an event", OPENAI, PIECE("a") "data: {'choi", .fault = HW_FAULT_LOST },
    { "nothing at all", OPENAI, "\n", .fault = HW_FAULT_LOST },
    { "a torn event in the middle", OPENAI, PIECE("a") EVENT("{'choi") PIECE("c") STOP DONE,
      .fault = HW_FAULT_BAD_STREAM },
    { "text that is a number", OPENAI, CHUNK("'content': 5", "null") STOP DONE,
      .fault = HW_FAULT_BAD_STREAM },
    { "a message in place of a delta", OPENAI,
      EVENT("{'choices': [{'message': {'content': 'a'}}]}") STOP DONE,
      .fault = HW_FAULT_BAD_STREAM },
    { "an error before a finish", OPENAI, PIECE("a") EVENT("{'error': 'x'}") STOP DONE,
      .fault = HW_FAULT_UNAVAILABLE },
    { "an error by its name", OPENAI, PIECE("a") "event: error\n" EVENT("x") STOP DONE,
      .fault = HW_FAULT_UNAVAILABLE },
    { "plain text", OPENAI, "it works", .fault = HW_FAULT_BAD_REPLY },

    { "the last event has the text", RESPONSES, DELTA("a") ENDED("completed", OUTPUT("ab")),
      .text = "ab" },
    { "or else the deltas have", RESPONSES, DELTA("a") ENDED("completed", "'output': []"),
      .text = "a" },
    { "incomplete", RESPONSES, DELTA("a") ENDED("incomplete", ""), "a",
      .finish = HW_FINISH_CUT_OFF },
    { "failed, without a word", RESPONSES, DELTA("a") ENDED("failed", ""), "a",
      .finish = HW_FINISH_CUT_OFF },
    { "failed", RESPONSES, DELTA("a") ENDED("failed", "'error': {'code': 'rate_limit_exceeded'}"),
      .fault = HW_FAULT_RATE },
    { "DONE is not its last event", RESPONSES, DELTA("a") DONE, .fault = HW_FAULT_LOST },

    { "Anthropic", ANTHROPIC, START TEXT("a") TYPED("new", "'x': 1") REASON("end_turn") LAST,
      .text = "a" },
    { "no message_stop", ANTHROPIC, START TEXT("a") REASON("end_turn"), .fault = HW_FAULT_LOST },
    { "no stop_reason", ANTHROPIC, START TEXT("a") LAST, .fault = HW_FAULT_BAD_STREAM },
    { "a second start", ANTHROPIC, START TEXT("a") START TEXT("b") REASON("end_turn") LAST,
      .fault = HW_FAULT_BAD_STREAM },
};

/* Returns the reply's text if it is whole, else NULL. */
static char *read_body(const struct row *row, const char *stream, size_t size, size_t step,
                       hw_finish *finish, hw_model_fault *fault)
{
    HW_AUTO_RELAY hw_relay relay = { .request = &(hw_model_request){ 0 } };
    HW_AUTO_BODY hw_body body = { 0 };
    hw_body_init(&body, row->wire, &relay);
    for (size_t at = 0; at < size; at += step)
        (void)hw_body_feed(&body, stream + at, size - at < step ? size - at : step, NULL);
    assert_int_equal(hw_body_end(&body, NULL), 0);
    hw_model_reply reply = { 0 };
    if (body.state == HW_BODY_WHOLE)
        hw_wire_reply_take(&body.reply, &reply);
    *finish = reply.finish;
    *fault = body.error.fault;
    return reply.text;
}

static void test_stream(void **state)
{
    const struct row *want = *state;
    HW_AUTO_FREE char *stream = with_quotes(want->stream);
    hw_finish finish = 0;
    hw_model_fault fault = 0;
    for (size_t step = 1; step < 10000; step *= 9) {
        HW_AUTO_FREE char *text = read_body(want, stream, strlen(stream), step, &finish, &fault);
        assert_string_equal(text ?: "(fails)", want->text ?: "(fails)");
        assert_int_equal(finish, want->finish);
        assert_int_equal(fault, want->fault);
    }
    /* Wherever it breaks off, a part never passes for the whole. */
    for (size_t size = 0; want->finish == HW_FINISH_COMPLETE && want->text && stream[size];
         size++) {
        HW_AUTO_FREE char *text = read_body(want, stream, size, SIZE_MAX, &finish, &fault);
        assert_string_equal(text ?: want->text, want->text);
    }
}

static const struct flood {
    const char *name;
    const char *piece; /* for a megabyte of text */
    size_t limit;
} floods[] = {
    { "text", "data: {\"choices\": [{\"delta\": {\"content\": \"%s\"}}]}\n\n", HW_MAX_REPLY_BYTES },
    { "one event", "data: %s\n", HW_MAX_REPLY_BYTES },
    { "a document", "[\"%s\"\n", HW_MAX_REPLY_BYTES },
    { "comments", ": %s\n", HW_MAX_STREAM_BYTES },
};

static void test_flood(void **state)
{
    const struct flood *row = *state;
    const char *gap = strstr(row->piece, "%s");
    HW_AUTO_FREE char *piece =
        hw_format("%.*s%0*d%s", (int)(gap - row->piece), row->piece, 1 << 20, 0, gap + 2);
    HW_AUTO_RELAY hw_relay relay = { .request = &(hw_model_request){ 0 } };
    HW_AUTO_BODY hw_body body = { 0 };
    hw_body_init(&body, OPENAI, &relay);
    size_t size = strlen(piece);
    for (size_t taken = size; hw_body_feed(&body, piece, size, NULL) == 0; taken += size)
        assert_true(taken < row->limit + size);
    assert_int_equal(body.state, HW_BODY_FAILED);
    assert_int_equal(body.error.fault, HW_FAULT_BAD_REPLY);
}

static void note_piece(void *context, const char *text, size_t size)
{
    hw_buf_printf(context, "%.*s|", text ? (int)size : 1, text ?: "!");
}

static const struct relaying {
    const char *name;
    const char *pieces[4];
    const char *whole;
    const char *want;
} relayings[] = {
    { "as it comes", { "a", "é" }, "aéc", "a|é|c|" },
    { "a secret in pieces", { "a SEC", "RET b", "c" }, "a [redacted] bc", "a |[redacted] bc|" },
    { "what only began like one", { "a SEC", "OND" }, "a SECOND", "a |SECOND|" },
    { "a stop sequence", { "a</", "code>b" }, "a", "a|" },
    { "U+0000", { "a\xc0\x80", "b" }, "a?b", "a|?b|" },
    { "a failure", { "a" }, "", "a|!|" },
    { "a failure before any text", { "" }, "", "" },
    { "another text in the end", { "a" }, "b", "a|!|b|" },
};

static void test_relay(void **state)
{
    const struct relaying *row = *state;
    HW_AUTO_BUF hw_buf seen = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_model_request request = { .stop = (const char *const[]){ "</code>", NULL },
                                 .on_text = note_piece,
                                 .context = &seen };
    HW_AUTO_RELAY hw_relay relay = { .request = &request,
                                     .secrets = (const char *const[]){ "SECRET", NULL } };
    for (const char *const *piece = row->pieces; *piece; piece++) {
        hw_buf_add_text(&text, *piece);
        hw_relay_offer(&relay, &text);
    }
    hw_relay_settle(&relay, row->whole);
    assert_string_equal(hw_buf_text(&seen), row->want);
}

int main(void)
{
    return RUN_TABLE(test_stream, rows) + RUN_TABLE(test_flood, floods) +
           RUN_TABLE(test_relay, relayings);
}
