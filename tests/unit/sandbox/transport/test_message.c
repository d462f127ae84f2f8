/* Which requests are well formed, and what is still known of those that are not. */
#include "sandbox/transport/channel.h"
#include "tools/quoted.h"

#define NOT_JSON "not valid JSON"
#define NO_TOOL "with a `tool` name"

static const struct request_case {
    const char *name;
    const char *text;
    const char *fault; /* NULL: it is accepted unchanged */
    const char *salvaged_tool;
} requests[] = {
    { "a call", "{'tool':'t','arguments':{'a':1},'ack':['x']}", NULL, NULL },
    { "no arguments", "{'tool':'t'}", NULL, NULL },
    { "an acknowledgement without a call", "{'ack':['x']}", NO_TOOL, NULL },
    { "exact values", "{'tool':'t','arguments':{'a':[9007199254740993,1.0,'x\\u0000y']}}", NULL,
      NULL },
    { "nothing", "", NOT_JSON, NULL },
    { "half a text", "{'tool':'t','arguments':{'a':", NOT_JSON, "t" },
    { "text after the end", "{'tool':'t'} x", NOT_JSON, NULL },
    { "NaN", "{'tool':'t','arguments':{'a':NaN}}", NOT_JSON, "t" },
    { "invalid UTF-8", "{'tool':'t','arguments':{'a':'\377'}}", NOT_JSON, "t" },
    { "a duplicate argument", "{'tool':'t','arguments':{'a':1,'a':2}}", NOT_JSON, "t" },
    { "two tools", "{'tool':'t','tool':'u','arguments':{}}", NOT_JSON, NULL },
    { "an empty list", "[]", NO_TOOL, NULL },
    { "an empty object", "{}", NO_TOOL, NULL },
    { "a tool that is no name", "{'tool':1}", NO_TOOL, NULL },
    { "a key in capitals", "{'TOOL':'t'}", NO_TOOL, NULL },
    { "arguments without a tool", "{'arguments':{},'ack':[]}", NO_TOOL, NULL },
    { "an unknown key", "{'tool':'t','arguments':{},'caller':'root'}", NO_TOOL, "t" },
    { "arguments in a list", "{'tool':'t','arguments':[1]}", "object", "t" },
    { "null arguments", "{'tool':'t','arguments':null}", "object", "t" },
    { "an acknowledgement that is no list", "{'tool':'t','ack':'x'}", "`ack` is a list", NULL },
};

static void test_request(void **state)
{
    const struct request_case *c = *state;
    HW_AUTO_FREE char *json = unquote(c->text);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, json);
    HW_AUTO(hw_json) *request = NULL;
    hw_error err = { "" };
    int rc = hw_message_parse_request(&text, &request, &err);
    assert_int_equal(rc, c->fault ? -EINVAL : 0);
    if (c->fault) {
        assert_contains(err.message, c->fault);
        assert_null(hw_json_get(request, "arguments"));
        assert_string_equal(hw_json_get_text(request, "tool", ""),
                            c->salvaged_tool ? c->salvaged_tool : "");
    } else {
        HW_AUTO_FREE char *printed = hw_json_print(request);
        assert_string_equal(printed, json);
    }
}

#define CALL "{\"tool\":\"t\",\"arguments\":{\"a\":"

/* The text is head, `count` times open, `count` times close, and tail. */
static const struct limit_case {
    const char *name;
    const char *head, *open, *close, *tail;
    size_t count;
    int want;
    const char *fault;
} limits[] = {
    { "the deepest value", CALL, "[", "]", "}}", 100, 0, "" },
    { "one level deeper", CALL, "[", "]", "}}", 101, -E2BIG, "" },
    { "many values", CALL "[", "0,", "", "0]}}", 200000, 0, "" },
    { "the most acknowledgements", "{\"tool\":\"t\",\"ack\":[", "\"x\",", "", "\"x\"]}", 4095, 0,
      "" },
    { "one more", "{\"tool\":\"t\",\"ack\":[", "\"x\",", "", "\"x\"]}", 4096, -EINVAL,
      "up to 4096" },
};

static void test_limit(void **state)
{
    const struct limit_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, c->head);
    for (size_t i = 0; i < 2 * c->count; i++)
        hw_buf_add_text(&text, i < c->count ? c->open : c->close);
    hw_buf_add_text(&text, c->tail);
    HW_AUTO(hw_json) *request = NULL;
    hw_error err = { "" };
    assert_int_equal(hw_message_parse_request(&text, &request, &err), c->want);
    assert_contains(err.message, c->fault);
}

int main(void)
{
    return RUN_TABLE(test_request, requests) + RUN_TABLE(test_limit, limits);
}
