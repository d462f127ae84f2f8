#include <sys/resource.h>
#include <sys/stat.h>

#include "fixture.h"

#define SECRET_A "0123456789abcdef0123456789abcdef"
#define SECRET_B "fedcba9876543210fedcba9876543210"

static void test_nothing_is_touched_before_a_run(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    assert_ok(hw_journal_recover(journal, &err));
    assert_sound("no journal");
    assert_int_equal(access(STATE, F_OK), -1);
}

static void test_files_are_private(void **state)
{
    (void)state;
    whole_run("r", 1);
    const char *paths[] = { LIVE, HEAD, STATE "/keys/mac.key", STATE "/keys/signing.pem" };
    for (size_t i = 0; i < HW_COUNT(paths); i++) {
        struct stat status;
        assert_int_equal(stat(paths[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void test_fields_stay_exact_and_cannot_speak_for_the_envelope(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    HW_AUTO(hw_json) *fields =
        parse_json("{\"seq\":9,\"caller\":\"eve\",\"n\":1.0,\"s\":\"\\u0000\\n\",\"sig\":\"x\"}");
    assert_ok(hw_journal_end_run(start(journal, "r"), fields, &err));
    HW_AUTO_FREE char *text = text_of(LIVE);
    assert_contains(text, "\"caller\":\"ada\",\"n\":1.0,\"s\":\"\\u0000\\n\",\"mac\":");
    assert_sound("\"records\":2,\"fault\":null,\"notes\":[]");
}

static void *run_on_shared_journal(void *journal)
{
    hw_id id;
    hw_journal_run *run = NULL;
    if (hw_id_new(&id, NULL) < 0 ||
        hw_journal_start_run(journal, id.text, "", NULL, -1, &run, NULL) < 0)
        _exit(1);
    for (int i = 0; i < 20; i++)
        if (append_call(run, "intent", i) < 0 || append_call(run, "outcome", i) < 0)
            _exit(1);
    if (hw_journal_end_run(run, NULL, NULL) < 0)
        _exit(1);
    return NULL;
}

static void test_processes_and_threads_race_from_the_first_use(void **state)
{
    (void)state;
    pid_t children[6];
    assert_ok(hw_dir_create(STATE, &err));
    for (size_t i = 0; i < HW_COUNT(children); i++) {
        if ((children[i] = fork()) != 0)
            continue;
        hw_journal *journal = open_journal(4096 * (int64_t)(i + 1));
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_on_shared_journal, journal) != 0)
            _exit(1);
        run_on_shared_journal(journal);
        _exit(pthread_join(thread, NULL));
    }
    for (size_t i = 0; i < HW_COUNT(children); i++) {
        assert_sound("");
        assert_exits_well(children[i]);
    }
    assert_sound("\"records\":504,\"fault\":null,\"notes\":[]");
}

static void assert_refused(const char *why)
{
    HW_AUTO_FREE char *before = text_of(LIVE);
    assert_int_equal(try_run(NO_ROTATION, "later", 0, &err), -EBADMSG);
    assert_contains(err.message, why);
    assert_contains(err.message, "new");
    HW_AUTO_FREE char *after = text_of(LIVE);
    assert_string_equal(before, after);
}

/* A record that is chained correctly, by someone who has other keys. */
static void forge_record(const char *mac_key_id)
{
    hw_link last;
    assert_ok(hw_journal_find_end(STATE, &last, &err));
    HW_AUTO_FREE char *line = hw_format(
        "{\"v\":1,\"seq\":%d,\"time\":\"t\",\"type\":\"intent\",\"prev\":\"%s\",\"key\":\"%016d\","
        "\"mac_key\":\"%.16s\",\"uid\":0,\"mac\":\"%064d\"}\n",
        (int)last.seq + 1, last.hash.hex, 0, mac_key_id, 0);
    add_text(LIVE, line);
}

static void test_a_forged_tail_is_never_sealed(void **state)
{
    (void)state;
    whole_run("r", 1);
    HW_AUTO_FREE char *honest = text_of(LIVE);
    HW_AUTO(hw_json) *records = records_like("{}");
    forge_record(hw_json_get_text(hw_json_first(records), "mac_key", NULL));
    assert_refused("forged");
    assert_fault(STATE, (hw_audit_options){ 0 }, "insertion", 5);

    put_text(LIVE, honest);
    forge_record("aaaaaaaaaaaaaaaa");
    assert_refused("another MAC key");
    assert_fault(STATE, (hw_audit_options){ 0 }, "insertion", 5);
    hw_json *report = NULL;
    assert_int_equal(hw_journal_export(STATE, "out", &report, &err), -EBADMSG);
    assert_int_equal(access("out", F_OK), -1);
}

static void test_a_tail_forged_in_mid_run_is_never_sealed(void **state)
{
    (void)state;
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_journal_run *run = start(journal, "r");
    forge_record("aaaaaaaaaaaaaaaa");
    assert_int_equal(append_call(run, "intent", 0), -EBADMSG);
    assert_int_equal(hw_journal_end_run(run, NULL, &err), -EBADMSG);
}

static void test_a_cut_tail_is_refused_until_the_cure_is_taken(void **state)
{
    (void)state;
    whole_run("first", 1);
    HW_AUTO_FREE char *shorter = text_of(LIVE);
    crashed_run("second");
    put_text(LIVE, shorter);
    assert_refused("tail was cut");
    assert_int_equal(unlink(HEAD), 0);
    assert_refused("head is missing");
    assert_int_equal(unlink(LIVE), 0);
    whole_run("third", 0);
    assert_sound("\"records\":2,");
}

static void supply(const char *variable, const char *path, const char *secret)
{
    put_text(path, secret);
    assert_int_equal(setenv(variable, path, 1), 0);
}

static void test_changed_keys_leave_the_journal_verifiable(void **state)
{
    (void)state;
    whole_run("made", 1);
    supply("HATCHWAY_MAC_KEY", "a", SECRET_A);
    whole_run("supplied", 1);
    supply("HATCHWAY_MAC_KEY", "b", SECRET_B);
    assert_int_equal(unlink(STATE "/keys/signing.pem"), 0);
    assert_sound("at hand");
    whole_run("both", 1);
    assert_sound("record 12…signing key");
    export_to("out");
    unsetenv("HATCHWAY_MAC_KEY");
    HW_AUTO(hw_json) *report = verify("out", (hw_audit_options){ .public_key = "out/public.pem" });
    assert_true(hw_json_is_true(hw_json_get(report, "ok")));
}

static void test_an_unsealed_tail_needs_the_previous_mac_key(void **state)
{
    (void)state;
    supply("HATCHWAY_MAC_KEY", "a", SECRET_A);
    crashed_run("r");
    assert_int_equal(access(STATE "/keys/mac.key", F_OK), -1);
    supply("HATCHWAY_MAC_KEY", "b", SECRET_B);
    assert_refused("HATCHWAY_PREVIOUS_MAC_KEY");
    supply("HATCHWAY_PREVIOUS_MAC_KEY", "a", SECRET_A);
    whole_run("later", 0);
    assert_sound("recovery of run r");
}

static void test_bad_keys_are_refused(void **state)
{
    (void)state;
    supply("HATCHWAY_SIGNING_KEY", "key", "not PEM");
    assert_int_equal(try_run(NO_ROTATION, "r", 0, &err), -EINVAL);
    assert_contains(err.message, "HATCHWAY_SIGNING_KEY: key…Ed25519");
    supply("HATCHWAY_MAC_KEY", "key", "short");
    assert_int_equal(try_run(NO_ROTATION, "r", 0, &err), -EINVAL);
    assert_contains(err.message, "at least 32 bytes");
}

static hw_digest mac_for(const char *purpose)
{
    HW_AUTO(hw_journal) *journal = open_journal(NO_ROTATION);
    hw_digest mac;
    assert_ok(hw_journal_mac(journal, purpose, "data", 4, &mac, &err));
    return mac;
}

static void test_each_purpose_has_a_lasting_key_of_its_own(void **state)
{
    (void)state;
    hw_digest first = mac_for("plan");
    hw_digest again = mac_for("plan");
    hw_digest other = mac_for("arguments");
    assert_string_equal(first.hex, again.hex);
    assert_string_not_equal(first.hex, other.hex);
}

/* Opens calls until one is refused, then ends them all with a reason too long for the disk. */
static int fill_the_disk(void)
{
    static char reason[100000];
    memset(reason, 'x', sizeof reason - 1);
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 65536, 65536 }) < 0)
        return 1;
    hw_journal_run *run = start(open_journal(NO_ROTATION), "r");
    int calls = 0;
    while (append_call(run, "intent", calls) == 0)
        calls++;
    while (append_call(run, "warning", 0) == 0) {
    }
    hw_json *fields = hw_json_new_object();
    hw_json_put_text(fields, "reason", reason);
    for (int i = 0; i < calls; i++) {
        hw_json_put_text(fields, "call_id", hw_format("c%d", i));
        if (hw_journal_append(run, "outcome", fields, true, NULL) < 0)
            return 1;
    }
    return hw_journal_end_run(run, fields, NULL) < 0;
}

static void test_a_full_disk_stops_calls_and_loses_nothing(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(fill_the_disk());
    assert_exits_well(child);
    assert_in_range(count_like("{\"type\":\"intent\"}"), 2, 8);
    assert_sound("\"notes\":[]");
    HW_AUTO_FREE char *text = text_of(LIVE);
    assert_contains(text, "\"call_id\":\"c0\",\"abridged\":[\"reason\"]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_nothing_is_touched_before_a_run),
        JOURNAL_TEST(test_files_are_private),
        JOURNAL_TEST(test_fields_stay_exact_and_cannot_speak_for_the_envelope),
        JOURNAL_TEST(test_processes_and_threads_race_from_the_first_use),
        JOURNAL_TEST(test_a_forged_tail_is_never_sealed),
        JOURNAL_TEST(test_a_tail_forged_in_mid_run_is_never_sealed),
        JOURNAL_TEST(test_a_cut_tail_is_refused_until_the_cure_is_taken),
        JOURNAL_TEST(test_changed_keys_leave_the_journal_verifiable),
        JOURNAL_TEST(test_an_unsealed_tail_needs_the_previous_mac_key),
        JOURNAL_TEST(test_bad_keys_are_refused),
        JOURNAL_TEST(test_each_purpose_has_a_lasting_key_of_its_own),
        JOURNAL_TEST(test_a_full_disk_stops_calls_and_loses_nothing),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_leave();
    return failed;
}
