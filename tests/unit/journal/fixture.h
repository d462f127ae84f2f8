/* A temporary working folder with a state folder in it, and the journal there as plain text. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/os/file.h"
#include "journal/audit.h"
#include "journal/journal.h"
#include "unit.h"

#define STATE "state"
#define LIVE STATE "/journal.jsonl"
#define HEAD STATE "/head.json"
#define NO_ROTATION (INT64_C(1) << 30)

HW_DEFINE_CLEANUP(hw_journal, hw_journal_free)

static char scratch[64];
static hw_error err;

#define assert_ok(call) assert_string_equal((call) < 0 ? err.message : "ok", "ok")

static inline void remove_tree(const char *path)
{
    (void)hw_tree_remove(AT_FDCWD, path);
}

static inline void scratch_leave(void)
{
    if (*scratch && chdir("/") == 0)
        remove_tree(scratch);
}

/* In memory, because these tests sync thousands of times. */
static inline void scratch_enter(void)
{
    scratch_leave();
    snprintf(scratch, sizeof scratch, "/dev/shm/hatchway-journal-XXXXXX");
    assert_non_null(mkdtemp(scratch));
    assert_int_equal(chdir(scratch), 0);
    unsetenv("HATCHWAY_MAC_KEY");
    unsetenv("HATCHWAY_PREVIOUS_MAC_KEY");
    unsetenv("HATCHWAY_SIGNING_KEY");
}

static inline char *text_of(const char *path)
{
    hw_buf text = { 0 };
    assert_ok(hw_file_read(path, NO_ROTATION, &text, &err));
    return hw_buf_take(&text);
}

static inline void put_text(const char *path, const char *text)
{
    assert_ok(hw_file_replace(path, text, strlen(text), &err));
}

static inline void add_text(const char *path, const char *text)
{
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_int_equal(hw_fd_write_all(fd, text, strlen(text)), 0);
}

static inline hw_journal *open_journal(int64_t file_bytes)
{
    hw_journal *journal = NULL;
    assert_ok(hw_journal_new(STATE, file_bytes, &journal, &err));
    return journal;
}

static inline hw_journal_run *start(hw_journal *journal, const char *run_id)
{
    hw_journal_run *run = NULL;
    assert_ok(hw_journal_start_run(journal, run_id, "ada", NULL, -1, &run, &err));
    return run;
}

/* An intent is durable. */
static inline int append_call(hw_journal_run *run, const char *type, int call_number)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    char call_id[16];
    snprintf(call_id, sizeof call_id, "c%d", call_number);
    hw_json_put_text(fields, "call_id", call_id);
    hw_json_put_text(fields, "tool", "pay");
    return hw_journal_append(run, type, fields, strcmp(type, "intent") == 0, NULL);
}

/* Adds 2 + 2 * calls records. It asserts nothing, so children and threads may use it. */
static inline int try_run(int64_t file_bytes, const char *run_id, int calls, hw_error *why)
{
    HW_AUTO(hw_journal) *journal = NULL;
    hw_journal_run *run = NULL;
    int rc = hw_journal_new(STATE, file_bytes, &journal, why);
    if (rc == 0)
        rc = hw_journal_start_run(journal, run_id, "ada", NULL, -1, &run, why);
    if (rc < 0)
        return rc;
    for (int i = 0; i < 2 * calls && rc == 0; i++)
        rc = append_call(run, i % 2 ? "outcome" : "intent", i / 2);
    int ended = hw_journal_end_run(run, NULL, why);
    return rc < 0 ? rc : ended;
}

static inline void whole_run(const char *run_id, int calls)
{
    assert_ok(try_run(NO_ROTATION, run_id, calls, &err));
}

static inline void assert_exits_well(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Adds four records: the start, a finished call, and the intent of c1. */
static inline void crashed_run(const char *run_id)
{
    pid_t child = fork();
    if (child == 0) {
        hw_journal_run *run = start(open_journal(NO_ROTATION), run_id);
        _exit(append_call(run, "intent", 0) || append_call(run, "outcome", 0) ||
              append_call(run, "intent", 1));
    }
    assert_exits_well(child);
}

static inline hw_json *verify(const char *dir, hw_audit_options options)
{
    hw_json *report = NULL;
    assert_ok(hw_journal_verify(dir, &options, &report, &err));
    return report;
}

/* Returns the report as text. */
static inline char *sound_report(const char *dir)
{
    HW_AUTO(hw_json) *report = verify(dir, (hw_audit_options){ 0 });
    char *text = hw_json_print(report);
    assert_contains(text, "{\"ok\":true");
    return text;
}

static inline void assert_sound(const char *part_of_report)
{
    HW_AUTO_FREE char *report = sound_report(STATE);
    assert_contains(report, part_of_report);
}

static inline void assert_fault(const char *dir, hw_audit_options options, const char *kind,
                                int seq)
{
    HW_AUTO(hw_json) *report = verify(dir, options);
    HW_AUTO_FREE char *text = hw_json_print(report);
    HW_AUTO_FREE char *wanted = hw_format("\"fault\":{\"seq\":%d,\"kind\":\"%s\"", seq, kind);
    assert_contains(text, wanted);
    assert_contains(text, "{\"ok\":false");
}

static inline int collect(const char *record, void *records)
{
    hw_json_append(records, parse_json(record));
    return 0;
}

static inline hw_json *records_like(const char *filter_json)
{
    HW_AUTO(hw_json) *filter = parse_json(filter_json);
    hw_json *records = hw_json_new_array();
    assert_ok(hw_journal_read(STATE, filter, collect, records, &err));
    return records;
}

static inline size_t count_like(const char *filter_json)
{
    HW_AUTO(hw_json) *records = records_like(filter_json);
    return hw_json_count(records);
}

static inline void export_to(const char *folder)
{
    HW_AUTO(hw_json) *report = NULL;
    assert_ok(hw_journal_export(STATE, folder, &report, &err));
}

static inline int fresh_scratch(void **state)
{
    (void)state;
    scratch_enter();
    return 0;
}

#define JOURNAL_TEST(test) cmocka_unit_test_setup(test, fresh_scratch)
