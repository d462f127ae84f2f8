/* From settings and arguments to a request, which is never sent. */
#include "config/fixture.h"
#include "tools/http/http.h"

static hw_config *config_of(const char *url, const char *more)
{
    HW_AUTO_FREE char *yaml =
        hw_format("tools:\n  t:\n    http:\n      url: '%s'\n      %s\n", url, more ? more : "");
    return load_config(yaml);
}

static const struct fill_case {
    const char *arguments;
    const char *url; /* after https://a.test */
    const char *want;
    int rc;
    const char *more;
} fills[] = {
    { "{\"a\": \"x/y?z#@ \\u00e9\"}", "/o/{a}", "/o/x%2Fy%3Fz%23%40%20%C3%A9", 0, NULL },
    { "{\"a\": \"%2e%2e\"}", "/o/{a}", "/o/%252e%252e", 0, NULL },
    { "{\"a\": \"x\\u0000\\r\\n\"}", "/o/{a}", "/o/x%00%0D%0A", 0, NULL },
    { "{\"a\": \"{caller}\"}", "/o/{a}", "/o/%7Bcaller%7D", 0, NULL },
    { "{\"a\": \"x..y\", \"b\": 1.0}", "/{a}/{b}/{a}", "/x..y/1.0/x..y", 0, NULL },
    { "{\"a\": \"..\"}", "/o/{a}", "'..'", -EINVAL, NULL },
    { "{\"a\": \".\"}", "/o/{a}/x", "'..'", -EINVAL, NULL },
    { "{\"a\": \"x/../y\"}", "/o/{a}", "'..'", -EINVAL, NULL },
    { "{\"a\": \"..\\\\y\"}", "/o/{a}", "'..'", -EINVAL, NULL },
    { "{\"a\": \"..;\"}", "/o/{a}", "'..'", -EINVAL, NULL },
    { "{\"a\": \".\", \"b\": \".\"}", "/o/{a}{b}?x=1", "'..'", -EINVAL, NULL },
    { "{\"a\": \"\"}", "/o/{a}", "empty", -EINVAL, NULL },
    { "{\"a\": \"/\"}", "/o/{a}", "empty", -EINVAL, NULL },
    { "{\"a\": null}", "/o/{a}", "a: is required", -EINVAL, NULL },
    { "{\"a\": [1]}", "/o/{a}", "a: …string", -EINVAL, NULL },
    { "{\"a\": \"x&t=2\"}", "/?t=1&q={a}", "/?t=1&q=x%26t%3D2", 0, NULL },
    { "{}", "/?q={a}&t=1", "/?t=1", 0, NULL },
    { "{\"b&c\": [1, true], \"d\": null, \"e\": \"\"}", "/", "/?b%26c=1&b%26c=true&e=", 0, NULL },
    { "{\"b\": {}}", "/", "b: …query", -EINVAL, NULL },
    { "{\"T[]\": 2}", "/?t={context.id}", "URL", -EINVAL, NULL },
    { "{\"caller\": 1}", "/{caller}/{context.id}", "/ada/7?caller=1", 0, NULL },
    { "{\"context.x\": 1}", "/?t={context.x}", "needs context.x", -EACCES, NULL },
    { "{}", "/", "line break", -EACCES, "headers: {X-T: '{context.lines}'}" },
    { "{}", "/", "/|X-T: ada c1", 0, "headers: {X-T: '{caller} {call.id}'}" },
    { "{\"a\": 1, \"b\": [1.0, null]}", "/{a}",
      "/1|Content-Type: application/json{\"b\":[1.0,null]}", 0, "method: PUT" },
};

static void test_fill(void **state)
{
    const struct fill_case *c = *state;
    HW_AUTO_FREE char *url = hw_format("https://a.test%s", c->url);
    HW_AUTO(hw_config) *config = config_of(url, c->more);
    assert_ok(hw_template_check(config, config->tools, &err));
    HW_AUTO(hw_json) *arguments = parse_json(c->arguments);
    HW_AUTO(hw_json) *context = parse_json("{\"id\": 7, \"lines\": \"a\\r\\nX: y\"}");
    hw_principal principal = { .caller = "ada", .context = context };
    hw_invocation invocation = { .principal = &principal, .call_id = "c1" };
    HW_AUTO_OUTGOING hw_outgoing request = { 0 };
    hw_error why = { "" };
    assert_int_equal(hw_template_fill(config->tools, &invocation, arguments, &request, &why),
                     c->rc);
    if (c->rc < 0) {
        assert_contains(why.message, c->want);
        return;
    }
    HW_AUTO_BUF hw_buf got = { 0 };
    hw_buf_add_text(&got, request.url.text.data + strlen("https://a.test"));
    for (char **line = request.headers.lines; *line; line++)
        hw_buf_printf(&got, "|%s", *line);
    hw_buf_add_text(&got, hw_buf_text(&request.body));
    assert_string_equal(hw_buf_text(&got), c->want);
}

#define AT_URL "h.yaml:4: tools.t.http.url: "
#define AT_HEADER "h.yaml:5: tools.t.http.headers."

static const struct refusal_case {
    const char *url;
    const char *more;
    const char *want;
} refusals[] = {
    { "{a}://a.test/HUSH", NULL, AT_URL "…placeholder" },
    { "https://{a}.a.test/HUSH", NULL, AT_URL "…placeholder" },
    { "https://a.test:{a}/HUSH", NULL, AT_URL "…placeholder" },
    { "https://a.test{a}", NULL, AT_URL "…placeholder" },
    { "https://a.test/?{a}", NULL, AT_URL "…placeholder" },
    { "https://a.test/?k=HUSH&{a}=1", NULL, AT_URL "…placeholder" },
    { "https:///{a}", NULL, AT_URL "expected a URL" },
    { "https:/{a}/x://y", NULL, AT_URL "expected a URL" },
    { "{a}", NULL, AT_URL "expected a URL" },
    { "https://a.test/%2{a}", NULL, AT_URL "a literal %" },
    { "https://a.test/{a", NULL, AT_URL "a literal {" },
    { "https://a.test/#{a}", NULL, AT_URL "a literal #" },
    { "https://a.test/{a}/..", NULL, AT_URL "…path" },
    { "https://u:HUSH@a.test/", NULL, AT_URL "…URL…user" },
    { "ftp://a.test/HUSH", NULL, AT_URL "…URL…http" },
    { "https://a.test/{di}", "\n    parameters: {properties: {id: {}}}", "did you mean {id}?" },
    { "https://a.test/{caller}", "\n    parameters: {properties: {caller: {}}}", "rename" },
    { "https://a.test/", "headers: {X-A: 'HUSH {a}'}", AT_HEADER "X-A: an argument cannot" },
    { "https://a.test/", "headers: {X-A: \"HUSH\\n\"}", AT_HEADER "X-A: the header X-A holds" },
    { "https://a.test/", "headers: {host: HUSH}", AT_HEADER "host: the header host is" },
    { "https://a.test/", "headers: {'{a}': HUSH}", "name…word" },
    { "https://a.test/", "headers: {A: HUSH, a: HUSH}", "given twice" },
};

static void test_refusal(void **state)
{
    const struct refusal_case *c = *state;
    HW_AUTO(hw_config) *config = config_of(c->url, c->more);
    hw_error why = { "" };
    assert_int_equal(hw_template_check(config, config->tools, &why), -EINVAL);
    assert_contains(why.message, c->want);
    assert_null(strstr(why.message, "HUSH"));
}

static const struct secret_case {
    const char *url;
    const char *more;
    const char *want;
} secrets[] = {
    { "https://a.test/bot${HW_KEY}/{a}?format=detailed", NULL, "from-the-env|" },
    { "${HW_HOOK}", NULL, "/hooks/T0/B0|" },
    { "https://a.test/?api_key=literal&key={a}", NULL, "literal|" },
    { "https://a.test/", "headers: {Authorization: Bearer abcd, Accept: application/json}",
      "Bearer abcd|abcd|" },
    { "https://a.test/", "headers: {X-Key: '{caller}:${HW_KEY}'}", "from-the-env|" },
};

static void test_secrets(void **state)
{
    const struct secret_case *c = *state;
    HW_AUTO(hw_config) *config = config_of(c->url, c->more);
    assert_list(config->tools->http.secrets, c->want);
}

static int run(void)
{
    return RUN_TABLE(test_fill, fills) | RUN_TABLE(test_refusal, refusals) |
           RUN_TABLE(test_secrets, secrets);
}

int main(void)
{
    return clearenv() || setenv("HW_KEY", "from-the-env", 1) ||
           setenv("HW_HOOK", "https://a.test/hooks/T0/B0", 1) || in_scratch_folder(run);
}
