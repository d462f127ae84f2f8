#include <string.h>

#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

#define MAX_ANCHOR_FILE_SIZE 4096
#define BATCH_SIZE 16384

/* A path that the user named, and that is missing or in the way, is wrong usage. */
static int fail(cli_console *console, int rc, const hw_error *err)
{
    bool is_usage = rc == -ENOENT || rc == -ENOTDIR || rc == -EEXIST || rc == -ENOTEMPTY;
    return cli_console_fail(console, is_usage ? -EINVAL : rc, err);
}

/* ---- verify ---- */

/* By its form alone: a file that is named like the anchor must not be able to stand in for it. */
static bool is_anchor_text(const char *word)
{
    size_t digits = strspn(word, "0123456789");
    return digits > 0 && word[digits] == ':' && !strchr(word, '/');
}

static int put_anchor(hw_json *options, const char *word, hw_error *err)
{
    if (is_anchor_text(word)) {
        hw_json_put_text(options, "anchor", word);
        return 0;
    }
    HW_AUTO_BUF hw_buf file = { 0 };
    if (hw_file_read(word, MAX_ANCHOR_FILE_SIZE, &file, err) < 0 || hw_text_decode(&file, err) < 0)
        return hw_wrap(err, -EINVAL, "--anchor takes what `audit head` printed, or a file with it");
    hw_json_put(options, "anchor", hw_json_new_bytes(hw_buf_text(&file), file.size));
    return 0;
}

static int compose_verify_options(const cli_arguments *arguments, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    const char *anchor = arguments->values[CLI_OPTION_ANCHOR];
    int rc = anchor ? put_anchor(options, anchor, err) : 0;
    if (rc < 0)
        return rc;
    cli_arguments_put(arguments, CLI_OPTION_PUBLIC_KEY, options, "public_key");
    *out = hw_json_print(options);
    return *out ? 0 : hw_fail_memory(err);
}

static int judge_report(const hw_json *report)
{
    return hw_json_is_true(hw_json_get(report, "ok")) ? CLI_EXIT_OK : CLI_EXIT_ERROR;
}

static void add_fault(hw_buf *out, const cli_stream *stream, const hw_json *fault)
{
    cli_add_styled(out, stream, CLI_BAD, "fault: ");
    cli_add_plain(out, hw_json_get(fault, "kind"));
    hw_buf_add_text(out, " at record ");
    cli_add_plain(out, hw_json_get(fault, "seq"));
    hw_buf_add_char(out, '\n');
    cli_add_fact(out, stream, "why", hw_json_get(fault, "message"));
    cli_add_fact(out, stream, "file", hw_json_get(fault, "file"));
    cli_add_fact(out, stream, "line", hw_json_get(fault, "line"));
}

static void describe_report(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    HW_JSON_EACH (note, hw_json_get(report, "notes")) {
        cli_add_styled(out, stream, CLI_NOTICE, "note: ");
        cli_add_plain(out, note);
        hw_buf_add_char(out, '\n');
    }
    if (judge_report(report) != CLI_EXIT_OK) {
        add_fault(out, stream, hw_json_get(report, "fault"));
        return;
    }
    cli_add_styled(out, stream, CLI_GOOD, "ok: ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "records"), 0), "record");
    hw_buf_add_text(out, " verified\n");
}

static int verify(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO_FREE char *options = NULL;
    HW_AUTO(cli_reply) *report = NULL;
    hw_error err;
    int rc = compose_verify_options(arguments, &options, &err);
    if (rc == 0)
        rc = hw_audit_verify(arguments->operand, options, &report, &err);
    if (rc < 0)
        return fail(console, rc, &err);
    return cli_answer_print(console, arguments, report, describe_report, judge_report);
}

/* ---- show ---- */

typedef struct listing {
    cli_console *console;
    bool is_json;
    int64_t records;
    hw_buf batch;
    int rc;
    hw_error *err;
} listing;

static void flush(listing *list)
{
    cli_console_print(list->console, &list->console->out, &list->batch);
    hw_buf_clear(&list->batch);
}

static int on_record(const char *json, void *user_data)
{
    listing *list = user_data;
    const cli_stream *stream = &list->console->out;
    if (list->is_json) {
        hw_buf_add_text(&list->batch, list->records > 0 ? ",\n" : "[\n");
        cli_add_json(&list->batch, stream, json);
    } else {
        HW_AUTO(hw_json) *record = NULL;
        list->rc = hw_json_parse_text(json, &record, list->err);
        if (list->rc == 0)
            cli_timeline_add(&list->batch, stream, record);
    }
    list->records++;
    if (list->batch.size >= BATCH_SIZE)
        flush(list);
    return list->rc < 0 || stream->failure;
}

static int compose_filter(const cli_arguments *arguments, char **out, hw_error *err)
{
    if (arguments->operand && arguments->values[CLI_OPTION_RUN])
        return hw_fail(err, -EINVAL, "RUN_ID and --run are the same thing; keep one");
    if (arguments->operand && access(arguments->operand, F_OK) == 0 &&
        strspn(arguments->operand, "0123456789abcdef") < strlen(arguments->operand))
        return hw_fail(err, -EINVAL,
                       "%s is a path, not a run's id; to show an export, put its folder in "
                       "HATCHWAY_STATE_DIR",
                       arguments->operand);
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    if (arguments->operand)
        hw_json_put_text(filter, "run_id", arguments->operand);
    cli_arguments_put(arguments, CLI_OPTION_RUN, filter, "run_id");
    cli_arguments_put(arguments, CLI_OPTION_CALLER, filter, "caller");
    cli_arguments_put(arguments, CLI_OPTION_TOOL, filter, "tool");
    *out = hw_json_print(filter);
    return *out ? 0 : hw_fail_memory(err);
}

static int show(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO_FREE char *filter = NULL;
    hw_error err;
    listing list = { .console = console,
                     .is_json = arguments->values[CLI_OPTION_JSON],
                     .err = &err };
    int rc = compose_filter(arguments, &filter, &err);
    if (rc == 0)
        rc = hw_audit_read(NULL, filter, on_record, &list, &err);
    if (list.rc < 0)
        rc = hw_wrap(&err, -EIO, "a record is unreadable; see hatchway audit verify");

    /* After a failure the array stays open, so that no reader takes a part for the whole. */
    if (list.is_json && rc >= 0)
        hw_buf_add_text(&list.batch, list.records > 0 ? "\n]\n" : "[]\n");
    flush(&list);
    if (rc < 0)
        return fail(console, rc, &err);
    if (list.records == 0 && !list.is_json)
        cli_console_say(console, CLI_NOTICE, "note:", "no records were found");
    return CLI_EXIT_OK;
}

/* ---- head and export ---- */

static void describe_head(hw_buf *out, const cli_stream *stream, const hw_json *head)
{
    (void)stream;
    cli_add_plain(out, hw_json_get(head, "anchor"));
    hw_buf_add_char(out, '\n');
}

static int head(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *json = NULL;
    hw_error err;
    int rc = hw_audit_head(NULL, &json, &err);
    if (rc < 0)
        return fail(console, rc, &err);
    return cli_answer_print(console, arguments, json, describe_head, NULL);
}

static void describe_export(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    hw_buf_add_text(out, "exported ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "records"), 0), "record");
    hw_buf_add_char(out, '\n');
    cli_add_fact(out, stream, "key", hw_json_get(report, "key"));
    /* Never wrapped: it is there to be copied. */
    hw_buf_add_text(out, "  anchor:     ");
    describe_head(out, stream, report);
    hw_buf_add_text(out, "Send the auditor the anchor and public.pem by a separate route.\n");
}

static int export_journal(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *report = NULL;
    hw_error err;
    int rc = hw_audit_export(NULL, arguments->operand, &report, &err);
    if (rc < 0)
        return fail(console, rc, &err);
    return cli_answer_print(console, arguments, report, describe_export, NULL);
}

/* ---- erase ---- */

static void describe_erasure(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    (void)stream;
    hw_buf_add_text(out, "erased ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "erased"), 0), "text");
    hw_buf_add_char(out, '\n');
}

static void describe_caller_erasure(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    hw_buf_add_text(out, "erased ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "erased"), 0), "text");
    hw_buf_add_text(out, ", and the values of ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "runs"), 0), "run");
    hw_buf_add_text(out, " and ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "calls"), 0), "call");
    hw_buf_add_char(out, '\n');
    const hw_json *kept = hw_json_get(report, "kept");
    int64_t records = hw_json_int(hw_json_get(kept, "records"), 0);
    if (records > 0) {
        hw_buf_add_text(out, "The journal keeps ");
        cli_add_count(out, records, "record");
        hw_buf_add_text(
            out, " of theirs, with context, arguments and messages,\nuntil `audit prune` reaches ");
        cli_add_plain(out, hw_json_get(kept, "until"));
        hw_buf_add_text(out, ".\n");
    }
    hw_buf_add_text(out, "Backups, exports and plans are not changed.\n");
    HW_JSON_EACH (folder, hw_json_get(kept, "folders"))
        cli_add_fact(out, stream, "nor is", folder);
}

static int erase(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *report = NULL;
    hw_error err;
    const char *caller = arguments->values[CLI_OPTION_CALLER];
    int rc = 0;
    if (!caller == !arguments->operand)
        rc = hw_fail(&err, -EINVAL, "audit erase needs either RUN_ID or --caller");
    else
        rc = caller ? hw_audit_erase_caller(NULL, caller, &report, &err)
                    : hw_audit_erase(NULL, arguments->operand, &report, &err);
    if (rc < 0)
        return fail(console, rc, &err);
    return cli_answer_print(console, arguments, report,
                            caller ? describe_caller_erasure : describe_erasure, NULL);
}

/* ---- prune ---- */

static void describe_pruning(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    hw_buf_add_text(out, "pruned ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "pruned"), 0), "record");
    hw_buf_add_char(out, '\n');
    if (cli_is_empty(hw_json_get(report, "checkpoint")))
        return;
    hw_buf_add_text(out, "  checkpoint: ");
    describe_head(out, stream, hw_json_get(report, "checkpoint"));
}

static int prune(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *report = NULL;
    hw_error err;
    const char *age = arguments->values[CLI_OPTION_OLDER_THAN];
    int rc = age ? hw_audit_prune(NULL, age, &report, &err)
                 : hw_fail(&err, -EINVAL, "audit prune needs --older-than, such as 90d");
    if (rc < 0)
        return fail(console, rc, &err);
    return cli_answer_print(console, arguments, report, describe_pruning, NULL);
}

const cli_verb cli_verb_audit_verify = {
    .name = "audit",
    .subverb = "verify",
    .operand = "FOLDER",
    .options = CLI_OPTIONS_VERIFY | CLI_OPTIONS_STATE,
    .summary = "check that the journal has not been tampered with",
    .details = "Checks the journal of the state folder, or of FOLDER from `audit export`. On a\n"
               "fault it names the first bad record and the kind of fault, and exits with 1.\n"
               "Notes, such as a crash or an unsealed tail, do not change the exit code.\n"
               "\n"
               "Whoever holds the keys can write a whole new journal. Against them, only an\n"
               "--anchor that was kept elsewhere proves anything.",
    .main = verify,
};

const cli_verb cli_verb_audit_show = {
    .name = "audit",
    .subverb = "show",
    .operand = "RUN_ID",
    .options = CLI_OPTIONS_FILTER | CLI_OPTIONS_STATE,
    .summary = "print the journal as a timeline",
    .details = "Prints a line for each record, oldest first: its number, time, run and type,\n"
               "and what happened. Filters combine. --json prints one array of the whole\n"
               "records. Nothing is checked here; `audit verify` does that.",
    .main = show,
};

const cli_verb cli_verb_audit_head = {
    .name = "audit",
    .subverb = "head",
    .options = CLI_OPTIONS_STATE,
    .summary = "print an anchor for the journal as it is now",
    .details = "Prints one line that pins the journal up to its last record. Keep it where this\n"
               "machine cannot change it, and give it to `audit verify --anchor` later.",
    .main = head,
};

const cli_verb cli_verb_audit_export = {
    .name = "audit",
    .subverb = "export",
    .operand = "FOLDER",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "copy the journal for an auditor",
    .details = "Writes the journal, its programs and its public key into a new FOLDER.\n"
               "`hatchway audit verify FOLDER` checks it on any machine.",
    .main = export_journal,
};

const cli_verb cli_verb_audit_erase = {
    .name = "audit",
    .subverb = "erase",
    .operand = "RUN_ID",
    .options = CLI_OPTIONS_OF_CALLER | CLI_OPTIONS_STATE,
    .summary = "erase a program's text, or a caller's stored values",
    .details = "Erases the text of that run's program, or of that task and all its programs.\n"
               "With --caller, it erases all that is stored of that caller's runs, and cancels\n"
               "those that are suspended. The journal's records of the calls stay until they are\n"
               "pruned, and `audit verify` still passes.",
    .main = erase,
};

const cli_verb cli_verb_audit_prune = {
    .name = "audit",
    .subverb = "prune",
    .options = CLI_OPTIONS_PRUNE | CLI_OPTIONS_STATE,
    .summary = "remove the journal's old records",
    .details = "Verifies the journal, signs a checkpoint, and removes the records from before it\n"
               "with their programs. Runs may go on meanwhile, and `audit verify` still passes.\n"
               "An anchor from before the checkpoint can no longer be checked.",
    .main = prune,
};
