#include "run/run.h"

#include <string.h>

#include "run/runtime.h"

hw_run *hw_run_new(hw_store *store)
{
    hw_run *run = malloc(sizeof *run);
    if (run)
        *run = (hw_run){
            .references = 1,
            .store = hw_store_hold(store),
            .flag_fd = -1,
            .control.cancel_fd = -1,
            .share.use = HW_MEMORY_SUBMISSION,
            .suspension.recording = HW_RECORDING_INIT,
            .mutex = PTHREAD_MUTEX_INITIALIZER,
            .log = { store->dir, run->facts.id.text, .fd = -1 },
        };
    return run;
}

hw_run *hw_run_share(hw_run *run)
{
    run->references++;
    return run;
}

void hw_run_free(hw_run *run)
{
    if (!run || --run->references > 0)
        return;
    hw_fd_close(&run->flag_fd);
    hw_event_log_clear(&run->log);
    hw_buf_clear(&run->calls);
    hw_json_free(run->approvals);
    free(run->result);
    free(run->result_so_far);
    hw_stored_run_clear(&run->facts);
    hw_store_free(run->store);
    free(run);
}

/* ---- Its events ---- */

void hw_run_announce(hw_run *run, hw_run_change change)
{
    for (hw_run_change c = 0; c <= change; c++) {
        run->changes[c]++;
        hw_cond_broadcast(&run->changed[c]);
    }
}

/* A program that has filled its log must not hide its calls by that. The gate bounds them. */
static void record_call(hw_run *run, const char *json)
{
    run->facts.call_count++;
    if (run->calls.size > 0)
        hw_buf_add_char(&run->calls, ',');
    hw_buf_add_text(&run->calls, json);
}

static void record_review(hw_run *run, const char *type, const char *json)
{
    HW_AUTO(hw_json) *event = NULL;
    (void)hw_json_parse_text(json, &event, NULL);
    const char *id = hw_json_get_text(event, "request_id", "");
    if (strcmp(type, "approval") == 0)
        hw_json_put_int(hw_json_put(run->approvals, id, hw_json_copy(event)), "since_ms",
                        hw_now_ns() / HW_NS_PER_MS);
    else
        hw_json_free(hw_json_take(run->approvals, id));
    hw_json_free(hw_json_take(event, "prompt")); /* that is for reviewers */
    HW_AUTO_FREE char *text = hw_json_print(event);
    (void)hw_event_log_add(&run->log, type, text);
}

void hw_run_record_event(const char *type, const char *data, size_t size, void *context)
{
    hw_run *run = context;
    if (strcmp(type, "text") == 0 && !run->facts.served) /* unlike a step's, it is not masked */
        return;
    const hw_serving *serving = &run->runtime->serving;
    bool is_stdout = strcmp(type, "stdout") == 0;
    bool is_output = is_stdout || strcmp(type, "stderr") == 0;
    bool is_review = strcmp(type, "approval") == 0 || strcmp(type, "decision") == 0;
    HW_AUTO_FREE char *edited = serving->on_event && !is_output
                                    ? serving->on_event(serving->context, run, type, data)
                                    : NULL;
    if (strcmp(type, "operator_warning") == 0) /* which is not for whoever sent the run */
        return;
    if (is_review)
        (void)hw_runs_mark(&run->cancellable, run->facts.id.text, HW_MARK_REVIEWED, NULL);

    HW_LOCK(&run->mutex);
    if (is_output)
        hw_event_log_add_output(&run->log, is_stdout ? HW_STDOUT : HW_STDERR, data, size);
    else if (is_review)
        record_review(run, type, edited ?: data);
    else
        (void)hw_event_log_add(&run->log, type, edited ?: data);
    if (strcmp(type, "call") == 0)
        record_call(run, edited ?: data);
    run->facts.reviewed |= is_review;
    hw_run_announce(run, is_review ? HW_CHANGE_REVIEW : HW_CHANGE_EVENT);
}

/* ---- While it is carried out ---- */

void hw_run_accept(hw_run *run)
{
    if (!run)
        return;
    HW_LOCK(&run->mutex);
    hw_run_announce(run, HW_CHANGE_EVENT);
}

int hw_run_start_effects(hw_run *run, hw_error *err)
{
    if (!run || run->facts.started)
        return 0;
    const char *id = run->facts.id.text;
    /* Where every change passes the ledger, that entry's sync takes this mark with it. */
    bool is_gated = !run->facts.served && run->runtime->config->sandbox.network != HW_NETWORK_FULL;
    hw_run_mark mark = is_gated ? HW_MARK_STARTED : HW_MARK_STARTED_ON_DISK;
    int rc = run->facts.key ? hw_runs_mark(&run->cancellable, id, mark, err) : 0;
    HW_LOCK(&run->mutex);
    run->facts.started = rc == 0;
    return rc;
}

static void discard_file(void *context, const char *path)
{
    hw_run *run = context;
    run->file_bytes -= hw_run_file_remove(run->store->dir, run->facts.id.text, path);
}

/* The limit holds for each program, and so is checked again for all those of a task. */
static int create_file(void *context, const hw_entry *entry, hw_error *err)
{
    hw_run *run = context;
    const hw_config *config = run->runtime->config;
    int64_t limit = config->sandbox.files.max_output_bytes;
    if (S_ISDIR(entry->mode)) {
        if (run->request.output && !run->folders)
            run->folders = hw_json_new_object();
        hw_json_put_bool(run->folders, entry->path, true);
        return -EISDIR;
    }
    if (run->request.kind == HW_RUN_TASK)
        discard_file(run, entry->path);
    if (entry->size > limit - run->file_bytes)
        return hw_fail(err, -ENOSPC, "the files are over %s; raise sandbox.files.max_output",
                       hw_size_text(limit).text);
    int64_t history =
        run->facts.served ? config->service.max_history_bytes : config->state.max_history_bytes;
    if (!run->request.output && entry->size > history - run->file_bytes)
        return hw_fail(err, -ENOSPC,
                       "the files are over %s; give the run an output, or raise %s.max_history",
                       hw_size_text(history).text, run->facts.served ? "server" : "state");
    int fd = hw_run_file_create(run->store->dir, run->facts.id.text, entry->path, entry->mode, err);
    run->file_bytes += fd < 0 ? 0 : entry->size;
    return fd;
}

hw_keeper hw_run_keeper(hw_run *run)
{
    if (!run || (run->request.output && run->request.kind != HW_RUN_TASK))
        return (hw_keeper){ 0 };
    return (hw_keeper){ create_file, discard_file, run,
                        .is_expected = run->facts.served || run->request.output };
}

void hw_run_forget_files(hw_run *run)
{
    hw_run_files_remove(run->store->dir, run->facts.id.text);
    hw_json_free(HW_TAKE(run->folders));
    run->file_bytes = 0;
}
