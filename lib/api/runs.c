/* The public handle of a run, and the list of stored runs. */
#include <string.h>

#include "api/operation.h"
#include "run/view.h"
#include "sandbox/files/sink.h"

#define DEFAULT_LISTED 50
#define MOST_LISTED 10000

int hw_runtime_get(hw_runtime *runtime, const char *run_id, hw_run **out, hw_error *err)
{
    return hw_run_find_named(runtime->runs, runtime->store, run_id, out, err);
}

int hw_runtime_find(hw_runtime *runtime, const char *key, hw_run **out, hw_error *err)
{
    int rc = key ? hw_run_find_by_key(runtime, "", key, NULL, out, err)
                 : hw_fail(err, -EINVAL, "an idempotency key is needed");
    return rc == 0 ? hw_fail(err, -ENOENT, "no run has this idempotency key") : rc < 0 ? rc : 0;
}

const char *hw_runtime_state_dir(const hw_runtime *runtime)
{
    return runtime->store->dir;
}

int hw_runs_get(const char *state_dir, const char *run_id, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_store) *store = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    return rc < 0 ? rc : hw_run_find_named(NULL, store, run_id, out, err);
}

static void add_summary(const hw_stored_run *run, void *list)
{
    hw_json_append(list, hw_run_summarize(NULL, run));
}

int hw_runs_list(const char *state_dir, int limit, char **runs_json, hw_error *err)
{
    if (limit < 0 || limit > MOST_LISTED)
        return hw_fail(err, -EINVAL, "at most %d runs can be listed", MOST_LISTED);
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *list = hw_json_new_array();
    hw_runs_filter filter = { .before_seq = INT64_MAX, .limit = limit ?: DEFAULT_LISTED };
    int rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_runs_each(store, &filter, add_summary, list, err);
    return rc < 0 ? rc : hw_operation_return(list, runs_json, err);
}

const char *hw_run_id(const hw_run *run)
{
    return run->facts.id.text;
}

int hw_run_cancel(hw_run *run, hw_error *err)
{
    if (run->is_ours)
        hw_flag_raise(run->flag_fd);
    pthread_mutex_lock(&run->mutex);
    bool may_be_elsewhere = !run->is_ours || run->facts.has_waited;
    pthread_mutex_unlock(&run->mutex);
    return may_be_elsewhere ? hw_runs_mark(run->store, hw_run_id(run), HW_MARK_CANCELLED, err) : 0;
}

int hw_run_describe(hw_run *run, char **run_json, hw_error *err)
{
    HW_AUTO(hw_json) *shown = NULL;
    int rc = hw_run_show(run, true, &shown, err);
    return rc < 0 ? rc : hw_operation_return(shown, run_json, err);
}

static hw_deadline deadline_of(int64_t timeout_ms, hw_cancel *stop)
{
    int cancel_fd = hw_hooks_cancel_fd(&(hw_hooks){ .cancel = stop });
    bool is_endless = timeout_ms < 0 || timeout_ms > INT32_MAX * INT64_C(1000);
    return is_endless ? hw_deadline_never(cancel_fd) : hw_deadline_in(timeout_ms, cancel_fd);
}

int hw_run_wait(hw_run *run, int64_t timeout_ms, hw_cancel *stop, char **result_json, hw_error *err)
{
    const char *result = NULL;
    int rc = hw_run_await_end(run, deadline_of(timeout_ms, stop), err);
    if (rc == 0)
        rc = hw_run_result(run, &result, err);
    if (rc != 0 || !result_json)
        return rc;
    char *copy = strdup(result);
    if (!copy)
        return hw_fail_memory(err);
    *result_json = copy;
    return 0;
}

/* The log has output as JSON, and a callback gets its bytes. */
static void deliver(const hw_logged_event *event, hw_event_fn *callback, void *user_data)
{
    if (strcmp(event->type, "stdout") != 0 && strcmp(event->type, "stderr") != 0) {
        callback(event->type, event->json, strlen(event->json), user_data);
        return;
    }
    HW_AUTO(hw_json) *data = NULL;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    (void)hw_json_parse_text(event->json, &data, NULL);
    const char *exact = hw_json_get_text(data, "base64", NULL);
    if (!exact || !hw_base64_decode(&bytes, exact))
        hw_json_text_bytes(&bytes, hw_json_get_text(data, "text", ""));
    callback(event->type, hw_buf_text(&bytes), bytes.size, user_data);
}

int hw_run_events(hw_run *run, uint64_t *position, int64_t timeout_ms, hw_cancel *stop,
                  hw_event_fn *callback, void *user_data, hw_error *err)
{
    hw_deadline deadline = deadline_of(timeout_ms, stop);
    HW_AUTO_BUF hw_buf text = { 0 };
    size_t offset = (size_t)*position;
    uint64_t seen = 0;
    int rc;
    while ((rc = hw_run_read_events(run, &offset, &text, err)) == 0 && text.size == 0) {
        rc = hw_run_await(run, HW_CHANGE_EVENT, &seen, deadline, err);
        if (rc < 0)
            return rc;
    }
    *position = offset;
    hw_logged_event event;
    for (char *rest = text.data; hw_event_log_next(&rest, &event);)
        deliver(&event, callback, user_data);
    return rc < 0 ? rc : rc == 0;
}

int hw_run_files(hw_run *run, const char *output, int overwrite, char **files_json, hw_error *err)
{
    HW_AUTO(hw_run) *now = hw_run_share(run);
    if (hw_run_follow(NULL, &now, err) < 0 || hw_run_await_end(now, hw_deadline_in(0, -1), err) < 0)
        return -EBUSY;
    HW_AUTO(hw_json) *files = NULL;
    HW_AUTO(hw_sink) *sink = NULL;
    hw_destination_options options = { output, overwrite, NULL, run->store->dir };
    int rc = hw_run_list_files(now, &files, err);
    if (rc == 0 && output)
        rc = *output ? hw_destination_open(&options, &sink, err)
                     : hw_fail(err, -EINVAL, "the output's path is empty");
    if (rc == 0 && output)
        rc = hw_run_copy_files(now, files, sink, NULL, err);
    return rc < 0 ? rc : hw_operation_return(files, files_json, err);
}
