/* Naming, recalling and failing, with a stand-in for Python that is installed as a pyenv shim. */
#include <fcntl.h>
#include <glob.h>

#include "scratch.h"

#define SHIM "pyenv/shims/python3"

static void put_python(const char *script)
{
    HW_AUTO_FREE char *text = hw_format("#!/bin/sh\n%s\n", script);
    put_file(SHIM, text);
    assert_int_equal(chmod(SHIM, 0700), 0);
}

/* Its whole image is one library, and it compiles nothing. */
static int install_python(void **state)
{
    (void)state;
    scratch_enter();
    assert_int_equal(hw_dir_create("pyenv/shims", NULL), 0);
    assert_int_equal(hw_dir_create("project/deep", NULL), 0);
    put_file("library", "see /home/ann/lib and /home/ann/ssl");
    put_file("pyenv/version", "3.12");
    HW_AUTO_FREE char *script =
        hw_format("echo '{\"interpreter\": \"/bin/true\", \"watch\": [\"%s/library\"],"
                  " \"patches\": [[\"/home/ann/\", \"/opt//////\"]], \"entries\": [{\"path\":"
                  " \"library\", \"mode\": %d, \"source\": \"%s/library\", \"patch\": true}]}'",
                  scratch, 06755, scratch);
    put_python(script);
    set_scratch_path("PATH", "pyenv/shims");
    unsetenv("PYENV_VERSION");
    unsetenv("PYENV_DIR");
    return 0;
}

static void enter_deep_folder(void)
{
    assert_int_equal(chdir("project/deep"), 0);
}

static void put_unrelated_file(void)
{
    put_file("notes", "");
}

static void upgrade_library(void)
{
    put_file("library", "new");
}

static void remove_library(void)
{
    assert_int_equal(unlink("library"), 0);
}

static void replace_python(void)
{
    put_python("exit 1");
}

static void set_version_variable(void)
{
    setenv("PYENV_VERSION", "3.13", 1);
}

static void set_global_version(void)
{
    put_file("pyenv/version", "3.13");
}

static void set_version_further_up(void)
{
    put_file("project/.python-version", "3.13");
    enter_deep_folder();
}

static void damage_record(void)
{
    glob_t found;
    assert_int_equal(glob("cache/hatchway/*", 0, NULL, &found), 0);
    put_file(found.gl_pathv[0], "{\"name\": \"other\", \"stamp\": \"\"}");
    globfree(&found);
}

static const struct change {
    const char *name;
    void (*make)(void);
    bool want_recalled;
} changes[] = {
    { "another working folder", enter_deep_folder, true },
    { "an unrelated file", put_unrelated_file, true },
    { "an upgraded library", upgrade_library, false },
    { "a removed library", remove_library, false },
    { "a replaced python3", replace_python, false },
    { "PYENV_VERSION", set_version_variable, false },
    { "pyenv's global version", set_global_version, false },
    { ".python-version further up", set_version_further_up, false },
    { "a damaged record", damage_record, false },
};

static void test_recall_after(void **state)
{
    const struct change *change = *state;
    install_python(NULL);
    hw_image_name recalled;
    assert_false(hw_image_recall(NULL, &recalled));
    hw_image_name name = survey_name();
    assert_true(hw_image_recall(NULL, &recalled));
    assert_string_equal(recalled.text, name.text);

    change->make();
    assert_int_equal(hw_image_recall(NULL, &recalled), change->want_recalled);
    assert_int_equal(scratch_leave(NULL), 0);
}

static const struct failure {
    const char *name;
    const char *script; /* NULL: no python3 at all */
    int want;
    const char *want_cause;
} failures[] = {
    { "missing", NULL, -ENOENT, "no python3 on PATH" },
    { "old", "[ $1 = -V ] && echo Python 3.8.18", -ENOTSUP, "3.8.18…old" },
    { "broken", "echo 3.14 is not installed >&2; exit 1", -ENOEXEC, "3.14 is not installed" },
    { "not Python", "echo hello", -ENOEXEC, "answer…Python" },
};

static void test_unusable_python(void **state)
{
    const struct failure *failure = *state;
    install_python(NULL);
    if (failure->script)
        put_python(failure->script);
    else
        assert_int_equal(unlink(SHIM), 0);

    HW_AUTO(hw_image) *image = NULL;
    hw_error err;
    assert_int_equal(hw_image_survey(NULL, patiently(), &image, &err), failure->want);
    assert_contains(err.message, failure->want_cause);
    assert_contains(err.message, "install python3");
    assert_contains(err.message, "sandbox.image");
    assert_int_equal(scratch_leave(NULL), 0);
}

static void test_name_follows_contents_alone(void **state)
{
    (void)state;
    hw_image_name first = survey_name();
    assert_int_equal(utimensat(AT_FDCWD, "library", (struct timespec[2]){ 0 }, 0), 0);
    assert_string_equal(survey_name().text, first.text);
    upgrade_library();
    assert_string_not_equal(survey_name().text, first.text);
}

static void test_unusable_cache_only_costs_time(void **state)
{
    (void)state;
    put_file("cache", "a file, where a folder should be");
    hw_image_name name = survey_name();
    assert_contains(name.text, "hatchway-python:");
    assert_false(hw_image_recall(NULL, &name));
}

static void test_binary_loses_host_paths_and_setuid(void **state)
{
    (void)state;
    HW_AUTO(hw_image) *image = survey();
    HW_AUTO(hw_json) *members = read_back(image);
    const hw_json *library = hw_json_get(members, "/library");
    assert_string_equal(hw_json_get_text(library, "head", ""),
                        "see /opt//////lib and /opt//////ssl");
    assert_int_equal(mode_of(library), S_IFREG | 0755);
}

static void test_changed_file_is_not_written_under_the_old_name(void **state)
{
    (void)state;
    HW_AUTO(hw_image) *image = survey();
    upgrade_library();
    HW_AUTO_FD int fd = memfd_create("image", MFD_CLOEXEC);
    assert_int_equal(hw_image_write(image, fd, patiently(), NULL), -ESTALE);
}

static void test_full_disk_is_reported(void **state)
{
    (void)state;
    HW_AUTO(hw_image) *image = survey();
    HW_AUTO_FD int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    hw_error err;
    assert_int_equal(hw_image_write(image, fd, patiently(), &err), -ENOSPC);
    assert_contains(err.message, "write");
}

static void test_survey_can_be_cancelled(void **state)
{
    (void)state;
    HW_AUTO_FD int flag = -1;
    assert_int_equal(hw_flag_new(&flag, NULL), 0);
    hw_flag_raise(flag);
    HW_AUTO(hw_image) *image = NULL;
    assert_int_equal(hw_image_survey(NULL, hw_deadline_in(120000, flag), &image, NULL), -ECANCELED);
}

#define WITH_PYTHON(test) cmocka_unit_test_setup_teardown(test, install_python, scratch_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PYTHON(test_name_follows_contents_alone),
        WITH_PYTHON(test_unusable_cache_only_costs_time),
        WITH_PYTHON(test_binary_loses_host_paths_and_setuid),
        WITH_PYTHON(test_changed_file_is_not_written_under_the_old_name),
        WITH_PYTHON(test_full_disk_is_reported),
        WITH_PYTHON(test_survey_can_be_cancelled),
    };
    return RUN_TABLE(test_recall_after, changes) + RUN_TABLE(test_unusable_python, failures) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
