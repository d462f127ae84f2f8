#include "base/os/deadline.h"
#include "fixture.h"

static int ask(const char *settings, hw_model_fn *callback, const void *user_data, int cancel_fd,
               hw_model_reply *reply, hw_error *err)
{
    HW_AUTO(hw_config) *config = NULL;
    HW_AUTO(hw_model) *model = NULL;
    assert_int_equal(try_config(settings, callback, (void *)user_data, &config, NULL), 0);
    assert_int_equal(hw_model_new(config, NULL, &model, NULL), 0);
    assert_string_equal(hw_model_name(model), "callback");
    HW_AUTO(hw_json) *messages = parse_quoted("[{'role': 'user', 'content': '12345678'}]");
    const char *const stop[] = { "END", NULL };
    hw_model_request request = {
        "1234", messages, stop, 50, .cancel_fd = cancel_fd, .run_data = &cancel_fd
    };
    return hw_model_complete(model, &request, reply, err);
}

static void say(hw_turn *turn, void *quoted)
{
    HW_AUTO_FREE char *json = quoted ? with_quotes(quoted) : NULL;
    if (json)
        (void)hw_turn_reply(turn, json);
}

static const struct answer {
    const char *name;
    const char *text;
    int64_t input, output;
    hw_finish finish;
    bool estimated;
} answers[] = {
    { "'12345'", "12345", 3, 2, HW_FINISH_COMPLETE, true },
    { "{'text': 'x', 'input_tokens': 7, 'output_tokens': 9}", "x", 7, 9, HW_FINISH_COMPLETE,
      false },
    { "{'text': 'x', 'input_tokens': 0, 'output_tokens': 0}", "x", 3, 1, HW_FINISH_COMPLETE, true },
    { "{'text': 'x', 'input_tokens': 7, 'output_tokens': 9, 'total_tokens': 100}", "x", 7, 93,
      HW_FINISH_COMPLETE, false },
    { "{'text': 'x', 'input_tokens': 7, 'output_tokens': 9, 'total_tokens': 8}", "x", 7, 9,
      HW_FINISH_COMPLETE, false },
    { "{'text': 'x', 'total_tokens': 100}", "x", 3, 97, HW_FINISH_COMPLETE, true },
    { "{'text': 'x', 'finish': 'cut_off'}", "x", 3, 1, HW_FINISH_CUT_OFF, true },
    { "{'text': 'xENDy', 'finish': 'cut_off'}", "x", 3, 2, HW_FINISH_COMPLETE, true },
    { "{'text': 'xENDy', 'finish': 'refused'}", "xENDy", 3, 2, HW_FINISH_REFUSED, true },
    { "'a\\u0000b'", "a\uFFFD\uFFFDb", 3, 1, HW_FINISH_COMPLETE, true },
};

static void test_answer(void **state)
{
    const struct answer *want = *state;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_int_equal(ask("", say, want->name, -1, &reply, NULL), 0);
    assert_string_equal(reply.text, want->text);
    assert_int_equal(reply.finish, want->finish);
    assert_int_equal(reply.tokens.input, want->input);
    assert_int_equal(reply.tokens.output, want->output);
    assert_int_equal(reply.tokens.estimated, want->estimated);
}

#define PRICES(members) "'prices': {'callback': {" members "}}"
#define COUNTS(members) "{'text': 'x', 'input_tokens': 1000, 'output_tokens': 10, " members "}"
#define CACHING COUNTS("'cached_tokens': 700, 'cache_write_tokens': 200, 'reasoning_tokens': 4")

static const struct bill {
    const char *name;
    const char *settings;
    const char *reply;
    const char *cost;
} bills[] = {
    { "no prices", "", CACHING, "" },
    { "another model's", "'prices': {'openai:m': {'input': 1, 'output': 1}}", CACHING, "" },
    { "free", PRICES("'input': 0, 'output': 0"), CACHING, "0" },
    { "each kind at its own price",
      PRICES("'input': 3, 'output': 15, 'cached': 0.3, 'cache_write': 3.75"), CACHING, "0.00141" },
    { "the cache at the input's price", PRICES("'input': 3, 'output': 15"), CACHING, "0.00315" },
    { "nothing is rounded", PRICES("'input': 0, 'output': 0.000001"), CACHING, "0.00000000001" },
    { "no more is cached than was sent", PRICES("'input': 3, 'output': 0, 'cached': 1"),
      COUNTS("'cached_tokens': 5000, 'cache_write_tokens': 5000"), "0.001" },
    { "the most that there can be", PRICES("'input': 1000000, 'output': 999999.999999"),
      "{'text': 'x', 'input_tokens': 1000000000, 'output_tokens': 1000000000}", "1999999999.999" },
};

static void test_cost(void **state)
{
    const struct bill *want = *state;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_int_equal(ask(want->settings, say, want->reply, -1, &reply, NULL), 0);
    assert_string_equal(reply.cost.text, want->cost);
}

static const struct failure {
    const char *name;
    const char *json;
} failures[] = {
    { "no reply", NULL },
    { "JSON", "print(1)" },
    { "'text'", "['x']" },
    { "'finish_reason' is unknown", "{'text': 'x', 'finish_reason': 'length'}" },
    { "'finish' is not", "{'text': 'x', 'finish': 'length'}" },
    { "'input_tokens'", "{'text': 'x', 'input_tokens': -1}" },
};

static void test_failure(void **state)
{
    const struct failure *row = *state;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    hw_error err;
    assert_int_equal(ask("", say, row->json, -1, &reply, &err), -EIO);
    assert_string_equal(reply.error_type, "ModelFailed");
    assert_contains(err.message, row->name);
}

static void echo(hw_turn *turn, void *user_data)
{
    (void)user_data;
    HW_AUTO(hw_json) *request = parse_json(hw_turn_request(turn));
    assert_true(hw_json_has_text(hw_json_get(request, "stop"), "END"));
    hw_json_free(hw_json_take(request, "stop"));
    HW_AUTO_FREE char *printed = hw_json_print(request);
    HW_AUTO(hw_json) *text = hw_json_new_text(printed);
    HW_AUTO_FREE char *json = hw_json_print(text);
    assert_int_equal(hw_turn_reply(turn, json), 0);
}

static void test_request(void **state)
{
    (void)state;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_int_equal(ask("'name': 'openai:m', 'max_tokens': 40", echo, NULL, -1, &reply, NULL), 0);
    assert_same_json(reply.text, "{'system': '1234', 'max_tokens': 40, 'temperature': null,"
                                 "'messages': [{'role': 'user', 'content': '12345678'}]}");
}

static void wait_for_the_end(hw_turn *turn, void *user_data)
{
    (void)user_data;
    int cancel_fd = *(int *)hw_turn_run_data(turn);
    if (cancel_fd >= 0)
        hw_flag_raise(cancel_fd);
    while (!hw_turn_is_cancelled(turn))
        (void)usleep(1000);
    hw_turn_fail(turn, "gave up");
}

static void test_timeout_and_cancel(void **state)
{
    (void)state;
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    assert_int_equal(ask("'timeout': '5ms'", wait_for_the_end, NULL, -1, &reply, NULL), -ETIMEDOUT);
    assert_string_equal(reply.error_type, "ModelTimeout");
    assert_int_equal(ask("'idle_timeout': '5ms'", wait_for_the_end, NULL, -1, &reply, NULL),
                     -ETIMEDOUT);
    HW_AUTO_FD int flag = -1;
    assert_int_equal(hw_flag_new(&flag, NULL), 0);
    assert_int_equal(ask("", wait_for_the_end, NULL, flag, &reply, NULL), -ECANCELED);
    assert_string_equal(reply.error_type, "Cancelled");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_request),
        cmocka_unit_test(test_timeout_and_cancel),
    };
    return RUN_TABLE(test_answer, answers) + RUN_TABLE(test_failure, failures) +
           RUN_TABLE(test_cost, bills) + cmocka_run_group_tests(tests, NULL, NULL);
}
