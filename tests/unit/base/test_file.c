#include <stdio.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "unit.h"

/* Each test runs in an empty working folder of its own. */
static int enter_folder(void **state)
{
    char *folder = strdup("/tmp/hatchway-XXXXXX");
    *state = folder;
    return !folder || !mkdtemp(folder) || chdir(folder) < 0;
}

static int leave_folder(void **state)
{
    HW_AUTO_FREE char *folder = *state;
    return chdir("/") < 0 || hw_tree_remove(AT_FDCWD, folder) < 0;
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static void test_replace_then_read_within_a_limit(void **state)
{
    (void)state;
    assert_int_equal(hw_file_replace("file", "old text", 8, NULL), 0);
    assert_int_equal(hw_file_replace("file", "new", 3, NULL), 0);
    assert_int_equal(mode_of("file"), 0600);
    HW_AUTO_BUF hw_buf text = { 0 };
    assert_int_equal(hw_file_read("file", 3, &text, NULL), 0);
    assert_string_equal(hw_buf_text(&text), "new");
    assert_int_equal(hw_file_read("file", 2, &text, NULL), -EFBIG);
}

static void test_an_error_names_file_and_cause(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_error err;
    assert_int_equal(hw_file_read("absent", 1, &text, &err), -ENOENT);
    hw_error_prepend(&err, "step %d", 2);
    assert_string_equal(err.message, "step 2: cannot read absent: No such file or directory");
}

static void test_folders_are_private_and_may_exist(void **state)
{
    (void)state;
    assert_int_equal(hw_dir_create("a/b c", NULL), 0);
    assert_int_equal(hw_dir_create("a/b c/", NULL), 0);
    assert_int_equal(mode_of("a"), 0700);
    assert_int_equal(mode_of("a/b c"), 0700);
}

static void test_a_file_is_not_a_folder(void **state)
{
    (void)state;
    assert_int_equal(hw_file_replace("file", "", 0, NULL), 0);
    assert_int_equal(hw_dir_create("file", NULL), -ENOTDIR);
}

static void test_finding_a_program(void **state)
{
    const char *folder = *state;
    HW_AUTO_FREE char *path = NULL;
    assert_int_equal(hw_file_replace("tool", "", 0, NULL), 0);
    assert_int_equal(hw_path_find_program("./tool", NULL, folder, &path, NULL), -EACCES);
    assert_int_equal(chmod("tool", 0700), 0);
    assert_int_equal(hw_path_find_program("tool", ":/absent:", folder, &path, NULL), -ENOENT);
    assert_int_equal(hw_path_find_program("tool", "/absent:.", folder, &path, NULL), 0);
    assert_memory_equal(path, folder, strlen(folder));
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_replace_then_read_within_a_limit),
        IN_FOLDER(test_an_error_names_file_and_cause),
        IN_FOLDER(test_folders_are_private_and_may_exist),
        IN_FOLDER(test_a_file_is_not_a_folder),
        IN_FOLDER(test_finding_a_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
