#include "base/os/deadline.h"
#include "killing.h"

#define CHECKPOINT STATE "/checkpoint.json"

static int64_t cutoff_ms;

/* What is written after this stays. */
static void mark_cutoff(void)
{
    cutoff_ms = hw_wall_ms() + 1;
    while (hw_wall_ms() < cutoff_ms)
        continue;
}

static int try_prune(void)
{
    HW_AUTO(hw_json) *report = NULL;
    int rc = hw_journal_prune(STATE, cutoff_ms, "ada", &report, &err);
    return rc < 0 ? rc : (int)hw_json_int(hw_json_get(report, "pruned"), -1);
}

static hw_link end_now(void)
{
    hw_link last;
    assert_ok(hw_journal_find_end(STATE, &last, &err));
    return last;
}

/* Records 1 to 8 are old, and 9 to 12 are not. The live file has some of each. */
static void write_runs(int64_t file_bytes)
{
    assert_ok(try_run(file_bytes, "old", 3, &err));
    mark_cutoff();
    assert_ok(try_run(NO_ROTATION, "new", 1, &err));
}

static void test_kill_at_every_step(void **state)
{
    (void)state;
    int step = 0;
    for (bool killed = true; killed;) {
        scratch_enter();
        write_runs(1000);
        hw_link anchor = end_now();
        killed = kill_at_step(try_prune, ++step);
        HW_AUTO(hw_json) *report = verify(STATE, (hw_audit_options){ .anchor = &anchor });
        assert_true(hw_json_is_true(hw_json_get(report, "ok")));
        assert_ok(try_prune());
        assert_sound("the records up to 8 were pruned");
        assert_int_equal(count_like("{\"run_id\":\"old\"}"), 0);
        assert_int_equal(count_like("{\"run_id\":\"new\"}"), 4);
    }
    assert_true(step > 30);
}

static void test_a_run_that_is_open_keeps_its_records_and_is_recovered(void **state)
{
    (void)state;
    whole_run("old", 3);
    mark_cutoff();
    pid_t child = fork();
    if (child == 0) {
        hw_journal_run *run = start(open_journal(NO_ROTATION), "open");
        int rc = append_call(run, "intent", 1);
        mark_cutoff();
        _exit(rc < 0 || try_prune() != 8);
    }
    assert_exits_well(child);
    whole_run("later", 0);
    HW_AUTO(hw_json) *recoveries = records_like("{\"type\":\"recovery\",\"run_id\":\"open\"}");
    assert_int_equal(hw_json_count(hw_json_get(hw_json_first(recoveries), "unknown")), 1);
    assert_sound("pruned");
}

static void test_a_writer_goes_on_across_a_prune(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    whole_run("old", 1);
    hw_journal_run *run = start(journal, "open");
    mark_cutoff();
    assert_int_equal(try_prune(), 4);
    assert_ok(hw_journal_end_run(run, NULL, &err));
    assert_sound("\"records\":3");
    mark_cutoff();
    assert_int_equal(try_prune(), 3);
    assert_sound("\"records\":1");
}

static void test_anchors(void **state)
{
    (void)state;
    whole_run("older", 0);
    hw_link older = end_now();
    whole_run("old", 0);
    hw_link at_cut = end_now();
    mark_cutoff();
    assert_int_equal(try_prune(), 4);
    assert_fault(STATE, (hw_audit_options){ .anchor = &older }, "pruned", 2);
    HW_AUTO(hw_json) *report = verify(STATE, (hw_audit_options){ .anchor = &at_cut });
    assert_true(hw_json_is_true(hw_json_get(report, "ok")));
    at_cut.hash = older.hash;
    assert_fault(STATE, (hw_audit_options){ .anchor = &at_cut }, "edit", 4);
}

static void test_no_change_to_the_checkpoint_passes(void **state)
{
    (void)state;
    write_runs(NO_ROTATION);
    assert_int_equal(try_prune(), 8);
    HW_AUTO_FREE char *text = text_of(CHECKPOINT);
    for (char *at = text; *at; at++) {
        *at ^= 1;
        put_text(CHECKPOINT, text);
        HW_AUTO(hw_json) *report = verify(STATE, (hw_audit_options){ 0 });
        assert_false(hw_json_is_true(hw_json_get(report, "ok")));
        *at ^= 1;
    }
    assert_int_equal(unlink(CHECKPOINT), 0);
    assert_fault(STATE, (hw_audit_options){ 0 }, "deletion", 1);
}

static void test_nothing_else_that_is_signed_is_a_checkpoint(void **state)
{
    (void)state;
    whole_run("old", 0);
    export_to("out");
    HW_AUTO_FREE char *head = text_of("out/head.json");
    HW_AUTO_FREE char *lines = text_of(LIVE);
    const char *const signed_texts[] = { head, strchr(lines, '\n') + 1, "" };
    for (size_t i = 0; i < HW_COUNT(signed_texts); i++) {
        put_text(CHECKPOINT, signed_texts[i]);
        assert_fault(STATE, (hw_audit_options){ 0 }, "checkpoint", 1);
    }
}

/* By someone who can add a public key to the folder, but cannot read its own keys. */
static void test_a_checkpoint_must_be_in_the_chain(void **state)
{
    (void)state;
    whole_run("hidden", 0);
    hw_link cut = end_now();
    whole_run("later", 0);
    HW_AUTO_FREE char *lines = text_of(LIVE);
    put_text(LIVE, strstr(lines, "{\"v\":1,\"seq\":3,"));

    HW_AUTO(hw_keys) *keys = NULL;
    HW_AUTO_BUF hw_buf pem = { 0 };
    assert_ok(hw_keys_new(&keys, &err));
    assert_ok(hw_keys_provide(keys, "other", &err));
    hw_keys_write_public(keys, &pem);
    put_text(STATE "/keys/other.pub", pem.data);
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_link_describe(&cut, hw_json_put(fields, "pruned", hw_json_new_object()));
    for (hw_link after = hw_link_origin(); after.seq <= 4; after.seq++) {
        HW_AUTO_BUF hw_buf line = { 0 };
        assert_ok(hw_record_format(&(hw_journal_entry){ "checkpoint", "", fields }, &after, keys,
                                   &line, &err));
        hw_buf_add_char(&line, '\n');
        put_text(CHECKPOINT, line.data);
        HW_AUTO(hw_json) *report = verify(STATE, (hw_audit_options){ 0 });
        assert_false(hw_json_is_true(hw_json_get(report, "ok")));
    }
}

static void test_more_cannot_be_removed_under_a_checkpoint(void **state)
{
    (void)state;
    write_runs(NO_ROTATION);
    assert_int_equal(try_prune(), 8);
    assert_int_equal(unlink(STATE "/journal.000000000012.jsonl"), 0);
    assert_fault(STATE, (hw_audit_options){ 0 }, "deletion", 9);
    mark_cutoff();
    assert_int_equal(try_prune(), -EBADMSG); /* which would hide it */
}

static void test_a_new_journal_does_not_inherit_the_checkpoint(void **state)
{
    (void)state;
    whole_run("old", 0);
    mark_cutoff();
    assert_int_equal(try_prune(), 2);
    assert_int_equal(unlink(LIVE) || unlink(HEAD), 0);
    assert_fault(STATE, (hw_audit_options){ 0 }, "head", 3);
    whole_run("new", 0);
    assert_sound("\"records\":2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_a_run_that_is_open_keeps_its_records_and_is_recovered),
        JOURNAL_TEST(test_a_writer_goes_on_across_a_prune),
        JOURNAL_TEST(test_kill_at_every_step),
        JOURNAL_TEST(test_anchors),
        JOURNAL_TEST(test_no_change_to_the_checkpoint_passes),
        JOURNAL_TEST(test_nothing_else_that_is_signed_is_a_checkpoint),
        JOURNAL_TEST(test_a_checkpoint_must_be_in_the_chain),
        JOURNAL_TEST(test_more_cannot_be_removed_under_a_checkpoint),
        JOURNAL_TEST(test_a_new_journal_does_not_inherit_the_checkpoint),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_leave();
    return failed;
}
