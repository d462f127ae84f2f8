#include "agent/model/error_reply.h"

#include "agent/model/client.h"
#include "fixture.h"

#define SAYS(message) "{'error': {'message': '" message "'}}"
#define CODED(code, message) "{'error': {'code': '" code "', 'message': '" message "'}}"
#define TYPED(type, message) "{'error': {'type': '" type "', 'message': '" message "'}}"
#define DETAILED(code) "{'error': {'message': 'x', 'details': {'error_code': '" code "'}}}"
#define GOOGLES(details)                                                                           \
    "[{'error': {'code': 429, 'message': 'You exceeded your current quota, please check your "     \
    "plan and billing details.', 'details': [" details "]}}]"
#define VIOLATES(quota) "{'violations': [{'quotaId': 'GenerateRequests" quota "'}]}"
#define IN_STREAM HW_STATUS_IN_STREAM

static const struct row {
    const char *name;
    long status;
    const char *body;
    hw_model_fault fault;
    unsigned quirks;
    hw_finish finish;
    bool passing, cap_too_high;
    const char *message;
    int64_t wait_ms, window;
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
    { "wrong path", 404, "404 page not found", HW_FAULT_BAD_REPLY, HW_QUIRK_RESPONSES,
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
      HW_FAULT_REJECTED, .quirks = HW_QUIRK_COMPLETION_TOKENS },
    { "stop, named only by param", 400,
      "{'error': {'code': 'unsupported_parameter', 'param': 'stop'}}", HW_FAULT_REJECTED,
      .quirks = HW_QUIRK_NO_STOP },
    { "temperature", 400, SAYS("`temperature` is deprecated for this model."), HW_FAULT_REJECTED,
      .quirks = HW_QUIRK_NO_TEMPERATURE },
    { "a wrong temperature is the user's to mend", 400, SAYS("temperature: range: 0..1"),
      .fault = HW_FAULT_REJECTED },
    { "filtered", 400, CODED("content_filter", "x"), HW_FAULT_REJECTED,
      .finish = HW_FINISH_REFUSED },
    { "all spent on reasoning", 400, SAYS("Could not finish the message because max_tokens"),
      HW_FAULT_REJECTED, .finish = HW_FINISH_CUT_OFF },

    { "Anthropic: the tier's spend cap", 429, DETAILED("enforced_spend_limit_reached"),
      .fault = HW_FAULT_QUOTA },
    { "Anthropic: the contract's", 429, DETAILED("contract_spend_limit_reached"),
      .fault = HW_FAULT_QUOTA },
    { "Anthropic: the user's own", 400, SAYS("You have reached your specified API usage limits."),
      .fault = HW_FAULT_QUOTA },
    { "Anthropic: a workspace's", 400, SAYS("You have reached your workspace API usage limits."),
      .fault = HW_FAULT_QUOTA },
    { "Anthropic: growing too fast", 429, DETAILED("ramp_limit_exceeded"), HW_FAULT_RATE,
      .passing = true },
    { "OpenAI: a project's spend cap", 429, CODED("project_spend_limit_exceeded", "x"),
      .fault = HW_FAULT_QUOTA },
    { "no credit for so high a cap", 402, SAYS("requires more credits, or fewer max_tokens"),
      HW_FAULT_QUOTA, .cap_too_high = true },
    { "Gemini: a minute's quota", 429, GOOGLES(VIOLATES("PerMinute") ", {'retryDelay': '37.5s'}"),
      HW_FAULT_RATE, .passing = true, .wait_ms = 37500 },
    { "Gemini: a day's", 429, GOOGLES(VIOLATES("PerDay") ", {'retryDelay': '3s'}"),
      .fault = HW_FAULT_QUOTA },
    { "a wait in words", 429, SAYS("Please try again in 1m2.5s. Visit"), HW_FAULT_RATE,
      .passing = true, .wait_ms = 62500 },
    { "a short one", 429, SAYS("Please try again in 20ms."), HW_FAULT_RATE, .passing = true,
      .wait_ms = 20 },
    { "Azure: a wait", 429, SAYS("Please retry after 6 seconds."), HW_FAULT_RATE, .passing = true,
      .wait_ms = 6000 },
    { "a wait as a member", 503, "{'error': {'retry_after': 2}}", HW_FAULT_UNAVAILABLE,
      .passing = true, .wait_ms = 2000 },
    { "an endless wait", 429, SAYS("retry in 99999999999999999999999h"), HW_FAULT_RATE,
      .passing = true, .wait_ms = 1000000000000 },
    { "no wait", 429, SAYS("try again in a while"), HW_FAULT_RATE, .passing = true },

    { "OpenAI: Responses only", 404, SAYS("This model is only supported in v1/responses"),
      HW_FAULT_UNKNOWN_MODEL, .quirks = HW_QUIRK_RESPONSES },
    { "OpenAI: no chat", 404, SAYS("This is not a chat model"), HW_FAULT_UNKNOWN_MODEL,
      .quirks = HW_QUIRK_RESPONSES },
    { "Azure: Responses only", 400, SAYS("The chatCompletion operation does not work with x"),
      HW_FAULT_REJECTED, .quirks = HW_QUIRK_RESPONSES },
    { "stream_options", 422, "{'detail': [{'loc': ['body', 'stream_options']}]}", HW_FAULT_REJECTED,
      .quirks = HW_QUIRK_NO_STREAM_OPTIONS },
    { "a member that is not named", 400, SAYS("Extra inputs are not permitted"), HW_FAULT_REJECTED,
      .quirks = HW_QUIRK_NO_STREAM_OPTIONS | HW_QUIRK_NO_CACHE },
    { "OpenAI: not verified", 400, CODED("unsupported_value", "must be verified to stream this"),
      HW_FAULT_REJECTED, .quirks = HW_QUIRK_NO_STREAM },
    { "no streams, as a server's error", 501, SAYS("Streaming is not implemented"),
      HW_FAULT_UNAVAILABLE, HW_QUIRK_NO_STREAM, .passing = true },
    { "upstream is no stream", 400, SAYS("not supported upstream"), .fault = HW_FAULT_REJECTED },
    { "cache_control", 400, SAYS("system.0.cache_control: no such thing"), HW_FAULT_REJECTED,
      .quirks = HW_QUIRK_NO_CACHE },
    { "llama.cpp: no images", 500, SAYS("image input is not supported"), HW_FAULT_UNAVAILABLE,
      HW_QUIRK_NO_IMAGES, .passing = true },

    { "OpenAI: its window", 400, SAYS("maximum context length is 8192 tokens"), HW_FAULT_CONTEXT,
      .window = 8192 },
    { "Anthropic: its window", 400, SAYS("prompt is too long: 200001 tokens > 200000 maximum"),
      HW_FAULT_CONTEXT, .window = 200000 },
    { "llama.cpp: its window", 400, "{'error': {'message': 'context size', 'n_ctx': 4096}}",
      HW_FAULT_CONTEXT, .window = 4096 },

    { "overloaded in a stream", IN_STREAM, TYPED("overloaded_error", "x"), HW_FAULT_UNAVAILABLE,
      .passing = true },
    { "anything in a stream", IN_STREAM, SAYS("x"), HW_FAULT_UNAVAILABLE, .passing = true },
    { "a rate in a stream", IN_STREAM, "{'code': 'rate_limit_exceeded', 'message': 'x'}",
      HW_FAULT_RATE, .passing = true },
    { "a quota in a stream", IN_STREAM, CODED("insufficient_quota", "x"), .fault = HW_FAULT_QUOTA },
    { "a bad image in a stream", IN_STREAM, CODED("image_too_large", "x"),
      .fault = HW_FAULT_REJECTED },
    { "a refusal in a stream", IN_STREAM, CODED("bio_policy", "x"), HW_FAULT_REJECTED,
      .finish = HW_FINISH_REFUSED },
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
    assert_int_equal(got.quirks, want->quirks);
    assert_int_equal(got.cap_too_high, want->cap_too_high);
    assert_int_equal(got.finish, want->finish);
    assert_int_equal(got.wait_ms, want->wait_ms);
    assert_int_equal(got.window, want->window);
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
