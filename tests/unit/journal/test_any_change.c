/* A property: whichever byte of a journal is replaced, removed or added, verify catches it. */
#include <glob.h>

#include "fixture.h"
#include "seeded.h"

#define EXPORT "out"
#define CHANGES_PER_FOLDER 400

static dice chance;

static void random_run(const char *run_id, int64_t file_bytes)
{
    static const char *const values[] = { "1.0", "\"\\u0000\\n\"", "\"é😀\"", "[{\"mac\": \"\"}]" };
    HW_AUTO(hw_journal) *journal = open_journal(file_bytes);
    hw_journal_run *run = start(journal, run_id);
    for (int64_t left = 1 + roll(&chance, 3); left > 0; left--) {
        HW_AUTO(hw_json) *fields = hw_json_new_object();
        hw_json_put(fields, "value", parse_json(values[roll(&chance, HW_COUNT(values))]));
        assert_ok(hw_journal_append(run, "warning", fields, false, &err));
    }
    assert_ok(hw_journal_end_run(run, NULL, &err));
}

/* With rotated files, a seal, a recovery, and a tail that no seal covers. */
static int write_journal(void **state)
{
    (void)state;
    scratch_enter();
    crashed_run("recovered");
    random_run("whole", 1000 + roll(&chance, 1000));
    crashed_run("unsealed");
    export_to(EXPORT);
    return 0;
}

typedef enum change {
    REPLACE,
    REMOVE,
    ADD,
    CHANGE_COUNT
} change;

static void put_changed(const char *path, const char *text, size_t at, change how, char byte)
{
    HW_AUTO_BUF hw_buf changed = { 0 };
    hw_buf_add(&changed, text, at);
    hw_buf_add(&changed, &byte, how != REMOVE);
    hw_buf_add_text(&changed, text + at + (how != ADD));
    assert_ok(hw_file_replace(path, changed.data, changed.size, &err));
}

static void assert_caught(const char *dir, const char *path, size_t at, change how, char byte)
{
    HW_AUTO_FREE char *text = text_of(path);
    if (how != ADD && (!text[at] || (how == REPLACE && text[at] == byte)))
        return;
    put_changed(path, text, at, how, byte);
    HW_AUTO(hw_json) *report = verify(dir, (hw_audit_options){ 0 });
    HW_AUTO_FREE char *said = hw_json_print(report);
    /* A crash can leave a byte after the last record too, so that one is a note. */
    bool is_torn = strcmp(path, LIVE) == 0 && !text[at] && byte != '\n';
    if (!strstr(said, is_torn ? "torn line of 1 bytes" : "{\"ok\":false"))
        fail_msg("%s, byte %zu, change %d with %d: %s", path, at, how, byte, said);
    put_text(path, text);
}

/* Half the time, one that a lenient reader might pass over. */
static char random_byte(char old)
{
    const char subtle[] = { ' ', '\n', '\r', '\0', '0', (char)(old ^ 0x20), (char)(old ^ 1) };
    return (char)(roll(&chance, 2) ? subtle[roll(&chance, sizeof subtle)] : roll(&chance, 256));
}

static void change_file(const char *dir, const char *path, size_t count)
{
    HW_AUTO_FREE char *text = text_of(path);
    size_t size = strlen(text);
    const size_t edges[] = { 0, size - 2, size - 1, size };
    for (size_t i = 0; i < HW_COUNT(edges); i++) {
        assert_caught(dir, path, edges[i], REMOVE, 0);
        for (size_t b = 0; b < sizeof " \n"; b++) {
            assert_caught(dir, path, edges[i], REPLACE, " \n"[b]);
            assert_caught(dir, path, edges[i], ADD, " \n"[b]);
        }
    }
    while (count-- > 0) {
        size_t at = (size_t)roll(&chance, (int64_t)size);
        /* A line's last bytes are those that its own MAC cannot cover. */
        if (roll(&chance, 4) == 0)
            at += strcspn(text + at, "\n") - (size_t)roll(&chance, 4);
        change how = (change)roll(&chance, CHANGE_COUNT);
        assert_caught(dir, path, at, how, random_byte(text[at]));
    }
}

static void change_folder(const char *dir, size_t fewest_files)
{
    HW_AUTO_FREE char *pattern = hw_format("%s/*.json*", dir);
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_true(files.gl_pathc >= fewest_files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        change_file(dir, files.gl_pathv[i], CHANGES_PER_FOLDER / files.gl_pathc);
    globfree(&files);
    free(sound_report(dir));
}

static void test_state_folder(void **state)
{
    (void)state;
    change_folder(STATE, 3);
}

static void test_export(void **state)
{
    (void)state;
    change_folder(EXPORT, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_state_folder, write_journal),
        cmocka_unit_test_setup(test_export, write_journal),
    };
    chance = dice_from_seed();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_leave();
    return failed;
}
