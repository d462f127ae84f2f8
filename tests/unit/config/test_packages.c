/* What `sandbox.packages` lets through to pip. */
#include "config/fixture.h"

static const struct requirement {
    const char *text;
    bool want;
} requirements[] = {
    { "pandas", true },
    { "Ruamel.YAML", true },
    { "zope.target", true },
    { "numpy>=2,<3", true },
    { "numpy >= 2.*, != 2.1.0", true },
    { "pandas[excel,plot]==2.2.3", true },
    { "torch==2.5.1+cpu", true },
    { "tomli; python_version < '3.11'", true },
    { "", false },
    { "-e .", false },
    { "-rrequirements.txt", false },
    { "--index-url=https://example.com", false },
    { " --no-binary=x", false },
    { "numpy --pre", false },
    { "numpy==2 --config-settings=a=b", false },
    { "numpy pandas", false },
    { "numpy,pandas", false },
    { "numpy\n--pre", false },
    { ".", false },
    { "..", false },
    { "src/mine", false },
    { "/srv/mine", false },
    { "~mine", false },
    { "mine.tar.gz", false },
    { "mine.ZIP[extra]", false },
    { "mine==1+a.tgz", false },
    { "mine-1.0-py3-none-any.whl", false },
    { "file:mine", false },
    { "git+https://example.com/mine", false },
    { "mine @ https://example.com/mine", false },
    { "mine@file:mine", false },
    { "pandás", false },
};

static void test_requirement(void **state)
{
    const struct requirement *row = *state;
    HW_AUTO(hw_json) *item = hw_json_new_text(row->text);
    HW_AUTO_FREE char *quoted = hw_json_print(item);
    HW_AUTO_FREE char *yaml = hw_format("sandbox: {packages: [first, %s]}", quoted);
    HW_AUTO(hw_settings) *settings = load_settings(yaml);
    HW_AUTO(hw_config) *config = NULL;
    if (!row->want) {
        assert_refused(hw_config_new(settings, &config, &err), "sandbox.packages[1]: takes one");
        return;
    }
    config = new_config(settings);
    HW_AUTO_FREE char *want = hw_format("first|%s|", row->text);
    assert_list(config->sandbox.packages, want);
}

static const struct refusal {
    const char *yaml;
    const char *want;
} refusals[] = {
    { "sandbox: {packages: [numpy], image: mine}", "cannot go with sandbox.image; install" },
    { "sandbox: {packages: {numpy: 2}}", "list" },
    { "sandbox: {packages: [{numpy: 2}]}", "package" },
    { "sandbox: {packages: [numpy>=2,<3]}", "\"numpy>=2,<3\"" },
    { "sandbox: {packages: [\"a\\0b\"]}", "U+0000" },
};

static void test_refusal(void **state)
{
    const struct refusal *row = *state;
    HW_AUTO(hw_settings) *settings = load_settings(row->yaml);
    HW_AUTO(hw_config) *config = NULL;
    assert_refused(hw_config_new(settings, &config, &err), row->want);
}

static void test_one_or_none(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *one = load_config("sandbox: {packages: numpy}");
    assert_list(one->sandbox.packages, "numpy|");
    HW_AUTO(hw_config) *none = load_config("sandbox: {packages: [], image: mine}");
    assert_null(none->sandbox.packages);
}

static int run(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_one_or_none) };
    return RUN_TABLE(test_requirement, requirements) + RUN_TABLE(test_refusal, refusals) +
           cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return in_scratch_folder(run);
}
