#include "agent/model/wire.h"

#include "base/os/file.h"
#include "fixture.h"

#define OPENAI (&hw_wire_openai)
#define RESPONSES (&hw_wire_responses)
#define ANTHROPIC (&hw_wire_anthropic)
#define CHAT "{'role': 'user', 'content': 'é'}"
#define SYSTEM "{'role': 'system', 'content': 'S'}"
#define PLAIN (HW_QUIRK_NO_STREAM | HW_QUIRK_NO_CACHE)
#define MARKED(text)                                                                               \
    "[{'type': 'text', 'text': '" text "', 'cache_control': {'type': 'ephemeral'}}]"

static const struct composing {
    const char *name;
    const hw_wire *wire;
    const char *settings;
    int64_t cap;
    unsigned quirks;
    const char *want;
} composings[] = {
    { "nothing that was not asked for", OPENAI, "", 0, PLAIN | HW_QUIRK_NO_STOP,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': false}" },
    { "the old name of the cap, which local servers heed", OPENAI, "'temperature': 0", 9, 0,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': true, 'max_tokens': 9,"
      "'stop': ['END'], 'temperature': 0, 'stream_options': {'include_usage': true}}" },
    { "a reasoning model", OPENAI, "'temperature': 0.2, 'extra_body': {'reasoning_effort': 'low'}",
      9, PLAIN | HW_QUIRK_COMPLETION_TOKENS | HW_QUIRK_NO_STOP | HW_QUIRK_NO_TEMPERATURE,
      "{'model': 'm', 'messages': [" SYSTEM "," CHAT "], 'stream': false,"
      "'max_completion_tokens': 9, 'reasoning_effort': 'low'}" },
    { "the system text apart from the messages", ANTHROPIC, "'temperature': 0.25", 9, PLAIN,
      "{'model': 'm', 'system': 'S', 'messages': [" CHAT "], 'max_tokens': 9,"
      "'stop_sequences': ['END'], 'temperature': 0.25, 'stream': false}" },
    { "marks for the cache", ANTHROPIC, "", 9, HW_QUIRK_NO_STOP,
      "{'model': 'm', 'max_tokens': 9, 'stream': true, 'system': " MARKED(
          "S") ","
               "'messages': [{'role': 'user', 'content': " MARKED("é") "}]}" },
    { "nothing is stored, and no stop is sent", RESPONSES,
      "'extra_body': {'reasoning_effort': 'low', 'reasoning': {'summary': 'auto'}}", 9, PLAIN,
      "{'model': 'm', 'input': [{'type': 'message', 'role': 'system', 'content': 'S'},"
      "{'type': 'message', 'role': 'user', 'content': 'é'}], 'stream': false, 'store': false,"
      "'max_output_tokens': 16, 'reasoning': {'summary': 'auto', 'effort': 'low'}}" },
};

static void test_compose(void **state)
{
    const struct composing *c = *state;
    HW_AUTO(hw_config) *config = new_config(c->settings);
    HW_AUTO(hw_json) *messages = parse_quoted("[" CHAT "]");
    const char *const stop[] = { "END", NULL };
    hw_model_request request = { .system = "S", .messages = messages, .stop = stop };
    hw_wire_draft draft = { "m", &config->model, &request, c->cap, c->quirks, false };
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
    hw_wire_draft draft = { "m", &config->model, &request, 1, PLAIN, false };
    HW_AUTO_FREE char *body = hw_wire_compose(ANTHROPIC, &draft);
    assert_same_json(body, "{'model': 'm', 'max_tokens': 1, 'stream': false,"
                           "'messages': [{'role': 'assistant', 'content': '(empty)'}]}");
}

#define ASKED "{'type': 'text', 'text': 'T'}"
#define IMAGE(more) "{'type': 'image', 'media_type': 'image/png', 'data': 'QQ=='" more "}"
#define URL "'data:image/png;base64,QQ=='"

static const struct picture {
    const char *name;
    const hw_wire *wire;
    const char *image;
    unsigned quirks;
    const char *want;
} pictures[] = {
    { "chat", OPENAI, IMAGE(", 'optional': true"), 0,
      "[" ASKED ", {'type': 'image_url', 'image_url': {'url': " URL "}}]" },
    { "Responses", RESPONSES, IMAGE(""), 0,
      "[{'type': 'input_text', 'text': 'T'},"
      "{'type': 'input_image', 'detail': 'auto', 'image_url': " URL "}]" },
    { "Anthropic", ANTHROPIC, IMAGE(""), 0,
      "[" ASKED ", {'type': 'image', 'cache_control': {'type': 'ephemeral'},"
      "'source': {'type': 'base64', 'media_type': 'image/png', 'data': 'QQ=='}}]" },
    { "one that may be left out", OPENAI, IMAGE(", 'optional': true"), HW_QUIRK_NO_IMAGES,
      "'T\\n\\n(An image is left out here, because you cannot see images.)'" },
    { "one that may not", OPENAI, IMAGE(""), HW_QUIRK_NO_IMAGES,
      "[" ASKED ", {'type': 'image_url', 'image_url': {'url': " URL "}}]" },
};

static void test_image(void **state)
{
    const struct picture *p = *state;
    HW_AUTO(hw_config) *config = new_config("");
    HW_AUTO_FREE char *quoted =
        hw_format("[{'role': 'user', 'content': [" ASKED ",%s]}]", p->image);
    HW_AUTO(hw_json) *messages = parse_quoted(quoted);
    hw_model_request request = { .messages = messages };
    hw_wire_draft draft = { "m", &config->model, &request, 1, p->quirks, false };
    HW_AUTO_FREE char *text = hw_wire_compose(p->wire, &draft);
    HW_AUTO(hw_json) *body = parse_json(text);
    const hw_json *sent = hw_json_get(body, p->wire == RESPONSES ? "input" : "messages");
    HW_AUTO_FREE char *content = hw_json_print(hw_json_get(hw_json_first(sent), "content"));
    assert_same_json(content, p->want);
}

static const struct caching {
    const char *name; /* the model's */
    const hw_wire *wire;
    bool is_home, has_key, has_breakpoint;
} cachings[] = {
    { "gpt-5-mini", OPENAI, true, true, false },   { "gpt-5.5", RESPONSES, true, true, false },
    { "gpt-5.6-luna", OPENAI, true, true, true },  { "gpt-6-sol", RESPONSES, true, true, true },
    { "gpt-6-luna", OPENAI, false, false, false }, { "gpt-6", RESPONSES, false, true, false },
};

static void test_openais_cache(void **state)
{
    const struct caching *want = *state;
    HW_AUTO(hw_config) *config = new_config("");
    hw_model_request request = { .system = "S" };
    hw_wire_draft draft = { want->name, &config->model, &request, .is_home = want->is_home };
    HW_AUTO_FREE char *body = hw_wire_compose(want->wire, &draft);
    assert_int_equal(strstr(body, "\"prompt_cache_key\":\"") != NULL, want->has_key);
    assert_int_equal(strstr(body, "\"prompt_cache_breakpoint\":{\"mode\":\"explicit\"}") != NULL,
                     want->has_breakpoint);
}

static const struct format {
    const char *name;
    const hw_wire *wire;
} formats[] = { { "openai", OPENAI }, { "responses", RESPONSES }, { "anthropic", ANTHROPIC } };

/* No scripted server is sent these. embedders/model_sdks.py holds the file to the SDKs' types. */
static void test_what_a_providers_own_server_gets(void **state)
{
    const struct format *f = *state;
    HW_AUTO_BUF hw_buf file = { 0 };
    const char *path = CHECKOUT "/tests/unit/agent/model/requests_to_providers.json";
    assert_int_equal(hw_file_read(path, HW_MAX_REPLY_BYTES, &file, NULL), 0);
    HW_AUTO(hw_json) *all = parse_json(hw_buf_text(&file));
    const hw_json *want = hw_json_get(all, f->name);
    HW_AUTO(hw_config) *config = new_config("");
    HW_AUTO(hw_json) *messages =
        parse_quoted("[{'role': 'user', 'content': 'U'},"
                     "{'role': 'assistant', 'content': 'A'},"
                     "{'role': 'user', 'content': [" ASKED "," IMAGE("") "]}]");
    const char *const stop[] = { "END", NULL };
    hw_model_request request = { .system = "S", .messages = messages, .stop = stop };
    const char *id = hw_json_get_text(want, "model", "");
    hw_wire_draft draft = { id, &config->model, &request, 99, f->wire->home_quirks, true };
    HW_AUTO_FREE char *body = hw_wire_compose(f->wire, &draft);
    HW_AUTO_FREE char *wanted = hw_json_print(want);
    assert_same_json(body, wanted);
}

#define OUTPUT(items, more) "{'output': [" items "], " more "}"
#define SAID(text) "{'type': 'message', 'content': [{'type': 'output_text', 'text': '" text "'}]}"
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
    /* Reasoning that the server did not count is estimated before it is dropped. */
    { "reasoning beside the text", OPENAI,
      CHOICE("'content': 'x', 'reasoning_content': 'hm', 'reasoning': 'hm'", "'stop'"), "x", 0, -1,
      1 },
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

    { "two messages", RESPONSES,
      OUTPUT("{'type': 'reasoning', 'content': [{'type': 'reasoning_text', 'text': 'hm'}]}," SAID(
                 "a") "," SAID("b"),
             "'status': 'completed', 'error': null, 'usage': {'input_tokens': 7}"),
      "a\n\nb", 0, 7, -1 },
    { "incomplete", RESPONSES, OUTPUT(SAID("x"), "'status': 'incomplete'"), "x", HW_FINISH_CUT_OFF,
      -1, -1 },
    { "still running", RESPONSES, OUTPUT(SAID("x"), "'status': 'in_progress'"), "x",
      HW_FINISH_CUT_OFF, -1, -1 },
    { "an incomplete message", RESPONSES,
      OUTPUT("{'type': 'message', 'status': 'incomplete'}", "'status': 'completed'"), "",
      HW_FINISH_CUT_OFF, -1, -1 },
    { "failed", RESPONSES, OUTPUT(SAID("x"), "'error': {'code': 'server_error'}"), .text = NULL },

    { "thinking blocks", ANTHROPIC,
      BLOCKS("{'type': 'thinking', 'thinking': 'hm'}, {'type': 'redacted_thinking'}," TEXT("x"),
             "end_turn"),
      "x", 0, -1, 1 },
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
    HW_AUTO_WIRE_REPLY hw_wire_reply read = HW_WIRE_REPLY_INIT;
    assert_int_equal(r->wire->read(body, &read), r->text != NULL);
    if (!r->text)
        return;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    hw_wire_reply_take(&read, &reply);
    assert_string_equal(reply.text, r->text);
    assert_int_equal(reply.finish, r->finish);
    assert_int_equal(reply.tokens.input, r->input);
    assert_int_equal(reply.tokens.output, r->output);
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
    HW_AUTO_WIRE_REPLY hw_wire_reply read = HW_WIRE_REPLY_INIT;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_true(t->wire->read(body, &read));
    hw_wire_reply_take(&read, &reply);
    assert_int_equal(hw_reply_settle(&reply, &(hw_model_request){ 0 }, NULL), 0);
    assert_int_equal(reply.tokens.input, 7);
    assert_int_equal(reply.tokens.output, 83);
    assert_int_equal(reply.tokens.reasoning, 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_nothing_blank_is_sent) };
    return RUN_TABLE(test_compose, composings) + RUN_TABLE(test_read, readings) +
           RUN_TABLE(test_image, pictures) + RUN_TABLE(test_openais_cache, cachings) +
           RUN_TABLE(test_what_a_providers_own_server_gets, formats) +
           RUN_TABLE(test_what_only_the_total_counts_is_output, totals) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
