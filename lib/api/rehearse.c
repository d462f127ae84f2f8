/* What these settings would make of a call, or of those in a journal. No call runs. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "api/operation.h"
#include "api/submit.h"
#include "base/c_locale.h"
#include "gate/advice.h"
#include "run/gating.h"
#include "run/rehearsal.h"

/* Takes "lookups" out of them. */
static int read_options(const char *text, hw_json **out, bool *makes_lookups, hw_error *err)
{
    int rc = hw_options_parse(text, out, err);
    HW_AUTO(hw_json) *lookups = hw_json_take(*out, "lookups");
    if (lookups && !hw_json_is(lookups, HW_JSON_BOOLEAN))
        return hw_fail(err, -EINVAL, "lookups: must be true or false");
    *makes_lookups = hw_json_is_true(lookups);
    return rc;
}

int hw_runtime_check_call(hw_runtime *runtime, const char *tool, const char *arguments_json,
                          const char *options_json, char **verdict_json, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_json) *arguments = NULL;
    hw_rehearsal rehearsal = { 0 };
    int rc = read_options(options_json, &options, &rehearsal.makes_lookups, err);
    if (rc == 0)
        rc = hw_options_check(current, HW_FOR_RUN, options, err);
    if (rc < 0)
        return rc;
    if (hw_json_parse_text(arguments_json ? arguments_json : "{}", &arguments, err) < 0)
        return hw_wrap(err, -EINVAL, "the call's arguments");
    if (!tool || !hw_json_is(arguments, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "a call is a tool's name and a JSON object of arguments");

    hw_run_request request = hw_run_request_of(NULL, options, options);
    __attribute__((cleanup(hw_gating_clear))) hw_gating gating = { 0 };
    rc = hw_toolbox_acquire(current->toolbox, NULL, -1, &gating.tools, err);
    if (rc == 0)
        rc = hw_toolset_check_subset(gating.tools, request.tools, err);
    if (rc == 0)
        rc = hw_gating_rehearse(&gating, current, &request, &rehearsal, err);
    if (rc == 0)
        rc = hw_gate_new(&gating.tools->shared, &gating.scope, &gating.gate, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *verdict = hw_gate_advise(gating.gate, tool, arguments);
    hw_gate_state state = hw_gate_observe(gating.gate);
    return state.stop ? hw_fail(err, -EIO, "%s", state.stop_message)
                      : hw_operation_return(verdict, verdict_json, err);
}

/* A file stands for the whole journal that it is a part of. */
static int locate(const hw_runtime *runtime, const char *source, char **dir, const char **run_id,
                  hw_error *err)
{
    struct stat status;
    size_t id_size = sizeof(hw_id) - 1;
    bool is_id = strlen(source) == id_size && strspn(source, "0123456789abcdef") == id_size;
    if (!is_id && stat(source, &status) < 0)
        return hw_fail(err, -EINVAL,
                       "'%.200s' is neither a run's id nor a journal; give a state folder, an "
                       "export, or the journal.jsonl in one",
                       source);
    HW_AUTO_FREE char *copy = strdup(is_id ? runtime->store->dir : source);
    if (!copy)
        return hw_fail_memory(err);
    bool is_file = !is_id && !S_ISDIR(status.st_mode);
    const char *slash = strrchr(source, '/');
    if (is_file && hw_fnmatch("journal*.jsonl", slash ? slash + 1 : source, 0) != 0)
        return hw_fail(err, -EINVAL,
                       "%.200s is not named as a journal is; give a state folder, or the folder "
                       "that `hatchway audit export` makes",
                       source);
    *run_id = is_id ? source : NULL;
    *dir = strdup(is_file ? dirname(copy) : copy);
    return *dir ? 0 : hw_fail_memory(err);
}

int hw_runtime_check_against(hw_runtime *runtime, const char *source, const char *options_json,
                             const hw_hooks *hooks, char **report_json, hw_error *err)
{
    if (!runtime || !source || !report_json)
        return hw_fail(err, -EINVAL, "this needs a runtime, a source and a place for its report");
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO_CONTROL hw_control control = { 0 };
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_json) *report = NULL;
    HW_AUTO_FREE char *dir = NULL;
    hw_journal_rehearsal what = { 0 };
    int rc = hw_control_init(&control, hooks, err);
    if (rc == 0)
        rc = read_options(options_json, &options, &what.makes_lookups, err);
    if (rc == 0 && hw_json_first(options))
        rc = hw_fail(err, -EINVAL, "%.64s: the only option is 'lookups'",
                     hw_json_key(hw_json_first(options)));
    if (rc == 0)
        rc = locate(current, source, &dir, &what.run_id, err);
    what.dir = dir;
    what.cancel_fd = control.cancel_fd;
    if (rc == 0)
        rc = hw_rehearse_journal(current, &what, &report, err);
    return rc < 0 ? rc : hw_operation_return(report, report_json, err);
}
