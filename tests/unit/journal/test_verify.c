#include "fixture.h"

#define EXPORT "out"

static const hw_audit_options plainly = { 0 };

/* Each is tried on a state folder, which has the MAC key, and on an export, which does not. */
static const struct shuffle {
    const char *name;
    const char *order; /* of the eight lines; 'x' is one that is no record */
    const char *kind;
    int seq;
} shuffles[] = {
    { "first record deleted", "2345678", "deletion", 1 },
    { "one record deleted", "1245678", "deletion", 3 },
    { "last but one deleted", "1234568", "deletion", 7 },
    { "a whole run deleted", "5678", "deletion", 1 },
    { "neighbours swapped", "13245678", "reordering", 2 },
    { "last two swapped", "12345687", "reordering", 7 },
    { "moved later", "13456728", "reordering", 2 },
    { "moved earlier", "17234568", "reordering", 2 },
    { "runs swapped", "56781234", "reordering", 1 },
    { "record doubled", "122345678", "insertion", 3 },
    { "later record copied in", "126345678", "insertion", 3 },
    { "earlier record copied to the end", "123456782", "insertion", 9 },
    { "text inserted", "12x345678", "insertion", 3 },
    { "text appended", "12345678x", "insertion", 9 },
    { "record replaced by text", "12x45678", "edit", 3 },
    { "last record cut", "1234567", "cut_tail", 8 },
    { "cut back to a seal", "1234", "cut_tail", 5 },
    { "emptied", "", "cut_tail", 1 },
};

static void rearrange(const char *path, const char *order)
{
    HW_AUTO_FREE char *text = text_of(path);
    const char *lines[8];
    char *rest = text;
    for (size_t i = 0; i < HW_COUNT(lines); i++)
        lines[i] = strsep(&rest, "\n");
    HW_AUTO_BUF hw_buf out = { 0 };
    for (; *order; order++)
        hw_buf_printf(&out, "%s\n", *order == 'x' ? "{}" : lines[*order - '1']);
    put_text(path, hw_buf_text(&out));
}

static void test_shuffle(void **state)
{
    const struct shuffle *row = *state;
    scratch_enter();
    whole_run("first", 1);
    whole_run("second", 1);
    export_to(EXPORT);
    rearrange(LIVE, row->order);
    rearrange(EXPORT "/journal.jsonl", row->order);
    assert_fault(STATE, plainly, row->kind, row->seq);
    assert_fault(EXPORT, plainly, row->kind, row->seq);
}

static void change_every_byte(const char *dir, const char *path)
{
    HW_AUTO_FREE char *text = text_of(path);
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    int line = 1;
    for (off_t at = 0; text[at]; line += text[at++] == '\n') {
        /* A digit mostly stays a digit, and a letter changes its case. */
        char changed = (char)(text[at] ^ (text[at] >= 'a' && at % 2 ? 0x20 : 1));
        assert_int_equal(pwrite(fd, &changed, 1, at), 1);
        HW_AUTO(hw_json) *report = verify(dir, plainly);
        if (hw_json_int(hw_json_get_path(report, "fault.seq"), 0) != line)
            fail_msg("byte %d, in line %d: %s", (int)at, line, hw_json_print(report));
        assert_int_equal(pwrite(fd, text + at, 1, at), 1);
    }
}

static void test_any_changed_byte_is_traced_to_its_record(void **state)
{
    (void)state;
    whole_run("first", 0);
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_journal_run *run = start(journal, "unsealed");
    export_to(EXPORT);
    change_every_byte(STATE, LIVE);
    change_every_byte(EXPORT, EXPORT "/journal.jsonl");
    assert_ok(hw_journal_end_run(run, NULL, &err));
}

static void test_missing_files_are_faults(void **state)
{
    (void)state;
    assert_ok(try_run(1, "r", 3, &err));
    assert_sound("\"records\":8,");
    assert_int_equal(rename(LIVE, "aside"), 0);
    assert_fault(STATE, plainly, "cut_tail", 6);
    assert_int_equal(rename("aside", LIVE), 0);
    assert_int_equal(rename(HEAD, "aside"), 0);
    assert_fault(STATE, plainly, "head", 9);
    assert_int_equal(rename("aside", HEAD), 0);
    assert_int_equal(unlink(STATE "/journal.000000000003.jsonl"), 0);
    assert_fault(STATE, plainly, "deletion", 2);
}

static void test_an_edited_head_is_a_fault(void **state)
{
    (void)state;
    whole_run("r", 1);
    HW_AUTO_FREE char *head = text_of(HEAD);
    for (char *at = head; *at; at++) {
        *at ^= 1;
        put_text(HEAD, head);
        HW_AUTO(hw_json) *report = verify(STATE, plainly);
        assert_string_equal(hw_json_get_text(hw_json_get(report, "fault"), "kind", ""), "head");
        *at ^= 1;
    }
}

static void test_only_an_anchor_shows_a_journal_rewound_with_its_head(void **state)
{
    (void)state;
    whole_run("first", 1);
    HW_AUTO_FREE char *journal = text_of(LIVE);
    HW_AUTO_FREE char *head = text_of(HEAD);
    whole_run("second", 1);
    hw_link anchor;
    assert_ok(hw_journal_find_end(STATE, &anchor, &err));

    put_text(LIVE, journal);
    put_text(HEAD, head);
    assert_sound("\"records\":4,");
    assert_fault(STATE, (hw_audit_options){ .anchor = &anchor }, "cut_tail", 5);
    whole_run("rewritten", 2);
    assert_fault(STATE, (hw_audit_options){ .anchor = &anchor }, "edit", 8);
    remove_tree(STATE);
    assert_fault(STATE, (hw_audit_options){ .anchor = &anchor }, "cut_tail", 1);
}

static void test_a_pinned_key_refuses_another_journal(void **state)
{
    (void)state;
    const hw_audit_options pinned = { .public_key = "honest/public.pem" };
    whole_run("r", 1);
    export_to("honest");
    remove_tree(STATE);
    crashed_run("r");
    export_to("unsealed");
    assert_fault("unsealed", pinned, "head", 5);
    assert_fault(STATE, pinned, "key", 1);
    whole_run("later", 0);
    export_to(EXPORT);
    assert_fault(EXPORT, pinned, "key", 5);
}

static void test_an_export_cannot_be_cut_or_extended(void **state)
{
    (void)state;
    whole_run("first", 1);
    HW_AUTO_FREE char *unsigned_head = text_of(HEAD);
    export_to("extended");
    whole_run("second", 1);
    export_to(EXPORT);
    assert_int_equal(rename(LIVE, "extended/journal.jsonl"), 0);
    assert_fault("extended", plainly, "insertion", 5);

    rearrange(EXPORT "/journal.jsonl", "1234");
    put_text(EXPORT "/head.json", unsigned_head);
    assert_fault(EXPORT, plainly, "head", 5);
    assert_int_equal(rename(EXPORT "/public.pem", "key.pem"), 0);
    assert_fault(EXPORT, (hw_audit_options){ .public_key = "key.pem" }, "head", 5);
}

static void test_notes_are_bounded(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_journal_run *run = start(journal, "r");
    for (int i = 0; i < 1030; i++)
        assert_int_equal(append_call(run, "intent", i), 0);
    assert_ok(hw_journal_end_run(run, NULL, &err));
    assert_sound("\"1004 …\",\"6 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_any_changed_byte_is_traced_to_its_record),
        JOURNAL_TEST(test_missing_files_are_faults),
        JOURNAL_TEST(test_an_edited_head_is_a_fault),
        JOURNAL_TEST(test_only_an_anchor_shows_a_journal_rewound_with_its_head),
        JOURNAL_TEST(test_a_pinned_key_refuses_another_journal),
        JOURNAL_TEST(test_an_export_cannot_be_cut_or_extended),
        JOURNAL_TEST(test_notes_are_bounded),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    failed += RUN_TABLE(test_shuffle, shuffles);
    scratch_leave();
    return failed;
}
