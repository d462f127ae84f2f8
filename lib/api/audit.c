#include "journal/audit.h"

#include <string.h>

#include "api/operation.h"
#include "base/os/file.h"
#include "run/run.h"
#include "store/conversations.h"

static const char *const verify_options[] = { "anchor", "public_key", NULL };
static const char *const read_filters[] = { "run_id", "caller", "tool", NULL };

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* Gives an object without its null members. All but the anchor are strings. */
static int parse_options(const char *text, const char *const *names, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    int rc = hw_json_parse_text(text ? text : "{}", &options, err);
    if (rc < 0)
        return hw_wrap(err, rc, "the options are not JSON");
    if (!hw_json_is(options, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "the options must be a JSON object");
    for (const char *const *name = names; *name; name++)
        if (hw_json_is(hw_json_get(options, *name), HW_JSON_NULL))
            hw_json_free(hw_json_take(options, *name));
    HW_JSON_EACH (option, options) {
        const char *name = hw_json_key(option);
        if (!is_among(names, name))
            return hw_fail(err, -EINVAL, "there is no option '%s'; hatchway.h lists them", name);
        if (!hw_json_text(option) && strcmp(name, "anchor") != 0)
            return hw_fail(err, -EINVAL, "the option '%s' must be a string", name);
    }
    *out = HW_TAKE(options);
    return 0;
}

/* "SEQ:HASH", or all that hw_audit_head() gave, as an object or still as text. */
static int parse_anchor(const hw_json *option, hw_link *out, hw_error *err)
{
    HW_AUTO(hw_json) *head = NULL;
    const char *text = hw_json_get_text(option, "anchor", hw_json_text(option));
    if (text && hw_json_parse_text(text, &head, NULL) == 0)
        text = hw_json_get_text(head, "anchor", NULL);
    if (!text || !hw_link_parse(text, out))
        return hw_fail(err, -EINVAL, "an anchor is SEQ:HASH, as `hatchway audit head` prints it");
    return 0;
}

/* A scheduled check with the wrong path or user must not pass as one of an empty journal. */
static int find_folder(const char *given, char **out, hw_error *err)
{
    if (given && access(given, F_OK) < 0)
        return hw_fail_errno(err, "cannot open the folder %s", given);
    int rc = hw_state_dir(given, out, err);
    if (rc == 0 && access(*out, F_OK) < 0 && errno == ENOENT)
        return hw_fail(err, -ENOENT,
                       "there is no state folder %s; nothing has run yet, or HATCHWAY_STATE_DIR "
                       "should name another",
                       *out);
    return rc;
}

int hw_audit_head(const char *state_dir, char **head_json, hw_error *err)
{
    HW_AUTO_FREE char *dir = NULL;
    hw_link last;
    int rc = find_folder(state_dir, &dir, err);
    if (rc == 0)
        rc = hw_journal_find_end(dir, &last, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *head = hw_json_new_object();
    hw_link_describe(&last, head);
    return hw_operation_return(head, head_json, err);
}

static bool is_empty(const char *path)
{
    HW_AUTO(DIR) *folder = opendir(path);
    return folder && !hw_tree_next(folder);
}

int hw_audit_verify(const char *state_dir, const char *options_json, char **report_json,
                    hw_error *err)
{
    HW_AUTO_FREE char *dir = NULL;
    HW_AUTO(hw_json) *given = NULL;
    HW_AUTO(hw_json) *report = NULL;
    int rc = parse_options(options_json, verify_options, &given, err);
    if (rc < 0)
        return rc;
    hw_link anchor;
    hw_audit_options options = {
        .anchor = hw_json_get(given, "anchor") ? &anchor : NULL,
        .public_key = hw_json_get_text(given, "public_key", NULL),
    };
    if (options.anchor)
        rc = parse_anchor(hw_json_get(given, "anchor"), &anchor, err);
    if (rc == 0)
        rc = find_folder(state_dir, &dir, err);
    if (rc == 0)
        rc = hw_journal_verify(dir, &options, &report, err);
    /* Whoever expects a journal must not hear that all is well. Only a new folder has none. */
    if (rc == 0 && hw_json_is_true(hw_json_get(report, "ok")) &&
        hw_json_int(hw_json_get(report, "records"), 0) == 0 && (state_dir || !is_empty(dir)))
        return hw_fail(
            err, -ENOENT,
            "there is no journal in %s: it was deleted or moved, or nothing has run there", dir);
    return rc < 0 ? rc : hw_operation_return(report, report_json, err);
}

int hw_audit_export(const char *state_dir, const char *folder, char **report_json, hw_error *err)
{
    if (!folder || !*folder)
        return hw_fail(err, -EINVAL, "an export needs the path of a new folder");
    HW_AUTO_FREE char *dir = NULL;
    HW_AUTO(hw_json) *report = NULL;
    int rc = find_folder(state_dir, &dir, err);
    if (rc == 0)
        rc = hw_journal_export(dir, folder, &report, err);
    return rc < 0 ? rc : hw_operation_return(report, report_json, err);
}

int hw_audit_erase(const char *state_dir, const char *run_id, char **report_json, hw_error *err)
{
    if (!run_id || !*run_id)
        return hw_fail(err, -EINVAL, "erasing needs the id of a run or a task");
    HW_AUTO_FREE char *dir = NULL;
    HW_AUTO(hw_run) *run = NULL;
    int64_t count = 0;
    int rc = find_folder(state_dir, &dir, err);
    int found = rc < 0 ? rc : hw_runs_get(dir, run_id, &run, err);
    if (run && !run->has_ended)
        return hw_fail(err, -EBUSY, "run %s has not ended; wait for it, or cancel it",
                       hw_run_id(run));
    if (rc == 0)
        rc = found == -ENOENT ? 0 : found;
    if (rc == 0 && run) /* later tasks have its words in their history */
        rc = hw_conversations_erase(run->store, hw_run_id(run), err);
    if (rc == 0)
        rc = hw_journal_erase(dir, run_id, &count, err);
    if (rc == -ENOENT && run) /* its records were pruned, or it never started */
        rc = 0;
    if (rc == 0 && run) /* its result and its events may quote the program */
        rc = hw_runs_strip(run->store, hw_run_id(run), err);
    if (rc == 0 && run)
        rc = hw_store_erase_log(run->store, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *report = hw_json_new_object();
    hw_json_put_int(report, "erased", count);
    return hw_operation_return(report, report_json, err);
}

int hw_audit_read(const char *state_dir, const char *filter_json, hw_record_fn *callback,
                  void *user_data, hw_error *err)
{
    if (!callback)
        return hw_fail(err, -EINVAL, "reading the journal needs a callback");
    HW_AUTO_FREE char *dir = NULL;
    HW_AUTO(hw_json) *filter = NULL;
    int rc = parse_options(filter_json, read_filters, &filter, err);
    if (rc == 0)
        rc = find_folder(state_dir, &dir, err);
    return rc < 0 ? rc : hw_journal_read(dir, filter, callback, user_data, err);
}
