/* The public hw_settings functions. */
#include "config/settings.h"
#include "fixture.h"

#define FILE_TEXT "a: {b: 1, list: [1, 2]}"
#define FILE_TREE "{\"a\":{\"b\":1,\"list\":[1,2]}}"

typedef struct change_case {
    const char *name;
    const char *key; /* NULL to merge */
    const char *value;
    const char *want; /* the tree, or a part of the message */
} change_case;

static const change_case changes[] = {
    { "set replaces a value", "a.b", "2g", "{\"a\":{\"b\":\"2g\",\"list\":[1,2]}}" },
    { "set replaces a list", "a.list", "[x]", "{\"a\":{\"b\":1,\"list\":[\"x\"]}}" },
    { "set merges a mapping", "a", "{c: 3}", "{\"a\":{\"b\":1,\"list\":[1,2],\"c\":3}}" },
    { "set makes sections", "a.b.c.d", "1", "{\"a\":{\"b\":{\"c\":{\"d\":1}},\"list\":[1,2]}}" },
    { "set resets with null", "a", "null", "{\"a\":null}" },
    { "set expands", "a", "${WORD}", "{\"a\":\"hi\"}" },
    { "quotes protect dots in a key", "a.\"x.y\"", "1",
      "{\"a\":{\"b\":1,\"list\":[1,2],\"x.y\":1}}" },
    { "merge goes deep, and expands nothing", NULL, "{\"a\": {\"b\": \"${WORD}\"}}",
      "{\"a\":{\"b\":\"${WORD}\",\"list\":[1,2]}}" },
};

static const change_case bad_changes[] = {
    { "empty key", "", "1", "dotted" },
    { "empty part", "a..b", "1", "a..b…dotted" },
    { "trailing dot", "a.", "1", "dotted" },
    { "open quote", "a.\"b", "1", "dotted" },
    { "key that is not UTF-8", "caf\xE9", "1", "dotted" },
    { "into a list", "a.list.0", "1", "'list'…whole" },
    { "empty value", "a.b", "", "a.b…missing" },
    { "value that is only a comment", "a.b", "#1", "a.b…missing" },
    { "broken YAML cites no line", "a.b", "[1", "a.b: did not find expected ',' or ']'; close" },
    { "unset variable", "a.b", "${UNSET}", "a.b: the environment variable UNSET" },
    { "merge of broken JSON", NULL, "{\"a\": 1,}", "settings: line 1:" },
    { "merge of a list", NULL, "[]", "object…list" },
};

static int change(hw_settings *settings, const change_case *c, hw_error *err)
{
    return c->key ? hw_settings_set(settings, c->key, c->value, err)
                  : hw_settings_merge(settings, c->value, err);
}

static void test_change(void **state)
{
    const change_case *c = *state;
    HW_AUTO(hw_settings) *settings = load_settings(FILE_TEXT);
    assert_ok(change(settings, c, &err));
    assert_json(settings->tree, c->want);
}

static void test_bad_change(void **state)
{
    const change_case *c = *state;
    HW_AUTO(hw_settings) *settings = load_settings(FILE_TEXT);
    assert_refused(change(settings, c, &err), c->want);
    assert_json(settings->tree, FILE_TREE);
}

static const change_case unplaced[] = {
    { "set", "sandbox.pids", "x", "sandbox.pids: expected a whole number, not 'x'" },
    { "set of a mapping", "sandbox", "{pids: x}",
      "sandbox.pids: expected a whole number, not 'x'" },
    { "merge", NULL, "{\"sandbox\": {\"pids\": \"x\"}}",
      "sandbox.pids: expected a whole number, not 'x'" },
};

static void test_fault_outside_the_file_cites_no_line(void **state)
{
    const change_case *c = *state;
    HW_AUTO(hw_settings) *settings = load_settings("sandbox: {pids: 10}");
    assert_ok(change(settings, c, &err));
    hw_config *config = NULL;
    hw_error err;
    assert_int_equal(hw_config_new(settings, &config, &err), -EINVAL);
    assert_string_equal(err.message, c->want);
}

static void test_only_one_file_loads(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings = new_settings();
    write_text("h.yaml", "sandbox:\nmax_tool_calls: 2");
    assert_ok(hw_settings_merge(settings, "{\"sandbox\":{\"pids\":9},\"max_tool_calls\":1}", &err));
    assert_refused(hw_settings_load(settings, "absent.yaml", &err), "absent.yaml");
    assert_ok(hw_settings_load(settings, "h.yaml", &err));
    assert_refused(hw_settings_load(settings, "h.yaml", &err), "one file");
    assert_json(settings->tree, "{\"sandbox\":{\"pids\":9},\"max_tool_calls\":2}");
}

static void test_paths_start_at_the_file(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings = new_settings();
    assert_ok(hw_dir_create("mes réglages", &err));
    write_text("mes réglages/h.yaml", "sandbox: {seccomp_profile: p.json}");
    assert_ok(hw_settings_load(settings, "mes réglages/h.yaml", &err));

    HW_AUTO(hw_config) *config = new_config(settings);
    HW_AUTO_FREE char *folder = realpath("mes réglages", NULL);
    HW_AUTO_FREE char *profile = hw_path_join(folder, "p.json");
    assert_string_equal(config->file, "mes réglages/h.yaml");
    assert_string_equal(config->folder, folder);
    assert_string_equal(config->sandbox.seccomp_profile, profile);
}

static void test_a_pipe_has_the_working_folder(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    HW_AUTO_FD int input = ends[0];
    hw_fd_close(&ends[1]);
    HW_AUTO_FREE char *path = hw_format("/dev/fd/%d", input);
    HW_AUTO(hw_settings) *settings = new_settings();
    assert_ok(hw_settings_load(settings, path, &err));

    HW_AUTO(hw_config) *config = new_config(settings);
    HW_AUTO_FREE char *working = getcwd(NULL, 0);
    assert_string_equal(config->folder, working);
}

static void tool_callback(hw_call *call, void *user_data)
{
    (void)call;
    (void)user_data;
}

static void review_callback(hw_review *review, void *user_data)
{
    (void)review;
    (void)user_data;
}

static int add_tool(hw_settings *settings, const char *name, const char *definition, hw_error *err)
{
    return hw_settings_add_tool(settings, name, definition, tool_callback, settings, err);
}

static void test_callbacks(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings =
        load_settings("effects: {b: irreversible}\napproval: {handler: {command: x}}");
    assert_ok(add_tool(settings, "a", "{\"effect\": \"read\"}", &err));
    assert_ok(add_tool(settings, "b", NULL, &err));
    hw_settings_set_reviewer(settings, review_callback, settings);

    HW_AUTO(hw_config) *config = new_config(settings);
    assert_int_equal(config->tool_count, 2);
    assert_int_equal(config->tools[0].effect, HW_EFFECT_READ);
    assert_int_equal(config->tools[1].effect, HW_EFFECT_IRREVERSIBLE);
    assert_true(config->tools[1].callback == tool_callback);
    assert_ptr_equal(config->tools[1].callback_data, settings);
    assert_list(config->tools[1].command, "");
    assert_int_equal(config->approval.handler.kind, HW_HANDLER_CALLBACK);
    assert_true(config->approval.handler.callback == review_callback);
    assert_list(config->approval.handler.command, "");
}

static void test_tool_names_are_unique(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings = load_settings("tools: {a: {command: x}}");
    assert_refused(add_tool(settings, "a", NULL, &err), "already…'a'");
    assert_ok(add_tool(settings, "b", NULL, &err));
    assert_refused(add_tool(settings, "b", NULL, &err), "already…'b'");

    hw_config *config = NULL;
    assert_ok(hw_settings_set(settings, "tools.b.command", "x", &err));
    assert_refused(hw_config_new(settings, &config, &err), "tools.b…callback");
}

static void test_tool_names_count_characters(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings = new_settings();
    HW_AUTO_BUF hw_buf name = { 0 };
    for (int i = 0; i < 128; i++)
        hw_buf_add_text(&name, "é");
    assert_ok(add_tool(settings, name.data, NULL, &err));
    hw_buf_add_char(&name, 'x');
    assert_refused(add_tool(settings, name.data, NULL, &err), "1 to 128 characters");
}

static void test_bad_callback_tools(void **state)
{
    (void)state;
    HW_AUTO(hw_settings) *settings = new_settings();
    assert_refused(hw_settings_add_tool(settings, "t", NULL, NULL, NULL, &err), "NULL");
    assert_refused(add_tool(settings, "t", "[]", &err), "tools.t…object");

    hw_config *config = NULL;
    assert_ok(add_tool(settings, "t", "{\"command\": [\"x\"]}", &err));
    assert_refused(hw_config_new(settings, &config, &err), "a callback tool takes no 'command'");
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_one_file_loads),
        cmocka_unit_test(test_paths_start_at_the_file),
        cmocka_unit_test(test_a_pipe_has_the_working_folder),
        cmocka_unit_test(test_callbacks),
        cmocka_unit_test(test_tool_names_are_unique),
        cmocka_unit_test(test_tool_names_count_characters),
        cmocka_unit_test(test_bad_callback_tools),
    };
    return RUN_TABLE(test_change, changes) | RUN_TABLE(test_bad_change, bad_changes) |
           RUN_TABLE(test_fault_outside_the_file_cites_no_line, unplaced) |
           cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return setenv("WORD", "hi", 1) || unsetenv("UNSET") || in_scratch_folder(run);
}
