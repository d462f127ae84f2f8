#include <sys/stat.h>

#include "fixture.h"

#define SERVER(members) "mcpServers: {s: {" members "}}"
#define REMOTE "url: 'https://example.com/mcp'"

static const struct refusal_case {
    const char *name;
    const char *yaml;
    const char *message;
} refusals[] = {
    { "neither way", SERVER(""), "either 'command'" },
    { "both ways", SERVER("command: x, " REMOTE), "either 'command'" },
    { "a command line", SERVER("command: npx -y x"), "[\"npx\", \"-y\", \"x\"]" },
    { "args as text", SERVER("command: x, args: -y"), "expected a list" },
    { "the wrong type", SERVER("command: x, type: http"), "does not go with 'command'" },
    { "the old transport", SERVER(REMOTE ", type: sse"), "write 'type: http'" },
    { "env with a url", SERVER(REMOTE ", env: {A: b}"), "under 'headers'" },
    { "headers with a command", SERVER("command: x, headers: {A: b}"), "use 'env'" },
    { "a line break in a header", SERVER(REMOTE ", headers: {A: \"b\\r\\nC: d\"}"), "line break" },
    { "a colon in a header's name", SERVER(REMOTE ", headers: {'A: b': c}"), "name of a header" },
    { "one of our headers", SERVER(REMOTE ", headers: {MCP-Session-Id: x}"), "sets this header" },
    { "a misspelt key", SERVER("command: x, exlude: [a]"), "did you mean 'exclude'" },
    { "a key that is not harmless", SERVER("command: x, sandboxEnabled: true"), "unknown setting" },
    { "trust as text", SERVER("command: x, trust_annotations: 'no'"), "true or false" },
    { "a missing envFile", SERVER("command: x, envFile: nowhere"), "nowhere" },
    { "a broken envFile", SERVER("command: x, envFile: h.yaml"), "h.yaml:1: expected NAME=value" },
    { "both names", SERVER("command: x") "\nservers: {}", "keep one" },
};

static void test_refusal(void **state)
{
    const struct refusal_case *c = *state;
    HW_AUTO(hw_settings) *settings = load_settings(c->yaml);
    HW_AUTO(hw_config) *config = NULL;
    assert_refused(hw_config_new(settings, &config, &err), c->message);
}

static void test_a_desktop_block(void **state)
{
    (void)state;
    write_text("my server", "");
    assert_int_equal(chmod("my server", 0700), 0);
    HW_AUTO(hw_config) *config = load_config(
        "sandbox: {timeout: 5s}\n"
        "\"mcpServers\": {\n"
        "  \"off\": {\"disabled\": true, \"whatever\": 1},\n"
        "  \"near\": {\"command\": \"./my server\", \"args\": [\"-p\", 80, \"\"], \"env\": {},\n"
        "           \"disabled\": false, \"autoApprove\": [], \"transportType\": \"stdio\"},\n"
        "  \"far\": {\"url\": \"https://example.com/mcp\",\n"
        "          \"headers\": {\"Content-Type\": \"application/json\", \"X-Key\": \"k\"}}\n"
        "}\n");
    assert_int_equal(config->server_count, 2);
    assert_list(config->servers[0].command, "./my server|-p|80||");
    assert_true(config->servers[0].trust_annotations);
    assert_list(config->servers[1].headers, "X-Key: k|");
    assert_false(config->servers[1].trust_annotations);
}

static void test_a_vs_code_file(void **state)
{
    (void)state;
    assert_int_equal(mkdir(".vscode", 0700), 0);
    write_text(".env", "\xEF\xBB\xBF# note\r\nA = 1 # one\r\n\r\nexport B='x # ${y}'\r\nC=\r\n");
    write_text(".vscode/mcp.json",
               "{\"inputs\": [], \"servers\": {\"s\": {\"type\": \"stdio\", \"command\": \"x\","
               "\"args\": [\"${workspaceFolder}${/}a\"], \"dev\": {}, \"gallery\": true,"
               "\"env\": {\"A\": \"2\"}, \"envFile\": \"${workspaceFolder}/.env\"}}}");
    HW_AUTO(hw_settings) *settings = new_settings();
    assert_ok(hw_settings_load(settings, ".vscode/mcp.json", &err));
    HW_AUTO(hw_config) *config = new_config(settings);
    HW_AUTO_FREE char *here = getcwd(NULL, 0);
    HW_AUTO_FREE char *command = hw_format("x|%s/a|", here);
    assert_list(config->servers[0].command, command);
    assert_list(config->servers[0].env, "A=1|B=x # ${y}|C=|A=2|");
}

static void test_an_input_names_its_cure(void **state)
{
    (void)state;
    write_text("h.yaml", SERVER("command: x, env: {KEY: '${input:api-key}'}"));
    HW_AUTO(hw_settings) *settings = new_settings();
    assert_refused(hw_settings_load(settings, "h.yaml", &err), "write ${env:NAME}");
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_desktop_block),
        cmocka_unit_test(test_a_vs_code_file),
        cmocka_unit_test(test_an_input_names_its_cure),
    };
    return RUN_TABLE(test_refusal, refusals) + cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return in_scratch_folder(run);
}
