#include "agent/model/client.h"
#include "agent/model/reply.h"
#include "fixture.h"

#define OPENAI (&hw_wire_openai)
#define ANTHROPIC (&hw_wire_anthropic)
#define CHAT "{'role': 'user', 'content': 'é'}"
#define SYSTEM "{'role': 'system', 'content': 'S'}"

static const struct composing {
    const char *name;
    const hw_wire *wire;
    const char *settings;
    int64_t cap;
    unsigned quirks;
    const char *want;
} composings[] = {
    { "nothing that was not asked for", OPENAI, "", 0, HW_QUIRK_NO_STOP,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': false}" },
    { "the old name of the cap, which local servers heed", OPENAI, "'temperature': 0", 9, 0,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': false, 'max_tokens': 9,"
      "'stop': ['END'], 'temperature': 0}" },
    { "a reasoning model", OPENAI, "'temperature': 0.2, 'extra_body': {'reasoning_effort': 'low'}",
      9, HW_QUIRK_COMPLETION_TOKENS | HW_QUIRK_NO_STOP | HW_QUIRK_NO_TEMPERATURE,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': false,"
      "'max_completion_tokens': 9, 'reasoning_effort': 'low'}" },
    { "the system text apart from the messages", ANTHROPIC, "'temperature': 0.25", 9, 0,
      "{'model': 'm', 'system': 'S', 'messages': [" CHAT "], 'max_tokens': 9,"
      "'stop_sequences': ['END'], 'temperature': 0.25}" },
};

static void test_compose(void **state)
{
    const struct composing *c = *state;
    HW_AUTO(hw_config) *config = new_config(c->settings);
    HW_AUTO(hw_json) *messages = parse_quoted("[" CHAT "]");
    const char *const stop[] = { "END", NULL };
    hw_model_request request = { .system = "S", .messages = messages, .stop = stop };
    hw_wire_draft draft = { "m", &config->model, &request, c->cap, c->quirks };
    HW_AUTO_FREE char *body = hw_wire_compose(c->wire, &draft);
    assert_same_json(body, c->want);
}

static void test_nothing_blank_is_sent(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config = new_config("");
    HW_AUTO(hw_json) *messages = parse_quoted("[{'role': 'assistant', 'content': ' \\n'}]");
    const char *const stop[] = { NULL };
    hw_model_request request = { .system = "", .messages = messages, .stop = stop };
    hw_wire_draft draft = { "m", &config->model, &request, 1, 0 };
    HW_AUTO_FREE char *body = hw_wire_compose(ANTHROPIC, &draft);
    assert_same_json(body, "{'model': 'm', 'max_tokens': 1,"
                           "'messages': [{'role': 'assistant', 'content': '(empty)'}]}");
}

#define CHOICE(message, reason)                                                                    \
    "{'choices': [{'message': {" message "}, 'finish_reason': " reason "}]}"
#define COUNTED(usage) "{'choices': [{'message': {'content': 'x'}}], 'usage': {" usage "}}"
#define BLOCKS(blocks, reason) "{'content': [" blocks "], 'stop_reason': '" reason "'}"
#define TEXT(text) "{'type': 'text', 'text': '" text "'}"

static const struct reading {
    const char *name;
    const hw_wire *wire;
    const char *body;
    const char *text; /* NULL if it is no reply */
    hw_finish finish;
    int64_t input, output;
} readings[] = {
    { "plain", OPENAI, CHOICE("'content': 'x', 'refusal': null", "'stop'"), "x", 0, -1, -1 },
    { "counted", OPENAI, COUNTED("'prompt_tokens': 7, 'completion_tokens': 3"), "x", 0, 7, 3 },
    { "unbelievable counts", OPENAI,
      COUNTED("'prompt_tokens': 900000000000000000, 'completion_tokens': '3'"), "x", 0, -1, -1 },
    { "reasoning beside the text", OPENAI,
      CHOICE("'content': 'x', 'reasoning_content': 'hm', 'reasoning': 'hm'", "'stop'"), "x", 0, -1,
      -1 },
    { "parts", OPENAI,
      CHOICE("'content': [{'type': 'thinking', 'text': 'hm'}," TEXT("a") "," TEXT("b") "]", "null"),
      "ab", 0, -1, -1 },
    { "all spent on reasoning", OPENAI, CHOICE("'content': null", "'length'"), "",
      HW_FINISH_CUT_OFF, -1, -1 },
    { "aborted", OPENAI, CHOICE("'content': 'x'", "'abort'"), "x", HW_FINISH_CUT_OFF, -1, -1 },
    { "refusal", OPENAI, CHOICE("'content': null, 'refusal': 'no'", "'stop'"), "no",
      HW_FINISH_REFUSED, -1, -1 },
    { "refusal as a part", OPENAI,
      CHOICE("'content': [{'type': 'refusal', 'refusal': 'no'}]", "'stop'"), "no",
      HW_FINISH_REFUSED, -1, -1 },
    { "filtered, with no message", OPENAI, "{'choices': [{'finish_reason': 'content_filter'}]}", "",
      HW_FINISH_REFUSED, -1, -1 },
    { "no choices", OPENAI, "{'choices': []}", .text = NULL },
    { "the other format", OPENAI, BLOCKS(TEXT("x"), "end_turn"), .text = NULL },
    { "not an object", OPENAI, "[1]", .text = NULL },

    { "thinking blocks", ANTHROPIC,
      BLOCKS("{'type': 'thinking', 'thinking': 'hm'}, {'type': 'redacted_thinking'}," TEXT("x"),
             "end_turn"),
      "x", 0, -1, -1 },
    { "no blocks", ANTHROPIC, BLOCKS("", "stop_sequence"), "", 0, -1, -1 },
    { "cached input counts", ANTHROPIC,
      "{'content': [], 'usage': {'input_tokens': 1, 'output_tokens': 2,"
      "'cache_creation_input_tokens': null, 'cache_read_input_tokens': 40}}",
      "", 0, 41, 2 },
    { "at the cap", ANTHROPIC, BLOCKS(TEXT("x"), "max_tokens"), "x", HW_FINISH_CUT_OFF, -1, -1 },
    { "at the context's end", ANTHROPIC, BLOCKS(TEXT("x"), "model_context_window_exceeded"), "x",
      HW_FINISH_CUT_OFF, -1, -1 },
    { "paused", ANTHROPIC, BLOCKS(TEXT("x"), "pause_turn"), "x", HW_FINISH_CUT_OFF, -1, -1 },
    { "refused", ANTHROPIC, BLOCKS("", "refusal"), "", HW_FINISH_REFUSED, -1, -1 },
    { "an error", ANTHROPIC, "{'type': 'error', 'error': {}}", .text = NULL },
};

static void test_read(void **state)
{
    const struct reading *r = *state;
    HW_AUTO(hw_json) *body = parse_quoted(r->body);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_model_reply reply = { 0 };
    assert_int_equal(r->wire->read(body, &text, &reply), r->text != NULL);
    if (!r->text)
        return;
    assert_string_equal(hw_buf_text(&text), r->text);
    assert_int_equal(reply.finish, r->finish);
    assert_int_equal(reply.input_tokens, r->input);
    assert_int_equal(reply.output_tokens, r->output);
}

static const struct total {
    const char *name;
    const hw_wire *wire;
    const char *body;
} totals[] = {
    { "OpenAI", OPENAI, COUNTED("'prompt_tokens': 7, 'completion_tokens': 3, 'total_tokens': 90") },
    { "Anthropic", ANTHROPIC,
      "{'content': [], 'usage': {'input_tokens': 7, 'output_tokens': 3, 'total_tokens': 90}}" },
};

static void test_what_only_the_total_counts_is_output(void **state)
{
    const struct total *t = *state;
    HW_AUTO(hw_json) *body = parse_quoted(t->body);
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_true(t->wire->read(body, &text, &reply));
    reply.text = strdup(hw_buf_text(&text));
    assert_int_equal(hw_reply_settle(&reply, &(hw_model_request){ 0 }, NULL), 0);
    assert_int_equal(reply.input_tokens, 7);
    assert_int_equal(reply.output_tokens, 83);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_nothing_blank_is_sent) };
    return RUN_TABLE(test_compose, composings) + RUN_TABLE(test_read, readings) +
           RUN_TABLE(test_what_only_the_total_counts_is_output, totals) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
