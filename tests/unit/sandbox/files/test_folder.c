/* From a workspace that is changing, to an output that has things in the way. */
#include <signal.h>
#include <sys/resource.h>

#include "sandbox/files/entry.h"
#include "sandbox/files/sink.h"
#include "scratch.h"

static hw_outputs collect_into(hw_destination_options options, int expected)
{
    HW_AUTO(hw_sink) *sink = NULL;
    assert_int_equal(hw_destination_open(&options, &sink, NULL), 0);
    hw_outputs outputs = new_outputs(sink);
    hw_inventory inventory = { 0 };
    hw_outputs_from_folder(&outputs, "w", NULL, &inventory);
    hw_inventory_clear(&inventory);
    assert_int_equal(hw_outputs_finish(&outputs, NULL), expected);
    outputs.sink = NULL;
    return outputs;
}

static int set_up(void **state)
{
    (void)state;
    start_afresh();
    return mkdir("w", 0700) || mkdir("out", 0700) || mkdir("mine", 0700);
}

static void test_links_in_the_output_are_not_followed(void **state)
{
    (void)state;
    assert_int_equal(mkdir("w/d", 0700) || symlink("../mine", "out/d") ||
                         symlink("../mine/file", "out/file"),
                     0);
    put_file("mine/file", "mine");
    put_file("w/d/file", "new");
    put_file("w/file", "new");
    hw_outputs outputs =
        collect_into((hw_destination_options){ .path = "out", .overwrite = true }, -EIO);
    assert_outputs(&outputs, "[file|ok][d|…link", 3);
    assert_file("mine/file", "mine");
    assert_file("out/file", "new");
}

static void test_a_protected_folder_is_not_entered_from_above(void **state)
{
    (void)state;
    assert_int_equal(mkdir("w/state", 0700) || mkdir("out/state", 0700), 0);
    put_file("w/state/key", "new");
    hw_outputs outputs =
        collect_into((hw_destination_options){ "out", true, NULL, "out/state" }, -EIO);
    assert_outputs(&outputs, "[state/key|…state folder", 2);
    assert_int_equal(rmdir("out/state"), 0);
}

static void test_an_output_that_cannot_be_written_fails_and_keeps_no_part(void **state)
{
    (void)state;
    put_file("w/a", "more than fits");
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, before.rlim_max }), 0);
    hw_outputs folder = collect_into((hw_destination_options){ .path = "out" }, -EIO);
    hw_outputs archive = collect_into((hw_destination_options){ .path = "out/a.zip" }, -EFBIG);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_outputs(&folder, "[a|it cannot be written", 1);
    hw_outputs_clear(&archive);
    assert_int_equal(rmdir("out"), 0);
}

static void test_only_changes_are_offered_again(void **state)
{
    (void)state;
    hw_inventory inventory = { 0 };
    put_file("w/same", "1");
    for (int i = 0; i < 10; i++) {
        hw_inventory_settle(&inventory);
        put_file("w/changed", i % 2 ? "1" : "2");
        hw_outputs outputs = new_outputs(NULL);
        hw_outputs_from_folder(&outputs, "w", NULL, &inventory);
        assert_outputs(&outputs, "[changed|ok]", i == 0 ? 2 : 1);
    }
    hw_inventory_clear(&inventory);
}

static int swap_and_open(void *context, const hw_found *found, hw_error *err)
{
    bool is_link = strcmp(found->name, "link") == 0;
    assert_null(found->fault);
    assert_int_equal(unlinkat(found->parent_fd, found->name, 0), 0);
    assert_int_equal(is_link ? symlinkat("../mine/file", found->parent_fd, found->name)
                             : mkfifoat(found->parent_fd, found->name, 0600),
                     0);
    HW_AUTO_FD int fd = -1;
    hw_entry entry;
    *(int *)context += hw_found_open(found, &fd, &entry, err) < 0;
    return 0;
}

static void test_a_file_that_is_swapped_after_it_was_seen_is_refused(void **state)
{
    (void)state;
    put_file("mine/file", "mine");
    put_file("w/link", "");
    put_file("w/fifo", "");
    int refused = 0;
    hw_walk walk = { swap_and_open, &refused, .names_left = 2, .deadline = { INT64_MAX, -1 } };
    HW_AUTO_FD int fd = open("w", O_RDONLY | O_CLOEXEC);
    assert_int_equal(hw_walk_run(&walk, fd, NULL), 0);
    assert_int_equal(refused, 2);
    assert_int_equal(hw_walk_run(&walk, fd, NULL), -E2BIG);
}

static void test_a_file_that_shrinks_is_left_out(void **state)
{
    (void)state;
    put_file("w/a", "abc");
    HW_AUTO_FD int fd = open("w/a", O_RDONLY | O_CLOEXEC);
    hw_outputs outputs = new_outputs(NULL);
    hw_entry entry = { "a", S_IFREG, 4, hw_read_descriptor, &fd };
    assert_int_equal(hw_outputs_offer(&outputs, &entry, NULL), 0);
    assert_outputs(&outputs, "[a|it shrank", 1);
}

static const struct format_case {
    const char *name;
    const char *magic;
} formats[] = {
    { "o.tar", "a" },          { "o.tgz", "\x1F\x8B" },     { "o.tar.gz", "\x1F\x8B" },
    { "o.tar.bz2", "BZh" },    { "o.tar.xz", "\xFD\x37z" }, { "o.tar.zst", "\x28\xB5\x2F" },
    { "new/O.ZIP", "PK\x03" },
};

static void test_format(void **state)
{
    const struct format_case *c = *state;
    assert_int_equal(set_up(state), 0);
    put_file("w/a", "abc");
    hw_outputs outputs = collect_into((hw_destination_options){ .path = c->name }, 0);
    assert_outputs(&outputs, "[a|ok]", 1);
    HW_AUTO_BUF hw_buf bytes = { 0 };
    assert_int_equal(hw_file_read(c->name, 1 << 20, &bytes, NULL), 0);
    assert_memory_equal(bytes.data, c->magic, strlen(c->magic));
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_links_in_the_output_are_not_followed, set_up),
        cmocka_unit_test_setup(test_a_protected_folder_is_not_entered_from_above, set_up),
        cmocka_unit_test_setup(test_an_output_that_cannot_be_written_fails_and_keeps_no_part,
                               set_up),
        cmocka_unit_test_setup(test_only_changes_are_offered_again, set_up),
        cmocka_unit_test_setup(test_a_file_that_is_swapped_after_it_was_seen_is_refused, set_up),
        cmocka_unit_test_setup(test_a_file_that_shrinks_is_left_out, set_up),
    };
    return RUN_TABLE(test_format, formats) + cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return in_scratch_folder(run);
}
