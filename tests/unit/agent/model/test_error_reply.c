#include "agent/model/client.h"

#include "fixture.h"

#define SAYS(message) "{'error': {'message': '" message "'}}"
#define CODED(code, message) "{'error': {'code': '" code "', 'message': '" message "'}}"
#define TYPED(type, message) "{'error': {'type': '" type "', 'message': '" message "'}}"

static const struct row {
    const char *name;
    long status;
    const char *body;
    hw_model_fault fault;
    unsigned quirk;
    hw_finish finish;
    bool passing, cap_too_high;
    const char *message;
} rows[] = {
    { "bad key", 401, TYPED("authentication_error", "invalid x-api-key"), HW_FAULT_BAD_KEY,
      .message = "invalid x-api-key" },
    { "vLLM: bad key", 401, "{'error': 'Unauthorized'}", HW_FAULT_BAD_KEY,
      .message = "Unauthorized" },
    { "key without permission", 403, TYPED("permission_error", "no"), .fault = HW_FAULT_BAD_KEY },
    { "OpenAI: model closed to the project", 403, CODED("model_not_found", "no access"),
      .fault = HW_FAULT_UNKNOWN_MODEL },
    { "Anthropic: unknown model", 404, TYPED("not_found_error", "model: x"),
      .fault = HW_FAULT_UNKNOWN_MODEL },
    { "Ollama: unknown model", 404, SAYS("model x not found, try pulling it first"),
      .fault = HW_FAULT_UNKNOWN_MODEL },
    { "vLLM: unknown model", 404, "{'object': 'error', 'message': 'The model `x` does not exist.'}",
      HW_FAULT_UNKNOWN_MODEL, .message = "The model `x` does not exist." },
    { "wrong path", 404, "404 page not found", HW_FAULT_BAD_REPLY,
      .message = "404 page not found" },
    { "redirect", 308, "", .fault = HW_FAULT_BAD_REPLY },
    { "a login page", 200, "\n<html>model</html>", HW_FAULT_BAD_REPLY, .message = "a web page" },

    { "OpenAI: context", 400, CODED("context_length_exceeded", "x"), .fault = HW_FAULT_CONTEXT },
    { "Anthropic: context", 400, SAYS("prompt is too long: 9 tokens > 8 maximum"),
      .fault = HW_FAULT_CONTEXT },
    { "llama.cpp: context", 400, SAYS("request (9 tokens) exceeds the available context size"),
      .fault = HW_FAULT_CONTEXT },
    { "context, as a server's error", 500, SAYS("Context size has been exceeded."),
      .fault = HW_FAULT_CONTEXT },
    { "too many bytes", 413, "", .fault = HW_FAULT_CONTEXT },
    { "vLLM: no room for the cap", 400,
      SAYS("maximum context length is 9 tokens. However, you requested 8 output tokens"),
      HW_FAULT_CONTEXT, .cap_too_high = true },
    { "Anthropic: cap", 400, SAYS("max_tokens: 9 > 8, which is the maximum allowed number"),
      HW_FAULT_REJECTED, .cap_too_high = true },
    { "OpenAI: cap", 400, SAYS("max_tokens is too large: 9. This model supports at most 8"),
      HW_FAULT_REJECTED, .cap_too_high = true },

    { "rate", 429, CODED("rate_limit_exceeded", "x"), HW_FAULT_RATE, .passing = true },
    { "quota", 429, CODED("insufficient_quota", "x"), .fault = HW_FAULT_QUOTA },
    { "credit", 400, SAYS("Your credit balance is too low"), .fault = HW_FAULT_QUOTA },
    { "payment", 402, "", .fault = HW_FAULT_QUOTA },
    { "overloaded", 529, TYPED("overloaded_error", "x"), HW_FAULT_UNAVAILABLE, .passing = true },
    { "llama.cpp: loading", 503, SAYS("Loading model"), HW_FAULT_UNAVAILABLE, .passing = true },
    { "a gateway's error under 200", 200, "{'error': {'code': 502, 'message': 'x'}}",
      HW_FAULT_UNAVAILABLE, .passing = true },

    { "max_tokens", 400, SAYS("Unsupported parameter: max_tokens. Use max_completion_tokens"),
      HW_FAULT_REJECTED, .quirk = HW_QUIRK_COMPLETION_TOKENS },
    { "stop, named only by param", 400,
      "{'error': {'code': 'unsupported_parameter', 'param': 'stop'}}", HW_FAULT_REJECTED,
      .quirk = HW_QUIRK_NO_STOP },
    { "temperature", 400, SAYS("`temperature` is deprecated for this model."), HW_FAULT_REJECTED,
      .quirk = HW_QUIRK_NO_TEMPERATURE },
    { "a wrong temperature is the user's to mend", 400, SAYS("temperature: range: 0..1"),
      .fault = HW_FAULT_REJECTED },
    { "filtered", 400, CODED("content_filter", "x"), HW_FAULT_REJECTED,
      .finish = HW_FINISH_REFUSED },
    { "all spent on reasoning", 400, SAYS("Could not finish the message because max_tokens"),
      HW_FAULT_REJECTED, .finish = HW_FINISH_CUT_OFF },
};

static void test_refusal(void **state)
{
    const struct row *want = *state;
    HW_AUTO_FREE char *body = with_quotes(want->body);
    HW_AUTO(hw_json) *json = NULL;
    (void)hw_json_parse_text(body, &json, NULL);
    hw_error_reply got;
    hw_error_reply_read(want->status, json, body, &got);
    assert_int_equal(got.fault, want->fault);
    assert_int_equal(got.passing, want->passing);
    assert_int_equal(got.quirk, want->quirk);
    assert_int_equal(got.cap_too_high, want->cap_too_high);
    assert_int_equal(got.finish, want->finish);
    if (want->message)
        assert_string_equal(got.message, want->message);
}

#define NOON_MS INT64_C(1767268800000) /* on 1 January 2026 */

static const struct wait {
    const char *name;
    int64_t ms;
} waits[] = {
    { "Retry-After: 7", 7000 },
    { "retry-after: 0", 0 },
    { "Retry-After: 1.2509", 1250 },
    { "Retry-After: 9\nRetry-After-Ms: 20.5", 20 },
    { "Retry-After: 9\nRetry-After-Ms: soon", 9000 },
    { "Retry-After: Thu, 01 Jan 2026 12:00:30 GMT", 30000 },
    { "Retry-After: Thu, 01 Jan 2026 11:59:59 GMT", -1000 },
    { "Retry-After: 99999999999999999999999999", 1000000000000 },
    { "Retry-After: -5", -1 },
    { "Retry-After: soon", -1 },
    { "Server: x", -1 },
};

static void test_retry_after(void **state)
{
    const struct wait *want = *state;
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    hw_buf_printf(&response.headers, "HTTP/1.1 429\r\n%s\r\n\r\n", want->name);
    assert_int_equal(hw_retry_after_ms(&response, NOON_MS), want->ms);
}

static void test_backoff_doubles_up_to_a_limit(void **state)
{
    (void)state;
    assert_in_range(hw_backoff_ms(0), 375, 500);
    assert_in_range(hw_backoff_ms(2), 1500, 2000);
    assert_in_range(hw_backoff_ms(99), 6000, 8000);
}

static const struct echo {
    const char *name;
    const char *want;
} echoes[] = {
    { "key: sk-0123456789abcdef.", "key: [redacted]." },
    { "sk-012345***89abcdef", "[redacted]***[redacted]" },
    { "sk-0***cdef", "sk-0***cdef" },
    { "", "" },
};

static void test_echoed_key_is_hidden(void **state)
{
    const struct echo *echo = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_hide_key(&text, echo->name, "sk-0123456789abcdef", 8);
    assert_string_equal(hw_buf_text(&text), echo->want);
}

static void test_long_detail_leaves_room_for_the_cure(void **state)
{
    (void)state;
    HW_AUTO_FREE char *detail = hw_format("\033[2J\n%5000s", "x");
    HW_AUTO_REPLY hw_model_reply reply = { 0 };
    hw_error err;
    assert_int_equal(hw_fault_report(HW_FAULT_TIMEOUT, detail, &reply, &err), -ETIMEDOUT);
    assert_string_equal(reply.error_type, "ModelTimeout");
    assert_contains(err.message, "...); raise model.timeout");
    assert_null(strpbrk(err.message, "\033\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_backoff_doubles_up_to_a_limit),
        cmocka_unit_test(test_long_detail_leaves_room_for_the_cure),
    };
    return RUN_TABLE(test_refusal, rows) + RUN_TABLE(test_retry_after, waits) +
           RUN_TABLE(test_echoed_key_is_hidden, echoes) + cmocka_run_group_tests(tests, NULL, NULL);
}
