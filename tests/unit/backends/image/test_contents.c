/* The image of this host's real Python. */
#include <fnmatch.h>

#include "base/os/process.h"
#include "scratch.h"

static hw_image_name name;
static hw_json *members;

static const hw_json *member_beside(const char *path, const char *relative)
{
    HW_AUTO_BUF hw_buf joined = { 0 };
    const char *end = strrchr(path, '/');
    for (; strncmp(relative, "../", 3) == 0; relative += 3) {
        end = memrchr(path, '/', (size_t)(end - path));
        assert_non_null(end);
    }
    hw_buf_printf(&joined, "%.*s/%s", (int)(end - path), path, relative);
    return hw_json_get(members, hw_buf_text(&joined));
}

static const hw_json *follow(const hw_json *member)
{
    for (int hops = 0; hops < 8 && S_ISLNK(mode_of(member)); hops++)
        member = member_beside(hw_json_key(member), hw_json_get_text(member, "target", ""));
    return member;
}

static const hw_json *find(const char *pattern)
{
    HW_JSON_EACH (member, members)
        if (fnmatch(pattern, hw_json_key(member), 0) == 0)
            return member;
    return NULL;
}

static const char *const programs[] = {
    "/usr/bin/python3", "/usr/bin/python", "/usr/bin/sh", "/usr/bin/env", "*/ld-*.so*",
};

static void test_holds_program(void **state)
{
    const hw_json *program = follow(find(*(const char **)*state));
    assert_int_equal(mode_of(program), S_IFREG | 0755);
    assert_contains(hw_json_get_text(program, "head", ""), "ELF");
}

static const char *const unwanted[] = {
    "*-packages*", "*customize*", "*/python3*/test/*", "*/idlelib*",  "*tkinter*", "*/ensurepip*",
    "*.a",         "*.opt-?.pyc", "*/localtime",       "/etc/shadow", "/root*",    "/home*",
    "/tmp/*",
};

static void test_leaves_out(void **state)
{
    const hw_json *member = find(*(const char **)*state);
    if (member)
        fail_msg("the image holds %s", hw_json_key(member));
}

static void test_any_user_can_read_all_and_change_nothing(void **state)
{
    (void)state;
    HW_JSON_EACH (member, members) {
        mode_t mode = mode_of(member);
        const char *path = hw_json_key(member);
        assert_int_equal(hw_json_int(hw_json_get(member, "owner"), -1), 0);
        if (strcmp(path, "/tmp") == 0 || strcmp(path, "/workspace") == 0)
            assert_int_equal(mode, S_IFDIR | 01777);
        else if (!S_ISLNK(mode) && (mode & ALLPERMS) != 0755 && mode != (S_IFREG | 0644))
            fail_msg("%s has mode %o", path, mode);
    }
}

static void test_every_folder_and_link_target_is_there(void **state)
{
    (void)state;
    HW_JSON_EACH (member, members) {
        const char *path = hw_json_key(member);
        HW_AUTO_FREE char *folder = strndup(path, (size_t)(strrchr(path, '/') - path));
        if (*folder && !S_ISDIR(mode_of(hw_json_get(members, folder))))
            fail_msg("%s is in no folder", path);
        if (!follow(member))
            fail_msg("%s leads nowhere", path);
    }
}

static void test_every_source_has_unchecked_bytecode(void **state)
{
    (void)state;
    int missing = 0;
    HW_JSON_EACH (member, members) {
        missing += fnmatch("*.py", hw_json_key(member), 0) == 0;
        if (fnmatch("*/__pycache__/*.pyc", hw_json_key(member), 0) == 0) {
            assert_int_equal(hw_json_int(hw_json_get(member, "fifth_byte"), -1), 1);
            missing--;
        }
    }
    assert_non_null(find("*/json/__pycache__/decoder.*.pyc"));
    assert_int_equal(missing, 0);
}

static void test_accounts_are_our_own(void **state)
{
    (void)state;
    assert_string_equal(hw_json_get_text(find("/etc/passwd"), "head", ""),
                        "root:x:0:0::/:/bin/false\nsandbox:x:65532:65532::/tmp:/bin/sh\n");
}

static void test_working_folder_and_variables_have_no_say(void **state)
{
    (void)state;
    put_file("json.py", "raise SystemExit(1)");
    put_file("sitecustomize.py", "raise SystemExit(1)");
    set_scratch_path("PYTHONPATH", ".");
    set_scratch_path("PYTHONHOME", ".");
    assert_string_equal(survey_name().text, name.text);
    unsetenv("PYTHONPATH");
    unsetenv("PYTHONHOME");
}

static void test_virtual_environment_means_its_base(void **state)
{
    (void)state;
    const char *const argv[] = { "python3", "-Im", "venv", "--without-pip", "my env", NULL };
    HW_AUTO_PROCESS hw_process_result made = { 0 };
    assert_int_equal(hw_process_run(&(hw_process_spec){ .argv = argv }, patiently(), &made, NULL),
                     0);
    assert_int_equal(made.exit_code, 0);

    HW_AUTO_FREE char *search = hw_format("%s", getenv("PATH"));
    set_scratch_path("PATH", "my env/bin");
    hw_image_name in_environment = survey_name();
    setenv("PATH", search, 1);
    assert_string_equal(in_environment.text, name.text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_user_can_read_all_and_change_nothing),
        cmocka_unit_test(test_every_folder_and_link_target_is_there),
        cmocka_unit_test(test_every_source_has_unchecked_bytecode),
        cmocka_unit_test(test_accounts_are_our_own),
        cmocka_unit_test(test_working_folder_and_variables_have_no_say),
        cmocka_unit_test(test_virtual_environment_means_its_base),
    };
    scratch_enter();
    HW_AUTO(hw_image) *image = survey();
    name = hw_image_get_name(image);
    members = read_back(image);
    int failed = RUN_TABLE(test_holds_program, programs) + RUN_TABLE(test_leaves_out, unwanted) +
                 cmocka_run_group_tests(tests, NULL, scratch_leave);
    hw_json_free(members);
    return failed;
}
