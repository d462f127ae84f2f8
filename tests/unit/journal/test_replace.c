#include "journal/replace.h"
#include "killing.h"

static int replace_with_prepared(void)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    int rc = hw_folder_claim(&folder, STATE, NULL);
    if (rc == 0)
        rc = rename("prepared", STATE "/" HW_STAGED_FOLDER);
    return rc < 0 ? rc : hw_folder_replace(&folder, NULL);
}

static void test_a_killed_replacement_is_whole_or_not_at_all(void **state)
{
    (void)state;
    size_t replaced = 0;
    int step = 0;
    for (bool killed = true; killed;) {
        scratch_enter();
        whole_run("restored", 0);
        assert_int_equal(rename(STATE, "prepared"), 0);
        whole_run("present", 1);
        put_text(STATE "/notes.txt", "the user's");
        killed = kill_at_step(replace_with_prepared, ++step);
        if (step % 2)
            assert_sound("");
        whole_run("later", 0);
        bool is_replaced = count_like("{\"run_id\":\"restored\"}") == 2;
        assert_sound(is_replaced ? "\"records\":4" : "\"records\":6");
        if (is_replaced) {
            HW_AUTO_FREE char *report = sound_report(STATE "/replaced.1");
            assert_contains(report, "\"records\":4");
        }
        assert_int_equal(access(STATE "/notes.txt", F_OK), 0);
        replaced += is_replaced;
    }
    assert_true(replaced > 10 && (size_t)step > replaced + 3);
}

static void test_using_and_claiming_exclude_each_other(void **state)
{
    (void)state;
    HW_AUTO_JOURNAL_DIR hw_journal_dir first = HW_JOURNAL_DIR_INIT;
    HW_AUTO_JOURNAL_DIR hw_journal_dir second = HW_JOURNAL_DIR_INIT;
    assert_ok(hw_folder_use(&first, STATE, &err));
    assert_int_equal(hw_folder_claim(&second, STATE, NULL), -EBUSY);
    hw_journal_dir_close(&first);
    assert_ok(hw_folder_claim(&second, STATE, &err));
    assert_int_equal(hw_folder_claim(&first, STATE, NULL), -EBUSY);
    assert_int_equal(try_run(NO_ROTATION, "refused", 0, NULL), -EBUSY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_a_killed_replacement_is_whole_or_not_at_all),
        JOURNAL_TEST(test_using_and_claiming_exclude_each_other),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_leave();
    return failed;
}
