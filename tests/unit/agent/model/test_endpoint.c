/* Addresses are only worked out here: nothing is contacted. */
#include "agent/model/client.h"

#include "fixture.h"

#define AUTO_ENDPOINT __attribute__((cleanup(hw_model_endpoint_clear))) hw_model_endpoint
#define AT(url) "'base_url': '" url "'"
#define OWN_KEY ", 'api_key_env': 'OWN_KEY'"

static void set_keys(void)
{
    forget_providers();
    set_variable("OPENAI_API_KEY", "openai");
    set_variable("ANTHROPIC_API_KEY", " anthropic\r\n");
    set_variable("OWN_KEY", "own");
    set_variable("BROKEN_KEY", "HUSH\nX-Other: 1");
    set_variable("BLANK_KEY", " ");
}

static const struct route {
    const char *name;
    const char *model;
    const char *settings;
    const char *url;
    const char *key;
} routes[] = {
    { "OpenAI", "openai:m", "", "https://api.openai.com/v1/chat/completions", "openai" },
    { "Anthropic", "anthropic:m", "", "https://api.anthropic.com/v1/messages", "anthropic" },
    { "a trailing slash", "openai:m", AT("http://LOCALHOST:1/v1/"),
      "http://LOCALHOST:1/v1/chat/completions", "openai" },
    { "the whole address", "openai:m", AT("http://[::1]:1/v1/chat/completions"),
      "http://[::1]:1/v1/chat/completions", "openai" },
    { "the Responses API by its address", "openai:m", AT("https://g.test/v1/responses/"),
      "https://g.test/v1/responses", "openai" },
    { "the Responses API by the setting", "openai:m",
      AT("https://g.test/v1/chat/completions?v=1") ", 'api': 'responses'",
      "https://g.test/v1/responses?v=1", "openai" },
    { "a version that is there already", "anthropic:m", AT("http://127.0.0.2/v1"),
      "http://127.0.0.2/v1/messages", "anthropic" },
    { "a path that only ends alike", "anthropic:m", AT("https://g.test/dev1"),
      "https://g.test/dev1/v1/messages", "anthropic" },
    { "a query", "openai:m", AT("HTTPS://g.test/d%20e?api-version=1"),
      "https://g.test/d%20e/chat/completions?api-version=1", "openai" },
    { "plain http to another machine", "openai:m", AT("http://g.test"),
      "http://g.test/chat/completions", NULL },
    { "a host that only starts like loopback", "openai:m", AT("http://127.0.0.1.g.test"),
      "http://127.0.0.1.g.test/chat/completions", NULL },
    { "a user that looks like loopback", "anthropic:m", AT("http://localhost:1@g.test"),
      "http://localhost:1@g.test/v1/messages", NULL },
    { "a server's own key may go in the clear", "openai:m", AT("http://g.test") OWN_KEY,
      "http://g.test/chat/completions", "own" },
    { "a named key does not go to the other provider", "anthropic:m", "'name': 'openai:m'" OWN_KEY,
      "https://api.anthropic.com/v1/messages", "anthropic" },
};

static void test_route(void **state)
{
    const struct route *want = *state;
    set_keys();
    HW_AUTO(hw_config) *config = new_config(want->settings);
    AUTO_ENDPOINT endpoint = { 0 };
    assert_int_equal(hw_model_endpoint_init(&endpoint, &config->model, want->model, NULL), 0);
    assert_string_equal(endpoint.route.url, want->url);
    assert_string_equal(endpoint.key ? endpoint.key : "none", want->key ? want->key : "none");
    assert_int_equal(endpoint.is_home, strstr(want->url, "//api.") != NULL);
}

static void test_server_from_the_environment_needs_no_key(void **state)
{
    (void)state;
    forget_providers();
    set_variable("OPENAI_BASE_URL", "http://me:HUSH@localhost:1/v1?key=HUSH");
    HW_AUTO(hw_config) *config = new_config("");
    AUTO_ENDPOINT endpoint = { 0 };
    assert_int_equal(hw_model_endpoint_init(&endpoint, &config->model, "openai:a/b:3b", NULL), 0);
    assert_string_equal(endpoint.id, "a/b:3b");
    assert_string_equal(endpoint.route.shown_url, "http://localhost:1/v1/chat/completions");
    assert_null(endpoint.key);
}

#define GATEWAY AT("https://g.test") ", "
#define VERSION "anthropic-version: 2023-06-01|"

static const struct sending {
    const char *name;
    const char *model;
    const char *settings;
    const char *unset;
    const char *want; /* after the two that every request has */
} sendings[] = {
    { "a key comes before a token", "anthropic:m", "", NULL, VERSION "x-api-key: anthropic|" },
    { "a token", "anthropic:m", "", "ANTHROPIC_API_KEY", VERSION "Authorization: Bearer token|" },
    { "a token that is named", "anthropic:m", "'api_key_env': 'ANTHROPIC_AUTH_TOKEN'", NULL,
      VERSION "Authorization: Bearer token|" },
    { "no token over plain http", "anthropic:m", AT("http://g.test"), "ANTHROPIC_API_KEY",
      VERSION },
    { "no token for the other provider", "openai:m", GATEWAY "'stream': true", "OPENAI_API_KEY",
      "" },
    { "Azure does not get OpenAI's key", "openai:m", GATEWAY "'headers': {'API-Key': 'azure'}",
      NULL, "API-Key: azure|" },
    { "a gateway's key beside one that is named", "openai:m",
      GATEWAY "'headers': {'x-api-key': 'g'}" OWN_KEY, NULL,
      "Authorization: Bearer own|x-api-key: g|" },
    { "a key in the headers is enough", "openai:m", "'headers': {'Authorization': 'Bearer h'}",
      "OPENAI_API_KEY", "Authorization: Bearer h|" },
    { "one stands in for ours", "anthropic:m", "'headers': {'Anthropic-Version': 'new'}", NULL,
      "x-api-key: anthropic|Anthropic-Version: new|" },
    { "none goes to the other provider", "openai:m",
      "'name': 'anthropic:m', 'headers': {'x-api-key': 'a'}", NULL,
      "Authorization: Bearer openai|" },
};

static void test_headers(void **state)
{
    const struct sending *row = *state;
    set_keys();
    set_variable("ANTHROPIC_AUTH_TOKEN", "token");
    if (row->unset)
        set_variable(row->unset, NULL);
    HW_AUTO(hw_config) *config = new_config(row->settings);
    AUTO_ENDPOINT endpoint = { 0 };
    assert_int_equal(hw_model_endpoint_init(&endpoint, &config->model, row->model, NULL), 0);
    HW_AUTO_BUF hw_buf sent = { 0 };
    for (const char **header = endpoint.headers + 2; *header; header++)
        hw_buf_printf(&sent, "%s|", *header);
    assert_string_equal(hw_buf_text(&sent), row->want);
}

#define NAMED "'name': 'openai:m', "

static const struct refusal {
    const char *name;
    const char *want;
} refusals[] = {
    { "", "pass --model or set model.name" },
    { "'name': 'gpt-5'", "model.name: expected openai:NAME or anthropic:NAME" },
    { "'name': 'ollama:llama3'", "write openai:NAME and set model.base_url" },
    { "'name': 'openai:'", "expected openai:NAME" },
    { "'name': 'anthropic:m'", "ANTHROPIC_API_KEY" },
    { NAMED "'base_url': 'localhost:11434'", "URL" },
    { NAMED "'base_url': 'http://localhost:HUSH'", "model.base_url…URL" },
    { NAMED "'api_key_env': 'sk-HUSH'", "variable" },
    { NAMED "'api_key_env': 'gsk_HUSH'", "not the key" },
    { NAMED "'api_key_env': 'BLANK_KEY'", "names BLANK_KEY; set it" },
    { NAMED "'api_key_env': 'BROKEN_KEY'", "key" },
    { NAMED "'api_key_env': 'OPENAI_API_KEY', " AT("http://g.test"), "plain http" },
    { NAMED "'headers': {'X-A': 'HUSH\\nX-B: 1'}", "line break" },
    { NAMED "'headers': {'X A': '1'}", "model.headers" },
    { NAMED "'api': 'completions'", "responses" },
    { NAMED "'prices': {'input': 1, 'output': 2}", "under their model's name" },
    { NAMED "'prices': {'openai:m': {'input': 1}}", "output" },
    { NAMED "'prices': {'openai:m': {'input': -1, 'output': 1}}", "input" },
    { NAMED "'temperature': 3", "must be from 0 to 2" },
    { NAMED "'max_tokens': 0", "must be from 1 to" },
    { NAMED "'extra_body': {'stream': true}", "model.extra_body.stream: Hatchway sets this" },
    { NAMED "'extra_body': {'max_completion_tokens': 1}", "set model.max_tokens" },
};

static void test_refusal(void **state)
{
    const struct refusal *row = *state;
    set_keys();
    set_variable("ANTHROPIC_API_KEY", NULL);
    HW_AUTO(hw_config) *config = NULL;
    HW_AUTO(hw_model) *model = NULL;
    hw_error err = { "" };
    int rc = try_config(row->name, NULL, NULL, &config, &err);
    assert_int_equal(rc < 0 ? rc : hw_model_new(config, NULL, &model, &err), -EINVAL);
    assert_contains(err.message, row->want);
    assert_null(strstr(err.message, "HUSH"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_server_from_the_environment_needs_no_key),
    };
    return RUN_TABLE(test_route, routes) + RUN_TABLE(test_headers, sendings) +
           RUN_TABLE(test_refusal, refusals) + cmocka_run_group_tests(tests, NULL, NULL);
}
