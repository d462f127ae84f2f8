#include "run/view.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "journal/audit.h"
#include "run/ending.h"

/* A request is checked before all else, unless that needs the tools of an MCP server. */
#define ACCEPTED_WITHIN_MS 1000

/* A result starts with its id and its status. */
#define RESULT_HEAD 64

/* Requests and the journal name a task's programs too, which are stored as part of it. */
int hw_run_find_named(hw_run_table *table, hw_store *store, const char *id, hw_run **out,
                      hw_error *err)
{
    HW_AUTO_BUF hw_buf task_id = { 0 };
    int rc = id ? hw_run_find(table, store, id, out, err)
                : hw_fail(err, -EINVAL, "a run's id is needed");
    if (rc == -ENOENT)
        (void)hw_journal_find_task(store->dir, id, &task_id, NULL);
    return task_id.size > 0 ? hw_run_find(table, store, task_id.data, out, err) : rc;
}

/* ---- Waiting ---- */

static int refresh(hw_run *run, hw_error *err)
{
    HW_AUTO_STORED_RUN hw_stored_run now = { 0 };
    int rc = hw_runs_find(run->store, run->facts.id.text, &now, err);
    HW_LOCK(&run->mutex);
    if (rc == 0 && !run->has_ended) {
        hw_event_log_clear(&run->log); /* which may be that of a suspension */
        run->has_log = false;
        hw_stored_run_update(&run->facts, &now);
        run->has_ended = hw_status_has_ended(now.status);
    }
    return rc;
}

static bool has_ended(hw_run *run)
{
    HW_LOCK(&run->mutex);
    return run->has_ended;
}

static int await_elsewhere(hw_run *run, hw_deadline deadline, hw_error *err)
{
    int rc = has_ended(run) ? 1 : hw_runs_await(run->store, run->facts.id.text, deadline, err);
    if (rc == 0)
        rc = refresh(run, err);
    return rc < 0 ? rc : 1;
}

int hw_run_await(hw_run *run, hw_run_change change, uint64_t *seen, hw_deadline deadline,
                 hw_error *err)
{
    if (!run->is_ours)
        return await_elsewhere(run, deadline, err);
    HW_LOCK(&run->mutex);
    int rc = 0;
    while (!run->has_ended && run->changes[change] == *seen) {
        if (rc < 0)
            return hw_fail(err, rc, "run %s has not ended yet", run->facts.id.text);
        rc = hw_cond_wait(&run->changed[change], &run->mutex, deadline);
    }
    *seen = run->changes[change];
    return run->has_ended;
}

int hw_run_await_end(hw_run *run, hw_deadline deadline, hw_error *err)
{
    int rc = hw_run_await(run, HW_CHANGE_END, &(uint64_t){ 0 }, deadline, err);
    return rc < 0 ? rc : 0;
}

static bool is_left_suspended(hw_run *run)
{
    HW_LOCK(&run->mutex);
    return run->has_ended && run->facts.status == HW_STATUS_SUSPENDED;
}

int hw_run_follow(hw_run_table *table, hw_run **run, hw_error *err)
{
    if ((*run)->is_ours ? !is_left_suspended(*run) : has_ended(*run))
        return 0;
    hw_run *now = NULL;
    int rc = hw_run_find(table, (*run)->store, (*run)->facts.id.text, &now, err);
    if (rc < 0)
        return rc;
    hw_run_free(*run);
    *run = now;
    return 0;
}

int hw_run_await_result(hw_run_table *table, hw_run **run, bool takes_suspended,
                        hw_deadline deadline, hw_error *err)
{
    for (;;) {
        hw_run *now = *run;
        int rc = takes_suspended && !now->is_ours
                     ? hw_runs_await_rest(now->store, now->facts.id.text, deadline, err)
                           ?: refresh(now, err)
                     : hw_run_await_end(now, deadline, err);
        hw_status status = hw_run_status(now);
        if (rc < 0 || hw_status_has_ended(status) ||
            (takes_suspended && status == HW_STATUS_SUSPENDED))
            return rc;
        rc = hw_run_follow(table, run, err);
        if (rc < 0)
            return rc;
    }
}

int hw_run_promise(hw_run *run, hw_error *err)
{
    if (run->is_ours && hw_run_status(run) != HW_STATUS_QUEUED)
        (void)hw_run_await(run, HW_CHANGE_EVENT, &(uint64_t){ 0 },
                           hw_deadline_in(ACCEPTED_WITHIN_MS, -1), NULL);
    pthread_mutex_lock(&run->mutex);
    int refusal = run->refusal;
    run->is_promised = true;
    pthread_mutex_unlock(&run->mutex);
    if (refusal == 0)
        return 0;
    (void)hw_run_await_end(run, hw_deadline_never(-1), NULL); /* so that its key is free */
    return hw_fail(err, refusal, "%s", run->why.message);
}

hw_status hw_run_status(hw_run *run)
{
    HW_LOCK(&run->mutex);
    return run->facts.status;
}

hw_json *hw_run_approvals(hw_run *run, int64_t *calls)
{
    HW_LOCK(&run->mutex);
    *calls = run->facts.call_count;
    if (run->facts.status != HW_STATUS_SUSPENDED)
        return run->approvals ? hw_json_copy(run->approvals) : NULL;
    HW_AUTO(hw_json) *requests = NULL;
    hw_json *approvals = hw_json_new_object();
    (void)hw_suspensions_list_requests(run->store, run->facts.id.text, &requests, NULL);
    HW_JSON_EACH (request, requests)
        hw_json_put(approvals, hw_json_key(request), hw_json_take(request, "event"));
    return approvals;
}

/* ---- Its result and its events ---- */

static char *explain_loss(const hw_stored_run *facts)
{
    const char *id = facts->id.text;
    bool was_seen_to_end = facts->bytes >= 0;
    HW_AUTO_FREE char *message =
        was_seen_to_end
            ? hw_format("this run ended as '%s', but its result was erased, or %s.max_history or "
                        "the disk had no room for it. Its calls stay made: `hatchway audit show "
                        "%s` lists them",
                        hw_status_name(facts->status), facts->served ? "server" : "state", id)
            : hw_format("its process stopped, or the disk failed, before this run's result was "
                        "kept. It may have made calls: `hatchway audit show %s` lists them, and a "
                        "run that resumes it repeats none that completed",
                        id);
    HW_AUTO(hw_json) *result = hw_result_of_failure(
        id, HW_STATUS_FAILED, was_seen_to_end ? "ResultNotKept" : "Interrupted", message);
    return hw_json_print(result);
}

/* A part's file is not synced, so a crash of the machine may have cut it short. */
static int read_json_part(hw_run *run, hw_run_part part, hw_buf *out, hw_error *err)
{
    int rc = hw_runs_read_part(run->store, run->facts.id.text, part, out, err);
    return rc == 0 && hw_json_check(hw_buf_text(out), out->size, HW_JSON_DOCUMENT_DEPTH, NULL) < 0
               ? -ENOENT
               : rc;
}

/* As far as they concern whoever sent the run. The rest of a request is for its reviewers. */
static int add_approvals(const hw_run *run, hw_json *result, hw_error *err)
{
    static const char *const keys[] = { "request_id", "kind",    "call_id", "tool",      "effect",
                                        "arguments",  "plan_id", "reason",  "expires_at" };
    HW_AUTO(hw_json) *requests = NULL;
    int rc = hw_suspensions_list_requests(run->store, run->facts.id.text, &requests, err);
    hw_json *approvals = hw_json_put(result, "approvals", hw_json_new_array());
    HW_JSON_EACH (entry, requests) {
        hw_json *request = hw_json_get(entry, "request");
        hw_json *approval = hw_json_append(approvals, hw_json_new_object());
        if (run->facts.served && hw_json_get(request, "advice")) /* with no looked-up value */
            hw_json_put(request, "reason", hw_json_take(request, "advice"));
        for (size_t i = 0; i < HW_COUNT(keys); i++)
            if (hw_json_get(request, keys[i]))
                hw_json_add(approval, keys[i], hw_json_take(request, keys[i]));
    }
    return rc;
}

/* `so_far` is what it had when it was suspended, or NULL. It may have been cancelled since. */
static int complete_suspended(const hw_run *run, const char *so_far, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *result = NULL;
    if (!so_far || hw_result_parse(so_far, &result, NULL) < 0)
        result = hw_result_new(run->facts.id.text);
    hw_ending ending = { .status = HW_STATUS_SUSPENDED };
    int rc = 0;
    if (run->facts.status == HW_STATUS_SUSPENDED)
        rc = add_approvals(run, result, err);
    else
        hw_ending_set(&ending, HW_STATUS_CANCELLED, "Cancelled", HW_CANCELLED_WHILE_SUSPENDED);
    hw_result_end(result, &ending);
    *out = rc < 0 ? NULL : hw_json_print(result);
    return rc < 0 || *out ? rc : hw_fail_memory(err);
}

static bool is_of_suspended_run(const hw_buf *result)
{
    static const char status[] = "\"status\":\"suspended\"";
    return memmem(hw_buf_text(result), MIN(result->size, RESULT_HEAD), status, strlen(status));
}

static int read_result(hw_run *run, char **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = read_json_part(run, HW_PART_RESULT, &text, err);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    if (run->facts.status == HW_STATUS_SUSPENDED ||
        (run->facts.status == HW_STATUS_CANCELLED && is_of_suspended_run(&text)))
        return complete_suspended(run, rc == 0 ? text.data : NULL, out, err);
    *out = rc == 0 ? hw_buf_take(&text) : explain_loss(&run->facts);
    return *out ? 0 : hw_fail_memory(err);
}

int hw_run_result(hw_run *run, const char **out, hw_error *err)
{
    HW_LOCK(&run->mutex);
    if (run->refusal)
        return hw_fail(err, run->refusal, "%s", run->why.message);
    bool is_suspended = run->facts.status == HW_STATUS_SUSPENDED;
    char **text = is_suspended ? &run->result_so_far : &run->result;
    int rc = *text                         ? 0
             : is_suspended && run->result ? complete_suspended(run, run->result, text, err)
                                           : read_result(run, text, err);
    *out = *text;
    return rc;
}

size_t hw_run_stored_size(const hw_run *run)
{
    static const hw_run_part parts[] = { HW_PART_PROGRAM, HW_PART_RESULT };
    size_t size = 0;
    for (size_t i = 0; i < HW_COUNT(parts); i++) {
        HW_AUTO_FD int fd = hw_run_part_open(run->store->dir, run->facts.id.text, parts[i], NULL);
        struct stat status;
        size += fd >= 0 && fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    }
    return size;
}

int hw_run_read_events(hw_run *run, size_t *offset, hw_buf *out, hw_error *err)
{
    HW_LOCK(&run->mutex);
    bool is_stored = run->has_ended || run->facts.status == HW_STATUS_SUSPENDED;
    int rc = is_stored && !run->has_log ? hw_event_log_load(&run->log, run->store, err) : 0;
    run->has_log |= is_stored && rc == 0;
    size_t before = *offset;
    if (rc == 0)
        rc = hw_event_log_read(&run->log, offset, out, err);
    return rc < 0 ? rc : run->has_ended && *offset == before;
}

/* ---- Describing it ---- */

static hw_json *summary_of(const hw_stored_run *facts)
{
    hw_json *summary = hw_json_new_object();
    hw_json_put_text(summary, "run_id", facts->id.text);
    hw_json_put_text(summary, "status", hw_status_name(facts->status));
    hw_json_put_text(summary, "kind", hw_run_kind_name(facts->kind));
    hw_json_put_text(summary, "caller", facts->caller);
    hw_json_put_text(summary, "submitter", *facts->submitter ? facts->submitter : NULL);
    hw_json_put_text(summary, "session_id", facts->session_id);
    bool is_counted = facts->bytes >= 0 || facts->served;
    hw_json_put(summary, "call_count",
                is_counted ? hw_json_new_int(facts->call_count) : hw_json_new_null());
    hw_json_put_int(summary, "refused_calls", facts->refused_calls);
    hw_json_put_text(summary, "created_at", hw_timestamp_of(facts->created_ms).text);
    hw_json_put_text(summary, "finished_at",
                     facts->finished_ms ? hw_timestamp_of(facts->finished_ms).text : NULL);
    return summary;
}

/* With the calls so far, unless it has ended. */
static hw_json *summary_now(hw_run *run)
{
    static const char *const refusals[] = { "denied", "over_budget", "invalid" };
    HW_LOCK(&run->mutex);
    hw_json *summary = summary_of(&run->facts);
    if (run->has_ended || (!run->is_ours && run->facts.status == HW_STATUS_SUSPENDED))
        return summary;
    HW_AUTO_FREE char *text = hw_format("[%s]", hw_buf_text(&run->calls));
    hw_json *calls = NULL;
    (void)hw_result_parse(text ?: "", &calls, NULL);
    int64_t refused = 0;
    HW_JSON_EACH (call, calls)
        for (size_t i = 0; i < HW_COUNT(refusals); i++)
            refused += strcmp(hw_json_get_text(call, "outcome", ""), refusals[i]) == 0;
    hw_json_put_int(summary, "refused_calls", refused);
    hw_json_put(summary, "calls", calls);
    return summary;
}

hw_json *hw_run_summarize(hw_run_table *table, const hw_stored_run *stored)
{
    bool asks = table && !hw_status_has_ended(stored->status);
    HW_AUTO(hw_run) *run = asks ? hw_run_table_find(table, stored->id.text) : NULL;
    hw_json *summary = run ? summary_now(run) : summary_of(stored);
    hw_json_free(hw_json_take(summary, "calls"));
    hw_json_put_text(summary, "preview", stored->preview);
    return summary;
}

typedef struct journalled {
    hw_json *shown;
    hw_json *calls; /* by id; NULL if only the program is wanted */
} journalled;

static int take_record(const char *record_json, void *context)
{
    static const char *const members[] = { "call_id",   "tool",    "effect",
                                           "arguments", "outcome", "reason" };
    journalled *j = context;
    HW_AUTO(hw_json) *record = NULL;
    (void)hw_json_parse_text(record_json, &record, NULL);
    const char *type = hw_json_get_text(record, "type", "");
    if (strcmp(type, "run_start") == 0 && !hw_json_get_text(j->shown, "program", NULL))
        hw_json_put_text(
            j->shown, "program",
            hw_json_get_text(record, "task", hw_json_get_text(record, "program", NULL)));
    if (strcmp(type, "intent") != 0 && strcmp(type, "outcome") != 0)
        return !j->calls;
    const char *id = hw_json_get_text(record, "call_id", "");
    hw_json *call = hw_json_get(j->calls, id) ?: hw_json_put(j->calls, id, hw_json_new_object());
    hw_json_put_text(call, "outcome", "unknown");
    for (size_t i = 0; i < HW_COUNT(members); i++)
        if (hw_json_get(record, members[i]))
            hw_json_put(call, members[i], hw_json_take(record, members[i]));
    return 0;
}

/* Its program, unless that is stored; and its calls, if its process has yet to store them. */
static void add_from_journal(hw_run *run, hw_json *shown)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    const char *id = run->facts.id.text;
    bool is_stored = hw_runs_read_part(run->store, id, HW_PART_PROGRAM, &text, NULL) == 0;
    hw_json_put_text(shown, "program", is_stored ? hw_buf_text(&text) : NULL);
    HW_AUTO(hw_json) *by_id = run->facts.bytes < 0 ? hw_json_new_object() : NULL;
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    hw_json_put_text(filter, "run_id", id);
    if (!hw_json_is_whole(filter) ||
        (!by_id && (run->facts.served || run->facts.kind == HW_RUN_APPLY)))
        return;
    if (hw_journal_read(run->store->dir, filter, take_record, &(journalled){ shown, by_id }, NULL) <
            0 ||
        !by_id)
        return;
    hw_json_put_int(shown, "call_count", (int64_t)hw_json_count(by_id));
    hw_json *calls = hw_json_put(shown, "calls", hw_json_new_array());
    HW_JSON_EACH (call, by_id) {
        hw_json_append(calls, hw_json_copy(call));
        if (strcmp(hw_json_get_text(call, "outcome", ""), "unknown") == 0 &&
            strcmp(hw_json_get_text(call, "effect", ""), "read") != 0)
            hw_json_append(hw_json_get(shown, "unknown_calls"), hw_json_copy(call));
    }
}

static int add_result(hw_run *run, hw_json *shown, hw_error *err)
{
    const char *text = NULL;
    HW_AUTO(hw_json) *result = NULL;
    int rc = hw_run_result(run, &text, err);
    if (rc == 0 && hw_result_parse(text, &result, err) < 0)
        return -EIO;
    for (hw_json *member; (member = hw_json_first(result));) {
        HW_AUTO_FREE char *key = strdup(hw_json_key(member));
        if (!key)
            return hw_fail_memory(err);
        hw_json_put(shown, key, hw_json_take(result, key));
    }
    return rc;
}

static int add_masked_calls(hw_run *run, hw_json *shown, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = read_json_part(run, HW_PART_CALLS, &text, err);
    hw_json_put(shown, "calls", hw_json_new_printed(rc == 0 ? text.data : "[]"));
    return rc == -ENOENT ? 0 : rc;
}

int hw_run_show(hw_run *given, bool whole, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_run) *run = hw_run_share(given);
    int rc = hw_run_follow(NULL, &run, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *shown = summary_now(run);
    hw_json_put_text(shown, "program", NULL);
    if (!hw_json_get(shown, "calls"))
        rc = whole ? add_result(run, shown, err) : add_masked_calls(run, shown, err);
    if (rc == 0 && whole && hw_run_status(run) == HW_STATUS_SUSPENDED)
        rc = add_approvals(run, shown, err);
    if (rc == 0 && whole)
        add_from_journal(run, shown);
    if (rc == 0)
        *out = HW_TAKE(shown);
    return rc;
}

/* ---- Its files ---- */

static int copy_file(const hw_run *run, const hw_json *file, hw_sink *sink, hw_error *err)
{
    const char *path = hw_json_get_text(file, "path", "");
    HW_AUTO_FD int fd = hw_run_file_open(run->store->dir, run->facts.id.text, path, err);
    struct stat status;
    if (fd == -ENOENT ||
        (fd >= 0 &&
         (fstat(fd, &status) < 0 || status.st_size != hw_json_int(hw_json_get(file, "bytes"), 0))))
        return hw_fail(err, -ENOENT, "it was not kept whole, for lack of room");
    if (fd < 0)
        return fd;
    const char *fault = hw_entry_path_fault(path);
    hw_entry entry = { path, status.st_mode, status.st_size, hw_read_descriptor, &fd };
    return fault ? hw_fail(err, -EIO, "%s", fault) : sink->add(sink, &entry, err);
}

int hw_run_list_files(hw_run *run, hw_json **files, hw_error *err)
{
    HW_AUTO(hw_json) *shown = hw_json_new_object();
    int rc = add_result(run, shown, err);
    if (rc < 0)
        return rc;
    if (run->facts.bytes <= 0)
        return hw_fail(err, -ENOENT, "%s",
                       hw_json_text(hw_json_get_path(shown, "error.message"))
                           ?: "the run was not kept");
    HW_AUTO(hw_json) *list = hw_json_take(shown, "files");
    const char *output = hw_json_get_text(shown, "output", NULL);
    if (output && hw_json_first(list))
        return hw_fail(err, -ENOENT, "its files went to its output, %s, and were not kept", output);
    HW_JSON_EACH (file, list)
        hw_json_free(hw_json_take(file, "base64"));
    *files = HW_TAKE(list);
    return 0;
}

static int copy_folders(const hw_run *run, hw_sink *sink, hw_error *err)
{
    int rc = 0;
    HW_JSON_EACH (folder, run->folders)
        if (rc == 0 || rc == -EEXIST) /* each file within is then left out */
            rc = sink->add(sink, &(hw_entry){ .path = hw_json_key(folder), .mode = S_IFDIR | 0755 },
                           err);
    return rc == -EEXIST ? 0 : rc;
}

int hw_run_copy_files(hw_run *run, const hw_json *files, hw_sink *sink, hw_json *left_out,
                      hw_error *err)
{
    hw_error why;
    int rc = copy_folders(run, sink, &why);
    int first = rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
    HW_JSON_EACH (file, files) {
        const char *path = hw_json_get_text(file, "path", "");
        if (rc == 0 || rc == -EEXIST) /* after any other failure, the sink takes no more */
            rc = copy_file(run, file, sink, &why);
        if (rc == 0)
            continue;
        if (first == 0)
            first = hw_fail(err, rc, "%.200s: %s", path, why.message);
        hw_json *row = hw_json_append(left_out, hw_json_new_object());
        hw_json_put_text(row, "path", path);
        hw_json_put_text(row, "reason", why.message);
    }
    return first < 0 || !sink->finish ? first : sink->finish(sink, err);
}
