/* The journal: no input can make a forged one pass, or a true one fail. */
#include <glob.h>
#include <stdio.h>

#include "base/os/file.h"
#include "fuzz.h"
#include "journal/audit.h"
#include "journal/journal.h"

#define NO_ROTATION (INT64_C(1) << 30)
#define LINES 6

HW_DEFINE_CLEANUP(hw_journal, hw_journal_free)

static fuzz_input input_of(const hw_buf *text)
{
    return (fuzz_input){ hw_buf_text(text), text->size };
}

static void read_file(const char *path, hw_buf *out)
{
    CHECK(hw_file_read(path, NO_ROTATION, out, NULL) == 0);
}

static bool verifies(const char *folder)
{
    HW_AUTO(hw_json) *report = NULL;
    CHECK(hw_journal_verify(folder, &(hw_audit_options){ 0 }, &report, NULL) == 0);
    fuzz_check_json(report);
    bool ok = hw_json_is_true(hw_json_get(report, "ok"));
    CHECK(ok == !hw_json_text(hw_json_get_path(report, "fault.kind")));
    return ok;
}

static int count_record(const char *record, void *count)
{
    CHECK(fuzz_is_utf8(record) && !strchr(record, '\n'));
    ++*(size_t *)count;
    return 0;
}

static int count_records(const char *folder, const char *filter_json, size_t *count)
{
    HW_AUTO(hw_json) *filter = fuzz_json(filter_json);
    return hw_journal_read(folder, filter, count_record, count, NULL);
}

/* ---- Forgeries ---- */

typedef struct original {
    const char *folder, *journal_path, *head_path;
    hw_buf journal, head;
} original;

static original originals[] = {
    { "state", "state/journal.jsonl", "state/head.json", { 0 }, { 0 } },
    { "export", "export/journal.jsonl", "export/head.json", { 0 }, { 0 } },
};

static void write_originals(void)
{
    HW_AUTO(hw_journal) *journal = NULL;
    HW_AUTO(hw_json) *call = fuzz_json("{\"call_id\": \"c1\", \"tool\": \"pay\"}");
    HW_AUTO(hw_json) *report = NULL;
    hw_journal_run *run = NULL;
    CHECK(hw_journal_new("state", NO_ROTATION, &journal, NULL) == 0);
    CHECK(hw_journal_start_run(journal, "sealed", "ada", NULL, -1, &run, NULL) == 0);
    CHECK(hw_journal_append(run, "intent", call, false, NULL) == 0);
    CHECK(hw_journal_append(run, "outcome", call, false, NULL) == 0);
    CHECK(hw_journal_end_run(run, NULL, NULL) == 0);
    CHECK(hw_journal_start_run(journal, "open", "ada", NULL, -1, &run, NULL) == 0);
    CHECK(hw_journal_append(run, "intent", call, false, NULL) == 0);
    CHECK(hw_journal_export("state", "export", &report, NULL) == 0);
    for (size_t i = 0; i < HW_COUNT(originals); i++) {
        read_file(originals[i].journal_path, &originals[i].journal);
        read_file(originals[i].head_path, &originals[i].head);
    }
    CHECK(hw_journal_end_run(run, NULL, NULL) == 0);
}

static void add_line(hw_buf *out, const hw_buf *text, int number)
{
    fuzz_input rest = input_of(text);
    while (--number > 0)
        free(fuzz_take_line(&rest));
    HW_AUTO_FREE char *line = fuzz_take_line(&rest);
    hw_buf_printf(out, "%s\n", line);
}

/*
 * The fuzzer cannot guess a MAC, so it quotes: "$1" to "$6" is that line of the original, "$<"
 * takes back a byte, and "$=ABC" puts C so far before the end as the bytes A and B say.
 */
static void forge(fuzz_input recipe, const hw_buf *text, hw_buf *out)
{
    const unsigned char *at = (const unsigned char *)recipe.data;
    for (const unsigned char *end = at + recipe.size; at < end && out->size < 16384; at++) {
        int command = *at == '$' && end - at > 1 ? *++at : 0;
        if (command >= '1' && command <= '0' + LINES) {
            add_line(out, text, command - '0');
        } else if (command == '<' && out->size > 0) {
            hw_buf_resize(out, out->size - 1);
        } else if (command == '=' && end - at > 3 && out->size > 0) {
            out->data[out->size - 1 - (size_t)(at[1] << 8 | at[2]) % out->size] = (char)at[3];
            at += 3;
        } else {
            hw_buf_add_char(out, (char)*at);
        }
    }
}

static bool passes(const original *of, const hw_buf *journal, const hw_buf *head)
{
    fuzz_write_file(of->journal_path, input_of(journal));
    fuzz_write_file(of->head_path, input_of(head));
    bool ok = verifies(of->folder);
    size_t count = 0;
    hw_link end = { 0 };
    int read = count_records(of->folder, "{}", &count);
    int found = hw_journal_find_end(of->folder, &end, NULL);
    CHECK((read == 0 || read == -EBADMSG) && (found == 0 || found == -EBADMSG));
    CHECK(!ok || (count == LINES && end.seq == LINES));
    return ok;
}

static const original *pick_original(fuzz_input *input)
{
    if (originals[0].journal.size == 0)
        write_originals();
    HW_AUTO_FREE char *which = fuzz_take_line(input);
    return &originals[*which == 'e'];
}

static void forge_journal(fuzz_input input)
{
    const original *of = pick_original(&input);
    HW_AUTO_BUF hw_buf forged = { 0 };
    forge(input, &of->journal, &forged);
    bool ok = passes(of, &forged, &of->head);
    /* A crash may leave a torn line in a state folder, but not in an export. */
    while (of == originals && forged.size > 0 && forged.data[forged.size - 1] != '\n')
        hw_buf_resize(&forged, forged.size - 1);
    CHECK(ok == fuzz_same(&forged, &of->journal));
}

static void forge_head(fuzz_input input)
{
    const original *of = pick_original(&input);
    HW_AUTO_BUF hw_buf forged = { 0 };
    forge(input, &of->head, &forged);
    CHECK(passes(of, &of->journal, &forged) == fuzz_same(&forged, &of->head));
}

/* ---- True records ---- */

/* Each line is a type, a space and the fields. Returns how many were taken. */
static size_t append_records(hw_journal_run *run, fuzz_input *input)
{
    size_t count = 0;
    while (count < 8 && memchr(input->data, '\n', input->size)) {
        HW_AUTO_FREE char *line = fuzz_take_line(input);
        char *text = line;
        const char *type = strsep(&text, " ");
        HW_AUTO(hw_json) *fields = NULL;
        if (text && hw_json_parse_text(text, &fields, NULL) < 0)
            continue;
        hw_error err = { "" };
        int rc = hw_journal_append(run, type, fields, false, &err);
        fuzz_check_verdict(rc, &err);
        count += rc == 0;
    }
    return count;
}

/* Leaves the files as a crash in the middle of the last line would have. */
static size_t write_and_crash(fuzz_input input)
{
    HW_AUTO(hw_journal) *journal = NULL;
    hw_journal_run *run = NULL;
    CHECK(hw_journal_new("own", NO_ROTATION, &journal, NULL) == 0);
    CHECK(hw_journal_start_run(journal, "r", "ada", NULL, -1, &run, NULL) == 0);
    size_t count = 1 + append_records(run, &input);
    HW_AUTO_FREE char *torn = fuzz_take_line(&input);

    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO_BUF hw_buf head = { 0 };
    glob_t markers;
    read_file("own/journal.jsonl", &text);
    read_file("own/head.json", &head);
    CHECK(glob("own/open-runs/*", 0, NULL, &markers) == 0);
    CHECK(hw_journal_end_run(run, NULL, NULL) == 0);
    hw_buf_add_text(&text, torn);
    fuzz_write_file("own/journal.jsonl", input_of(&text));
    fuzz_write_file("own/head.json", input_of(&head));
    fuzz_write_file(markers.gl_pathv[0], (fuzz_input){ "", 0 });
    globfree(&markers);
    return count;
}

static void recover_records(fuzz_input input)
{
    size_t written = write_and_crash(input);
    CHECK(verifies("own"));
    HW_AUTO(hw_journal) *journal = NULL;
    CHECK(hw_journal_new("own", NO_ROTATION, &journal, NULL) == 0);
    CHECK(hw_journal_recover(journal, NULL) == 0 && verifies("own"));
    /* No field can stand in for the envelope's. */
    size_t count = 0;
    CHECK(count_records("own", "{\"run_id\": \"r\", \"caller\": \"ada\"}", &count) == 0);
    CHECK(count == written || count == written + 1);
    CHECK(remove("own/journal.jsonl") == 0 && remove("own/head.json") == 0);
}

/* ---- Single lines ---- */

static void read_record(fuzz_input input)
{
    hw_record record;
    int rc = hw_record_parse(input.data, input.size, &record, NULL);
    CHECK((rc == 0 || rc == -EBADMSG) && strlen(record.link.hash.hex) == 64);
    if (rc < 0)
        return;
    CHECK(record.link.seq >= 0 && record.mac_at + strlen(HW_MAC_OPENING) + 64 < input.size);
    CHECK(!record.sig_at || record.sig_at + strlen(HW_SIG_OPENING) + 128 < input.size);
}

static void read_anchor(fuzz_input input)
{
    HW_AUTO_FREE char *text = fuzz_text(input);
    hw_link link;
    hw_link back;
    if (hw_link_parse(text, &link))
        CHECK(hw_link_parse(hw_anchor_of(&link).text, &back) && hw_link_equal(&link, &back));
}

const fuzz_parser fuzz_parsers[] = {
    { 'j', forge_journal }, /* a line with "state" or "export", then a recipe */
    { 'h', forge_head },    /* likewise */
    { 'w', recover_records }, { 'r', read_record }, { 'a', read_anchor }, { 0 },
};
