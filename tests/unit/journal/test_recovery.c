
#include "journal/writer.h"
#include "killing.h"

#define TORN "{\"v\":1,\"seq\":5,\"ti"
#define RECOVERIES "{\"type\":\"recovery\"}"

static void recover(void)
{
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    assert_ok(hw_journal_recover(journal, &err));
}

static void assert_hash_is_recorded(const char *torn)
{
    hw_digest hash;
    assert_ok(hw_sha256(torn, strlen(torn), &hash, &err));
    assert_sound(hash.hex);
}

static void test_a_crash_is_recovered_once(void **state)
{
    (void)state;
    crashed_run("r");
    add_text(LIVE, TORN);
    assert_sound("record 4…open");
    assert_sound("from record 1 to 4 is unsealed");
    assert_sound("torn line of 18 bytes");

    recover();
    recover();
    assert_hash_is_recorded(TORN);
    HW_AUTO(hw_json) *records = records_like("{\"type\":\"recovery\",\"run_id\":\"r\"}");
    HW_AUTO_FREE char *unknown = hw_json_print(hw_json_get(hw_json_first(records), "unknown"));
    assert_string_equal(
        unknown,
        "[{\"call_id\":\"c1\",\"tool\":\"pay\",\"intent_seq\":4,\"outcome\":\"unknown\"}]");
    HW_AUTO_FREE char *report = sound_report(STATE);
    assert_contains(report, "\"records\":5,");
    assert_null(strstr(report, "unsealed"));
    assert_null(strstr(report, "open intent"));
}

static void test_a_live_run_is_never_recovered(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_journal_run *run = start(journal, "live");
    assert_int_equal(append_call(run, "intent", 0), 0);
    crashed_run("dead");
    assert_ok(hw_journal_recover(journal, &err));
    assert_int_equal(count_like(RECOVERIES), 1);
    assert_int_equal(count_like("{\"type\":\"recovery\",\"run_id\":\"dead\"}"), 1);
    assert_ok(hw_journal_end_run(run, NULL, &err));
}

static void test_a_live_run_meets_a_long_torn_line(void **state)
{
    (void)state;
    static char torn[20000];
    memset(torn, 'x', sizeof torn - 1);
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_journal_run *run = start(journal, "live");
    add_text(LIVE, torn);
    assert_ok(hw_journal_end_run(run, NULL, &err));
    assert_hash_is_recorded(torn);
    assert_sound("\"records\":3,");
}

static void move_head_to_another_boot(void)
{
    HW_AUTO(hw_keys) *keys = NULL;
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_head head;
    assert_ok(hw_keys_new(&keys, &err));
    assert_ok(hw_keys_load_mac(keys, STATE, &err));
    assert_ok(hw_journal_dir_open(&folder, STATE, &err));
    assert_ok(hw_head_read(&folder, keys, &head, &err));
    head.boot.text[0] = 'x';
    assert_ok(hw_head_format(&head, keys, &text, &err));
    put_text(HEAD, text.data);
}

static void test_a_power_failure_excuses_only_what_was_not_synced(void **state)
{
    (void)state;
    whole_run("writes", 1);
    HW_AUTO_FREE char *synced = text_of(LIVE);
    whole_run("reads", 0);
    move_head_to_another_boot();
    put_text(LIVE, "");
    assert_fault(STATE, (hw_audit_options){ 0 }, "cut_tail", 1);

    put_text(LIVE, synced);
    assert_sound("after 4, up to 6, were lost");
    whole_run("later", 0);
    assert_sound("record 5…6 lost");
}

/* It rotates at every chance. */
static int run_to_be_killed(void)
{
    return try_run(1, "killed", 2, NULL);
}

static void assert_every_run_is_closed_once(void)
{
    HW_AUTO_FREE char *report = sound_report(STATE);
    assert_null(strstr(report, "open intent"));
    assert_null(strstr(report, "unsealed"));
    HW_AUTO(hw_json) *recoveries = records_like(RECOVERIES);
    size_t closed = count_like("{\"type\":\"run_end\"}");
    HW_JSON_EACH (record, recoveries)
        closed += hw_json_get_text(record, "run_id", NULL) != NULL;
    assert_int_equal(closed, count_like("{\"type\":\"run_start\"}"));
}

static const struct kill_case {
    const char *name;
    bool after_crash;
} kill_cases[] = {
    { "killed at each step of the first use", false },
    { "killed at each step of a recovery", true },
};

static void test_kill_at_every_step(void **state)
{
    const struct kill_case *row = *state;
    int step = 0;
    for (bool killed = true; killed;) {
        scratch_enter();
        if (row->after_crash) {
            crashed_run("earlier");
            add_text(LIVE, TORN);
        }
        killed = kill_at_step(run_to_be_killed, ++step);
        assert_sound("");
        whole_run("later", 0);
        assert_every_run_is_closed_once();
        if (row->after_crash)
            assert_hash_is_recorded(TORN);
    }
    assert_true(step > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_a_crash_is_recovered_once),
        JOURNAL_TEST(test_a_live_run_is_never_recovered),
        JOURNAL_TEST(test_a_live_run_meets_a_long_torn_line),
        JOURNAL_TEST(test_a_power_failure_excuses_only_what_was_not_synced),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    failed += RUN_TABLE(test_kill_at_every_step, kill_cases);
    scratch_leave();
    return failed;
}
