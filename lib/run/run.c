#include "run/run.h"

#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/os/threads.h"
#include "run/runtime.h"
#include "sandbox/fd_limit.h"
#include "store/changes.h"

/* At a shutdown, for tools that are running to finish and inputs to be copied. */
#define SUSPENDED_WITHIN_MS 10000

struct hw_run_table {
    hw_runtime *runtime;
    hw_threads threads;
    pthread_mutex_t key_mutex; /* from looking a key up until its run is stored */
    pthread_mutex_t watch_mutex;
    hw_watch cancels; /* those of other processes */
    atomic_bool has_had_run;

    pthread_mutex_t mutex;
    pthread_cond_t emptied;
    LIST_HEAD(, hw_run) runs;
};

static hw_run *run_new(hw_store *store)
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

/* ---- The table ---- */

static void heed_cancel(const hw_stored_run *stored, void *table)
{
    HW_AUTO(hw_run) *run = hw_run_table_find(table, stored->id.text);
    if (run)
        hw_flag_raise(run->flag_fd);
}

static void heed_cancels(void *context)
{
    hw_run_table *table = context;
    if (!hw_run_table_await_empty(table, 0))
        (void)hw_runs_each_cancelled(table->runtime->store, heed_cancel, table, NULL);
}

int hw_run_table_new(hw_runtime *runtime, hw_run_table **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (hw_run_table){
        .runtime = runtime,
        .threads = HW_THREADS_INIT,
        .key_mutex = PTHREAD_MUTEX_INITIALIZER,
        .watch_mutex = PTHREAD_MUTEX_INITIALIZER,
        .cancels = { .on_change = heed_cancels, .context = *out },
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .emptied = PTHREAD_COND_INITIALIZER,
    };
    return 0;
}

void hw_run_table_free(hw_run_table *table)
{
    if (!table)
        return;
    hw_run_table_shut_down(table);
    hw_threads_join(&table->threads);
    hw_watch_stop(&table->cancels);
    free(table);
}

static void give_up(hw_run *run)
{
    run->suspension.is_urgent = run->suspension.is_given_up = true;
    hw_flag_raise(run->flag_fd);
}

static void drain(hw_run *run)
{
    HW_LOCK(&run->mutex);
    if (run->facts.status == HW_STATUS_SUSPENDED)
        give_up(run);
    else if (!run->suspension.is_attended)
        run->suspension.is_urgent = true;
}

void hw_run_table_drain(hw_run_table *table)
{
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link))
        drain(run);
    hw_changes_announce(table->runtime->store->changes);
}

static bool can_be_suspended_now(hw_run *run)
{
    HW_LOCK(&run->mutex);
    return run->suspension.is_possible && hw_json_first(run->approvals);
}

/* Returns whether any is to be suspended, which `spares` allows. */
static bool stop_runs(hw_run_table *table, bool spares)
{
    bool has_spared = false;
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link)) {
        run->suspension.is_urgent = true;
        if (spares && can_be_suspended_now(run))
            has_spared = true;
        else
            give_up(run);
    }
    return has_spared;
}

void hw_run_table_shut_down(hw_run_table *table)
{
    if (!stop_runs(table, true))
        return;
    hw_changes_announce(table->runtime->store->changes);
    (void)hw_run_table_await_empty(table, SUSPENDED_WITHIN_MS);
    (void)stop_runs(table, false);
}

int hw_run_table_spawn(hw_run_table *table, void (*work)(void *), hw_run *run, hw_error *err)
{
    return hw_threads_spawn(&table->threads, work, run, err);
}

bool hw_run_table_await_empty(hw_run_table *table, int64_t ms)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    HW_LOCK(&table->mutex);
    while (!LIST_EMPTY(&table->runs) && hw_deadline_check(deadline) == 0)
        (void)hw_cond_wait_ms(&table->emptied, &table->mutex, hw_deadline_left_ms(deadline));
    return LIST_EMPTY(&table->runs);
}

hw_run *hw_run_table_find(hw_run_table *table, const char *id)
{
    HW_LOCK(&table->mutex);
    for (hw_run *run = LIST_FIRST(&table->runs); run; run = LIST_NEXT(run, link)) {
        if (strcmp(run->facts.id.text, id) == 0)
            return hw_run_share(run);
    }
    return NULL;
}

static void enlist(hw_run_table *table, hw_run *run)
{
    HW_LOCK(&table->mutex);
    LIST_INSERT_HEAD(&table->runs, run, link);
}

void hw_run_delist(hw_run_table *table, hw_run *run)
{
    HW_LOCK(&table->mutex);
    LIST_REMOVE(run, link);
    if (LIST_EMPTY(&table->runs))
        pthread_cond_broadcast(&table->emptied);
}

static int watch_for_cancels(hw_run_table *table, hw_error *err)
{
    HW_LOCK(&table->watch_mutex);
    hw_changes *changes = table->runtime->store->changes;
    return table->cancels.changes ? 0 : hw_watch_start(&table->cancels, changes, err);
}

/* In this order, since a run leaves the table only after its end is stored. */
int hw_run_find(hw_run_table *table, hw_store *store, const char *id, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_run) *run = table ? hw_run_table_find(table, id) : NULL;
    if (!run && !(run = run_new(store)))
        return hw_fail_memory(err);
    int rc = run->is_ours ? 0 : hw_runs_find(store, id, &run->facts, err);
    if (rc < 0)
        return rc == -ENOENT ? hw_wrap(err, rc, "%.64s", id) : rc;
    if (!run->is_ours)
        run->has_ended = hw_status_has_ended(run->facts.status);
    *out = HW_TAKE(run);
    return 0;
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

static void record_event(const char *type, const char *data, size_t size, void *context)
{
    hw_run *run = context;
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

/* ---- Its admission ---- */

/* Each wait of a run watches one descriptor: here an epoll set, readable when a member is. */
static int combine_cancels(hw_run *run, const struct pollfd *other, hw_error *err)
{
    int rc = hw_flag_new(&run->flag_fd, err);
    run->control.cancel_fd = run->flag_fd;
    if (rc < 0 || !other)
        return rc;
    int fd = run->control.cancel_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event own = { .events = EPOLLIN };
    struct epoll_event theirs = { .events = (uint32_t)other->events };
    if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, run->flag_fd, &own) < 0 ||
        epoll_ctl(fd, EPOLL_CTL_ADD, other->fd, &theirs) < 0)
        return hw_fail_errno(err, "watch for a cancel");
    return 0;
}

static const char *keep_text(hw_stored_run *facts, const char *text)
{
    return hw_json_text(hw_json_append(facts->rows, hw_json_new_text(text)));
}

static int describe(hw_run *run, const hw_submission *submission, hw_error *err)
{
    const hw_run_request *request = &run->request;
    hw_stored_run *facts = &run->facts;
    facts->rows = hw_json_new_array();
    facts->kind = request->kind;
    facts->caller = keep_text(facts, request->caller);
    facts->submitter = keep_text(facts, request->submitter ?: "");
    facts->session_id = keep_text(facts, submission->session ? submission->session->id.text : NULL);
    facts->key = keep_text(facts, submission->key);
    facts->fingerprint = keep_text(facts, submission->fingerprint);
    facts->served = run->runtime->serving.is_service;
    facts->created_ms = hw_wall_ms();
    if (!hw_json_is_whole(facts->rows))
        return hw_fail_memory(err);
    const char *id = hw_json_get_text(run->options, "run_id", NULL);
    if (id)
        (void)snprintf(facts->id.text, sizeof facts->id.text, "%s", id);
    return id ? 0 : hw_id_new(&facts->id, err);
}

static int prepare(hw_run *run, hw_runtime *runtime, hw_submission *submission, hw_error *err)
{
    const hw_session *session = submission->session;
    run->is_ours = run->has_log = true;
    run->began_ns = hw_now_ns();
    run->perform = submission->perform;
    run->hooks = submission->hooks;
    run->options = HW_TAKE(submission->options);
    run->text = strdup(submission->text);
    run->approvals = hw_json_new_object();

    hw_run_request *request = &run->request;
    *request =
        hw_run_request_of(run->text, run->options, session ? session->options : run->options);
    request->kind =
        submission->kind == HW_RUN_PROGRAM && request->plans ? HW_RUN_PLAN : submission->kind;
    request->run = run;
    request->on_call = run->hooks.on_call;
    request->run_data = run->hooks.user_data;
    run->account = hw_run_request_account(request);
    if (!run->text || !run->approvals || !run->account)
        return hw_fail_memory(err);

    int rc = hw_share_await(&run->share, submission->memory_bytes, hw_deadline_in(0, -1), err);
    if (rc < 0)
        return hw_wrap(err, rc == -ENOMEM ? -EFBIG : -EAGAIN, "the request cannot be held");
    rc = run->facts.id.text[0] ? 0 : describe(run, submission, err);
    if (rc == 0)
        rc = combine_cancels(run, submission->cancel_on, err);
    if (rc == 0)
        hw_fd_limit_make_room(run->flag_fd, (int)hw_runtime_count_sandboxes(runtime));
    run->cancellable = hw_store_cancellable(run->store, run->control.cancel_fd);
    if (rc == 0 && !session)
        rc = hw_gate_memory_new(runtime->config, &run->memory, err);
    request->memory = session ? session->memory : run->memory;
    return rc < 0 ? rc : hw_events_new(&run->hooks, record_event, run, &run->control.events, err);
}

/*
 * The journal keeps every program, masked and erasable. Only the service keeps a second copy, for
 * the client who sent it. A plan's text is no program, and holds real arguments.
 */
static int store_start(hw_run *run, hw_error *err)
{
    const hw_run_request *request = &run->request;
    bool is_apply = request->kind == HW_RUN_APPLY;
    const char *program = run->facts.served && !is_apply ? run->text : NULL;
    hw_stored_run facts = run->facts;
    facts.preview = program ?: request->filename;
    hw_lineage_claim claim = {
        .run_id = facts.id.text,
        .caller = facts.caller,
        .submitter = facts.submitter,
        .any_submitter = request->any_submitter,
        .context = request->context,
        .resumes = request->resumes,
        .retention_ms = run->runtime->config->state.retention_ms,
    };
    run->facts.bytes = program ? (int64_t)strlen(program) : 0;
    int rc = hw_lease_take(&run->lease, run->store->dir, facts.id.text, err);
    if (rc == 0)
        rc = watch_for_cancels(run->runtime->runs, err);
    /* A run that only plans has nothing to resume, and an apply's lineage is its plan's. */
    return rc < 0 ? rc
                  : hw_runs_add(&run->cancellable, &facts, program,
                                request->plans || is_apply ? NULL : &claim, &run->lineage, err);
}

/* Gives back all that its admission took. The last events are delivered when the rest is free. */
void hw_run_release(hw_run *run)
{
    (void)hw_sandbox_slot_empty(&run->slot, NULL); /* of a run that was refused */
    hw_lineage_leave(&run->lineage, &run->cancellable);
    hw_lease_release(&run->lease);
    if (run->session)
        hw_session_leave(run->session);
    hw_queue_leave(run->runtime->queue, &run->place);
    hw_events_free(HW_TAKE(run->control.events));
    hw_session_release(HW_TAKE(run->session));
    if (run->control.cancel_fd != run->flag_fd)
        hw_fd_close(&run->control.cancel_fd);
    hw_gate_memory_free(HW_TAKE(run->memory));
    hw_json_free(HW_TAKE(run->options));
    free(HW_TAKE(run->text));
    free(HW_TAKE(run->account));
    hw_recording_clear(&run->suspension.recording);
    hw_suspended_run_clear(&run->suspension.last);
    hw_json_free(HW_TAKE(run->suspension.next));
    hw_share_release(&run->share);
    HW_AUTO(hw_generation) *generation = run->runtime;
    run->runtime = generation->first;
}

/* A process's first run must first load OpenSSL and open its state, while a container mostly waits.
 */
static void start_sandbox_early(hw_run *run)
{
    hw_runtime *runtime = run->runtime;
    hw_run_kind kind = run->request.kind;
    if (atomic_exchange(&runtime->runs->has_had_run, true) || runtime->config->sandbox.pool > 0 ||
        run->facts.status != HW_STATUS_RUNNING || (kind != HW_RUN_PROGRAM && kind != HW_RUN_PLAN))
        return;
    run->slot.pool = runtime->pool;
    run->request.slot = &run->slot;
    hw_sandbox_slot_prefetch(&run->slot, run->control.events);
}

static int admit(hw_run *run, hw_session *session, hw_error *err)
{
    hw_runtime *runtime = run->runtime;
    int rc = session ? hw_session_enter(session, run->facts.id, run->flag_fd, err) : 0;
    if (rc < 0)
        return rc;
    run->session = session ? hw_session_hold(session) : NULL;
    rc = hw_queue_enter(runtime->queue, &run->place, run->account, err);
    if (rc < 0)
        return rc;
    run->facts.status = rc ? HW_STATUS_QUEUED : HW_STATUS_RUNNING;
    start_sandbox_early(run);
    /* Before anyone can learn of it, so that no cancel misses it. */
    enlist(runtime->runs, run);
    rc = store_start(run, err);
    if (rc < 0)
        hw_run_delist(runtime->runs, run);
    else
        hw_maintenance_start(runtime->maintenance);
    return rc;
}

static int submit_new(hw_runtime *runtime, hw_submission *submission, hw_run **out, hw_error *err)
{
    HW_AUTO(hw_run) *run = run_new(runtime->store);
    if (!run)
        return hw_fail_memory(err);
    run->runtime = hw_runtime_hold(runtime);
    int rc = prepare(run, runtime, submission, err);
    if (rc == 0)
        rc = admit(run, submission->session, err);
    if (rc < 0)
        hw_run_release(run);
    else
        *out = HW_TAKE(run);
    return rc;
}

int hw_run_find_by_key(hw_runtime *runtime, const char *submitter, const char *key,
                       const char *fingerprint, hw_run **out, hw_error *err)
{
    HW_AUTO_STORED_RUN hw_stored_run first = { 0 };
    int rc = hw_runs_find_key(runtime->store, submitter, key, &first, err);
    if (rc == 0 && strcmp(first.fingerprint, fingerprint) != 0)
        return hw_fail(err, -EEXIST, HW_KEY_REUSED);
    if (rc == 0)
        rc = hw_run_find(runtime->runs, runtime->store, first.id.text, out, err);
    return rc == 0 ? 1 : rc == -ENOENT ? 0 : rc;
}

int hw_run_submit(hw_runtime *runtime, hw_submission *submission, hw_run **out, hw_error *err)
{
    if (!submission->key)
        return submit_new(runtime, submission, out, err);
    const hw_json *standing =
        submission->session ? submission->session->options : submission->options;
    HW_LOCK(&runtime->runs->key_mutex);
    int rc = hw_run_find_by_key(runtime, hw_json_get_text(standing, "submitter", ""),
                                submission->key, submission->fingerprint, out, err);
    return rc != 0 ? rc : submit_new(runtime, submission, out, err);
}

/* ---- Its admission after a suspension. suspension.c has saved what is read here ---- */

static int restore(hw_run *run, const hw_json *state, hw_error *err)
{
    hw_event_log_resume(&run->log, run->store,
                        (size_t)hw_json_int(hw_json_get(state, "events_size"), 0),
                        hw_json_int(hw_json_get(state, "event_count"), 0));
    hw_buf_add_text(&run->calls, hw_json_get_text(state, "calls", ""));
    run->file_bytes = hw_json_int(hw_json_get(state, "file_bytes"), 0);
    run->facts.bytes = hw_json_int(hw_json_get(state, "own_bytes"), 0);
    if (hw_json_first(hw_json_get(state, "folders")))
        run->folders = hw_json_copy(hw_json_get(state, "folders"));
    run->facts.has_waited = run->is_promised = true;
    run->lineage.id = run->suspension.last.lineage;

    HW_AUTO(hw_json) *requests = NULL;
    int rc = hw_suspensions_list_requests(run->store, run->facts.id.text, &requests, err);
    HW_JSON_EACH (request, requests)
        hw_json_put(run->approvals, hw_json_key(request), hw_json_take(request, "event"));
    return rc < 0 ? rc : hw_gate_memory_restore(run->memory, hw_json_get(state, "memory"), err);
}

static int revive(hw_run *run, hw_runtime *runtime, hw_submission *submission, hw_error *err)
{
    hw_json *state = run->suspension.last.state;
    hw_submission again = *submission;
    again.kind = run->facts.kind;
    again.text = hw_json_get_text(state, "text", "");
    again.options = hw_json_take(state, "options");
    hw_json_put(again.options, "detach", hw_json_copy(hw_json_get(submission->options, "detach")));
    int rc = prepare(run, runtime, &again, err);
    if (rc == 0 && hw_json_is_true(hw_json_get(state, "checks_answer")) && !run->hooks.check_answer)
        rc = hw_fail(err, -EINVAL, "its task was given a check_answer; give that again");
    if (rc == 0 && hw_json_first(run->request.own_tools) && !run->hooks.on_call &&
        !runtime->serving.is_service)
        rc = hw_fail(err, -EINVAL, "it has own_tools, and needs hooks with an on_call for them");
    if (rc == 0)
        rc = restore(run, state, err);
    return rc < 0 ? rc : watch_for_cancels(runtime->runs, err);
}

int hw_run_revive(hw_runtime *runtime, const char *id, hw_submission *submission, hw_run **out,
                  hw_error *err)
{
    HW_AUTO(hw_run) *run = run_new(runtime->store);
    if (!run)
        return hw_fail_memory(err);
    run->runtime = hw_runtime_hold(runtime);
    int rc = hw_lease_take(&run->lease, run->store->dir, id, err);
    if (rc == 0)
        rc = hw_runs_find(run->store, id, &run->facts, err);
    if (rc == 0)
        rc = hw_suspensions_load(run->store, id, &run->suspension.last, err);
    if (rc == 0)
        rc = revive(run, runtime, submission, err);
    if (rc < 0) {
        hw_run_release(run);
        return rc;
    }
    enlist(runtime->runs, run);
    hw_maintenance_start(runtime->maintenance);
    *out = HW_TAKE(run);
    return 0;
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
    int rc = run->facts.key ? hw_runs_mark(&run->cancellable, id, HW_MARK_STARTED, err) : 0;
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
