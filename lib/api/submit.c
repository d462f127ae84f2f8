#include "api/submit.h"

#include <string.h>

#include "agent/agent.h"
#include "api/operation.h"
#include "base/text.h"
#include "run/ending.h"
#include "run/program.h"
#include "run/view.h"
#include "store/changes.h"

static int check_program(const hw_runtime *runtime, const char *code, hw_error *err)
{
    size_t size = strlen(code);
    size_t valid = hw_utf8_valid_size(code, size);
    int64_t limit = runtime->config->sandbox.max_message_bytes;
    if (strncmp(code + valid, "\xC0\x80", 2) == 0) /* how JSON's text holds U+0000 */
        return hw_fail(err, -EINVAL, "the program has a NUL at byte %zu; write it as \\0", valid);
    if (valid < size)
        return hw_fail(err, -EINVAL, "the program is not valid UTF-8, at byte %zu", valid);
    if (size > (size_t)limit)
        return hw_fail(err, -EINVAL, "the program is over %s; raise sandbox.max_message",
                       hw_size_text(limit).text);
    return 0;
}

static int check_task(const hw_runtime *runtime, const char *task, hw_error *err)
{
    (void)runtime;
    size_t size = strlen(task);
    size_t valid = hw_utf8_valid_size(task, size);
    if (valid < size)
        return hw_fail(err, -EINVAL, "the task is not valid UTF-8, at byte %zu", valid);
    if (size > HW_LONGEST_TASK)
        return hw_fail(err, -EINVAL, "the task is over 1MiB; give data as an input file");
    return task[strspn(task, " \t\r\n")] ? 0 : hw_fail(err, -EINVAL, "the task is empty");
}

static const struct kind {
    hw_perform_fn *perform;
    hw_options_use options;
    int (*check)(const hw_runtime *runtime, const char *text, hw_error *err);
} kinds[] = {
    [HW_RUN_PROGRAM] = { hw_program_perform, HW_FOR_RUN, check_program },
    [HW_RUN_STEP] = { hw_program_perform, HW_FOR_STEP, check_program },
    [HW_RUN_PLAN] = { hw_program_perform, HW_FOR_RUN, check_program },
    [HW_RUN_TASK] = { hw_agent_perform, HW_FOR_TASK, check_task },
    [HW_RUN_APPLY] = { hw_apply_perform, HW_FOR_APPLY, NULL },
};

static int check(const hw_runtime *runtime, hw_submission *submission, hw_error *err)
{
    const struct kind *kind = &kinds[submission->kind];
    submission->perform = kind->perform;
    submission->text += hw_utf8_mark_size(submission->text);
    int rc = kind->check ? kind->check(runtime, submission->text, err) : 0;
    return rc < 0 ? rc : hw_options_check(runtime, kind->options, submission->options, err);
}

int hw_submit(hw_runtime *runtime, hw_submission *submission, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    int rc = check(current, submission, err);
    if (rc == 0)
        rc = hw_run_submit(current, submission, out, err);
    hw_json_free(HW_TAKE(submission->options));
    return rc;
}

int hw_submit_continuation(hw_runtime *runtime, const char *id, hw_submission *submission,
                           hw_run **out, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    int rc = hw_run_revive(current, id, submission, out, err);
    if (rc == 0)
        (*out)->perform = kinds[(*out)->facts.kind].perform;
    return rc;
}

int hw_submit_session(hw_runtime *runtime, hw_json *options, const hw_session_spec *spec,
                      hw_session **out, hw_error *err)
{
    HW_AUTO(hw_json) *owned = options;
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    int rc = hw_options_check(current, HW_FOR_SESSION, options, err);
    return rc < 0 ? rc : hw_session_open(current, HW_TAKE(owned), spec, out, err);
}

/* ---- The public functions ---- */

/* A key must not give its result to another caller, or as that of other work. */
static int take_fingerprint(const char *code, const hw_json *options, const hw_json *standing,
                            hw_digest *out, hw_error *err)
{
    static const char *const keys[] = { "context", "vars", "plan" };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s\n", hw_json_get_text(standing, "caller", HW_DEFAULT_CALLER));
    for (size_t i = 0; i < HW_COUNT(keys); i++) {
        const hw_json *part = hw_json_get(options, keys[i]) ?: hw_json_get(standing, keys[i]);
        if (part)
            hw_json_canonical(&text, part);
        hw_buf_add(&text, "\n", 1);
    }
    hw_buf_add(&text, code, strlen(code));
    return text.failed ? hw_fail_memory(err) : hw_sha256(text.data, text.size, out, err);
}

/* `submission` has its kind, its text and any session. Returns 1 with a run that has its key. */
static int submit_for_embedder(hw_runtime *runtime, hw_submission submission,
                               const char *options_json, const hw_hooks *hooks, hw_run **out,
                               hw_error *err)
{
    if (!runtime || !submission.text || !out)
        return hw_fail(err, -EINVAL, "a run needs a runtime, its text and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    int rc = hw_hooks_read(hooks, &submission.hooks, err);
    if (rc == 0)
        rc = hw_options_parse(options_json, &options, err);
    if (rc < 0)
        return rc;
    const hw_json *standing = submission.session ? submission.session->options : options;
    if (hw_json_first(hw_json_get(standing, "own_tools")) && !submission.hooks.on_call)
        return hw_fail(err, -EINVAL, "own_tools needs hooks with an on_call to answer their calls");
    struct pollfd cancel = { hw_hooks_cancel_fd(&submission.hooks), POLLIN, 0 };
    submission.cancel_on = cancel.fd >= 0 ? &cancel : NULL;
    hw_digest fingerprint;
    submission.key = hw_json_get_text(options, "idempotency_key", NULL);
    submission.fingerprint = submission.key ? fingerprint.hex : NULL;
    if (submission.key &&
        (rc = take_fingerprint(submission.text, options, standing, &fingerprint, err)) < 0)
        return rc;
    submission.options = HW_TAKE(options);
    rc = hw_submit(runtime, &submission, out, err);
    return rc == -EEXIST ? hw_fail(err, -EINVAL,
                                   "idempotency_key: it was used with another program, caller, "
                                   "context, vars or plan")
                         : rc;
}

/* A run that the state folder could not take has a result too, like any other that never starts. */
static int report_unstored(int rc, const hw_error *why, char **result_json, hw_error *err)
{
    bool is_cancelled = rc == -ECANCELED;
    hw_id id = { "" };
    (void)hw_id_new(&id, NULL);
    HW_AUTO_FREE char *message =
        hw_format("%s; HATCHWAY_STATE_DIR chooses another state folder", why->message);
    HW_AUTO(hw_json) *result =
        is_cancelled ? hw_result_of_failure(id.text, HW_STATUS_CANCELLED, "Cancelled", why->message)
                     : hw_result_of_failure(id.text, HW_STATUS_FAILED, HW_STATE_ERROR, message);
    return hw_operation_return(result, result_json, err);
}

static int take_result(hw_run *run, char **result_json, hw_error *err)
{
    const char *result = NULL;
    int rc = hw_run_result(run, &result, err);
    if (rc < 0)
        return rc;
    char *text =
        run->references == 1 && result == run->result ? HW_TAKE(run->result) : strdup(result);
    if (!text)
        return hw_fail_memory(err);
    *result_json = text;
    return 0;
}

/* Of the run that has a key already, once that has ended or is suspended. */
static int take_earlier_result(hw_runtime *runtime, hw_run **run, const hw_hooks *hooks,
                               char **result_json, hw_error *err)
{
    hw_hooks read = { 0 };
    int rc = hw_hooks_read(hooks, &read, err);
    if (rc == 0)
        rc = hw_run_await_result(runtime->runs, run, true,
                                 hw_deadline_never(hw_hooks_cancel_fd(&read)), err);
    return rc < 0 ? rc : take_result(*run, result_json, err);
}

static int run_to_end(hw_runtime *runtime, hw_submission submission, const char *options_json,
                      const hw_hooks *hooks, char **result_json, hw_error *err)
{
    HW_AUTO(hw_run) *run = NULL;
    hw_error why;
    int rc = submit_for_embedder(runtime, submission, options_json, hooks,
                                 result_json ? &run : NULL, &why);
    if (rc == 1 && run)
        return take_earlier_result(runtime, &run, hooks, result_json, err);
    bool is_refusal =
        rc == -EINVAL || rc == -ENOTSUP || rc == -EBUSY || rc == -ESTALE || rc == -ENOMEM;
    if (rc != 0)
        return is_refusal ? hw_fail(err, rc, "%s", why.message)
                          : report_unstored(rc, &why, result_json, err);
    hw_run_execute(run);
    return take_result(run, result_json, err);
}

int hw_runtime_run(hw_runtime *runtime, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    hw_submission submission = { .kind = HW_RUN_PROGRAM, .text = code };
    return run_to_end(runtime, submission, options_json, hooks, result_json, err);
}

int hw_runtime_ask(hw_runtime *runtime, const char *task, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    hw_submission submission = { .kind = HW_RUN_TASK, .text = task };
    return run_to_end(runtime, submission, options_json, hooks, result_json, err);
}

int hw_submit_task(hw_session *session, const char *task, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    hw_submission submission = { .kind = HW_RUN_TASK, .text = task, .session = session };
    return run_to_end(session->runtime, submission, options_json, hooks, result_json, err);
}

int hw_runtime_apply(hw_runtime *runtime, const char *plan_json, const char *options_json,
                     const hw_hooks *hooks, char **result_json, hw_error *err)
{
    hw_submission submission = { .kind = HW_RUN_APPLY, .text = plan_json };
    return run_to_end(runtime, submission, options_json, hooks, result_json, err);
}

int hw_session_run(hw_session *session, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    hw_submission submission = { .kind = HW_RUN_STEP, .text = code, .session = session };
    return run_to_end(session ? session->runtime : NULL, submission, options_json, hooks,
                      result_json, err);
}

int hw_runtime_start(hw_runtime *runtime, const char *code, const char *options_json,
                     const hw_hooks *hooks, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_run) *run = NULL;
    hw_submission submission = { .kind = HW_RUN_PROGRAM, .text = code };
    int rc = submit_for_embedder(runtime, submission, options_json, hooks, out ? &run : NULL, err);
    if (rc < 0)
        return rc;
    if (rc == 0)
        hw_run_spawn(run);
    rc = hw_run_promise(run, err);
    if (rc == 0)
        *out = HW_TAKE(run);
    return rc;
}

/* ---- Continuing ---- */

/* Whether there is nothing to wait for, from whoever has the run now. */
static bool is_at_rest(const hw_run *run, bool detaches)
{
    int64_t due_ms = 0;
    return hw_status_has_ended(run->facts.status) ||
           (detaches && hw_suspensions_due(run->store, hw_run_id(run), &due_ms, NULL) == 0 &&
            due_ms > hw_wall_ms());
}

/* Returns 1 if another thread or process has it. */
static int try_continuing(hw_runtime *runtime, const char *run_id, hw_submission *submission,
                          char **result_json, hw_error *err)
{
    HW_AUTO(hw_run) *stored = NULL;
    HW_AUTO(hw_run) *run = NULL;
    int rc = hw_run_find_named(NULL, runtime->store, run_id, &stored, err);
    if (rc < 0)
        return rc;
    if (is_at_rest(stored, hw_json_is_true(hw_json_get(submission->options, "detach"))))
        return take_result(stored, result_json, err);
    if (stored->facts.status != HW_STATUS_SUSPENDED)
        return 1;
    rc = hw_submit_continuation(runtime, hw_run_id(stored), submission, &run, err);
    if (rc < 0)
        return rc == -EBUSY || rc == -ENOENT
                   ? 1
                   : hw_wrap(err, rc, "run %s stays suspended", hw_run_id(stored));
    hw_run_execute(run);
    return take_result(run, result_json, err);
}

static int continue_in(hw_runtime *runtime, hw_session *session, const char *run_id,
                       const char *options_json, const hw_hooks *hooks, char **result_json,
                       hw_error *err)
{
    if (!runtime || !run_id || !result_json)
        return hw_fail(err, -EINVAL, "this needs a runtime, a run's id and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_WATCH hw_watch watch = { 0 };
    hw_submission submission = { .session = session };
    int rc = hw_hooks_read(hooks, &submission.hooks, err);
    if (rc == 0)
        rc = hw_options_parse(options_json, &options, err);
    if (rc == 0)
        rc = hw_options_check(runtime, HW_FOR_CONTINUATION, options, err);
    if (rc == 0)
        rc = hw_watch_start(&watch, runtime->store->changes, err);
    if (rc < 0)
        return rc;
    if (!hw_json_get(options, "detach"))
        hw_json_put_bool(options, "detach", true);
    struct pollfd cancel = { hw_hooks_cancel_fd(&submission.hooks), POLLIN, 0 };
    submission.cancel_on = cancel.fd >= 0 ? &cancel : NULL;
    submission.options = options;
    while ((rc = try_continuing(runtime, run_id, &submission, result_json, err)) == 1)
        if (hw_watch_wait(&watch, -1, hw_deadline_never(cancel.fd)) < 0)
            return hw_fail(err, -ECANCELED, "run %s goes on in another process", run_id);
    return rc;
}

int hw_runtime_continue(hw_runtime *runtime, const char *run_id, const char *options_json,
                        const hw_hooks *hooks, char **result_json, hw_error *err)
{
    return continue_in(runtime, NULL, run_id, options_json, hooks, result_json, err);
}

int hw_session_continue(hw_session *session, const char *run_id, const char *options_json,
                        const hw_hooks *hooks, char **result_json, hw_error *err)
{
    return continue_in(session ? session->runtime : NULL, session, run_id, options_json, hooks,
                       result_json, err);
}

void hw_runtime_shut_down(hw_runtime *runtime)
{
    hw_run_table_shut_down(runtime->runs);
}

int hw_session_new(hw_runtime *runtime, const char *options_json, hw_session **out, hw_error *err)
{
    if (!runtime || !out)
        return hw_fail(err, -EINVAL, "hw_session_new needs a runtime, and a place for the session");
    hw_json *options = NULL;
    int rc = hw_options_parse(options_json, &options, err);
    return rc < 0 ? rc : hw_submit_session(runtime, options, &(hw_session_spec){ 0 }, out, err);
}
