#include "server/mcp/runs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/image.h"
#include "base/os/file.h"
#include "server/mcp/files.h"

#define PROGRESS_EVERY_MS 250
#define HEARTBEAT_MS 5000
/* For approvals from several threads to gather, and for a quick reviewer to answer. */
#define GRACE_MS 1000
/* The official SDKs fail a call that asks more than ten times. */
#define MAX_ROUNDS 8
/* A longer request cannot be read in a dialog, and nobody may approve a part of one. */
#define MAX_PROMPT ((size_t)16384)
#define MAX_IMAGE_BYTES ((size_t)8 << 20)
#define SIGNATURE_SIZE 24
/* In the run, parsed, and on its way to the sandbox. */
#define PROGRAM_COPIES 3
/* As it is stored, parsed, and in the answer. */
#define RESULT_COPIES 3

typedef struct waiter {
    mcp_request *request;
    mcp_pending *pending;
    hw_run *run;
    int64_t patient_until_ms;
    hw_json *approvals; /* that wait now, by id */
    int64_t calls;
    hw_json *asked;
    struct {
        int64_t count, at_ms, calls;
        size_t approvals;
    } reported;
} waiter;

static int64_t now_ms(void)
{
    return hw_now_ns() / HW_NS_PER_MS;
}

/* ---- While it runs ---- */

/* One that has been answered is left out, ahead of the run's own word that it is decided. */
static void look(waiter *w)
{
    hw_json_free(w->approvals);
    w->approvals = hw_run_approvals(w->run, &w->calls);
    HW_JSON_EACH (answered, w->pending->answered)
        hw_json_free(hw_json_take(w->approvals, hw_json_key(answered)));
    HW_JSON_EACH (approval, w->approvals)
        if (strlen(hw_json_get_text(approval, "prompt", "")) > MAX_PROMPT)
            hw_json_free(hw_json_take(approval, "prompt"));
}

/* Also when nothing has changed: a client may restart its timeout on each. */
static void report_progress(waiter *w)
{
    const hw_json *token = hw_json_get_path(w->request->params, "_meta.progressToken");
    size_t approvals = hw_json_count(w->approvals);
    bool changed = w->calls != w->reported.calls || approvals != w->reported.approvals;
    if ((!hw_json_text(token) && !hw_json_digits(token)) ||
        (w->reported.count &&
         now_ms() - w->reported.at_ms < (changed ? PROGRESS_EVERY_MS : HEARTBEAT_MS)))
        return;
    w->reported.at_ms = now_ms();
    w->reported.calls = w->calls;
    w->reported.approvals = approvals;

    char message[80];
    (void)snprintf(message, sizeof message, "%s; tool calls so far: %" PRId64,
                   approvals ? "waiting for approval" : "running", w->calls);
    hw_json *params = hw_json_new_object();
    hw_json_put(params, "progressToken", hw_json_copy(token));
    hw_json_put_int(params, "progress", ++w->reported.count);
    hw_json_put_text(params, "message", message);
    mcp_sink_send(w->request->sink, hw_rpc_notification("notifications/progress", params));
}

static bool has_questions(const waiter *w)
{
    HW_JSON_EACH (approval, w->approvals)
        if (mcp_question_is_possible(w->request, approval))
            return true;
    return false;
}

/* Nobody knows of a request in the queue until the model says so. A handler has been told. */
static bool is_overdue(const waiter *w)
{
    if (!hw_json_first(w->approvals)) /* a client's timeout must not cancel an approved run */
        return w->pending->is_known && now_ms() >= w->patient_until_ms;
    HW_JSON_EACH (approval, w->approvals) {
        int64_t due_ms = hw_json_int(hw_json_get(approval, "since_ms"), 0) + GRACE_MS;
        if (hw_json_get(w->pending->told, hw_json_key(approval)) || !mcp_report_is_queued(approval))
            due_ms = MAX(due_ms, w->patient_until_ms);
        if (now_ms() >= due_ms)
            return true;
    }
    return false;
}

static hw_json *report_pause(waiter *w)
{
    w->pending->is_known = true;
    HW_JSON_EACH (approval, w->approvals)
        hw_json_put_bool(w->pending->told, hw_json_key(approval), true);
    return mcp_report_pause(w->request, hw_run_id(w->run), w->approvals, has_questions(w));
}

/* The answer to give while the run is paused, or NULL to wait on. */
static hw_json *answer_early(waiter *w)
{
    bool stateless = w->request->revision->stateless;
    if (!stateless)
        mcp_question_update(w->request, w->asked, w->approvals);
    if (!has_questions(w))
        return is_overdue(w) ? report_pause(w) : NULL;
    if (!stateless)
        return NULL;
    return w->pending->rounds < MAX_ROUNDS
               ? mcp_question_result(w->request, w->pending, w->approvals)
               : report_pause(w);
}

/* ---- Its result ---- */

/* Returns the bytes that it has taken of `room`. */
static size_t inline_image(const hw_run *run, hw_json *file, size_t room)
{
    HW_AUTO_FD int fd =
        hw_run_file_open(run->store->dir, hw_run_id(run), hw_json_get_text(file, "path", ""), NULL);
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    char signature[SIGNATURE_SIZE];
    ssize_t size = fd < 0 ? 0 : pread(fd, signature, sizeof signature, 0);
    hw_base64_encode(&text, signature, (size_t)MAX(size, 0));
    if (!hw_image_type(hw_buf_text(&text)) ||
        (size_t)hw_json_int(hw_json_get(file, "bytes"), 0) > room ||
        hw_fd_read_all(fd, "an image", room, &bytes, NULL) < 0)
        return 0;
    hw_buf_clear(&text);
    hw_base64_encode(&text, bytes.data, bytes.size);
    hw_json_put_text(file, "base64", hw_buf_text(&text));
    return bytes.size;
}

static hw_json *report_result(const waiter *w)
{
    const char *text = NULL;
    hw_json *result = NULL;
    hw_error err;
    HW_AUTO_SHARE hw_share share = { .use = HW_MEMORY_DOWNLOAD };
    hw_deadline patience = hw_deadline_never(w->request->unwanted_fd);
    size_t bytes = w->run->is_ours ? 0 : RESULT_COPIES * hw_run_stored_size(w->run);
    if (hw_share_await(&share, bytes, patience, &err) < 0 ||
        hw_run_result(w->run, &text, &err) < 0 ||
        hw_json_parse_document(text, strlen(text), NULL, &result, &err) < 0) {
        mcp_inputs_conceal(w->request, &err);
        return mcp_report_text(err.message, true);
    }
    size_t room = MAX_IMAGE_BYTES;
    HW_JSON_EACH (file, hw_json_get(result, "files"))
        room -= inline_image(w->run, file, room);
    return mcp_report_result(w->request->revision, result,
                             w->request->server->host.max_result_size);
}

static bool is_leaving(mcp_peer *peer)
{
    HW_LOCK(&peer->server->mutex);
    return peer->leaving && !peer->server->host.runtime->serving.is_service;
}

static int follow(waiter *w, uint64_t *seen, hw_error *err)
{
    const hw_run *before = w->run;
    int rc = hw_run_follow(w->request->server->host.runtime->runs, &w->run, err);
    *seen = w->run == before ? *seen : 0;
    return rc;
}

/* Sets `paused` if a later request may come back for the run. */
static hw_json *await_answer(waiter *w, bool *paused)
{
    for (uint64_t seen = 0;;) {
        report_progress(w);
        hw_error err;
        hw_deadline deadline = hw_deadline_in(PROGRESS_EVERY_MS, w->request->unwanted_fd);
        int rc = follow(w, &seen, &err);
        if (rc == 0)
            rc = hw_run_await(w->run, HW_CHANGE_REVIEW, &seen, deadline, &err);
        if (rc == 1 && (hw_run_status(w->run) != HW_STATUS_SUSPENDED || w->run->refusal))
            return report_result(w);
        if (rc < 0 && rc != -ETIMEDOUT) {
            /* A client that has the id may come back for it, also after a restart. */
            if (!w->pending->is_known || !is_leaving(w->request->peer))
                (void)hw_run_cancel(w->run, NULL);
            return mcp_report_text(rc == -ECANCELED ? "the run was cancelled" : err.message, true);
        }
        look(w);
        hw_json *answer = answer_early(w);
        *paused = answer;
        if (answer)
            return answer;
    }
}

static hw_json *wait_for(mcp_request *request, mcp_pending *pending, hw_run *run,
                         int64_t patience_ms)
{
    waiter w = { request, pending, hw_run_share(run), now_ms() + patience_ms,
                 .asked = hw_json_new_object() };
    bool paused = false;
    hw_json *answer = await_answer(&w, &paused);
    mcp_pending_release(request->server, pending, paused);
    mcp_question_update(request, w.asked, NULL);
    hw_json_free(w.asked);
    hw_json_free(w.approvals);
    hw_run_free(w.run);
    return answer;
}

/* ---- The three ways to a run ---- */

static void warn(const char *type, const char *data, size_t size, void *user_data)
{
    (void)type;
    const mcp_host *host = user_data;
    HW_AUTO(hw_json) *event = NULL;
    if (hw_json_parse(data, size, NULL, &event, NULL) == 0)
        host->warn(host->context, hw_json_get_text(event, "message", ""));
}

static hw_hooks hooks_for(mcp_host *host)
{
    return (
        hw_hooks){ .on_event = warn, .user_data = host, .event_types = "warning operator_warning" };
}

static int open_session(const mcp_request *request, const char *name, hw_session **out,
                        hw_error *err)
{
    int rc = hw_submit_session(request->server->host.runtime, hw_json_copy(request->peer->options),
                               &(hw_session_spec){ .name = name }, out, err);
    if (rc == -EAGAIN || rc == -EDQUOT) /* they say to close one, which a model cannot */
        return hw_fail(
            err, rc,
            "no more sessions can be opened; use an earlier one or none, or have %s raised",
            rc == -EAGAIN ? "sessions.max" : "server.max_sessions_per_caller");
    return rc;
}

static int submit(const mcp_request *request, const char *code, const char *name,
                  const hw_json *inputs, hw_run **out, hw_error *err)
{
    mcp_host *host = &request->server->host;
    HW_AUTO(hw_session) *session = NULL;
    int rc = hw_flag_is_raised(request->unwanted_fd)
                 ? hw_fail(err, -ECANCELED, "the request was cancelled")
                 : mcp_pending_check_room(request, err);
    if (rc == 0 && name)
        rc = open_session(request, name, &session, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *fingerprint = mcp_fingerprint(request);
    if (!fingerprint)
        return hw_fail_memory(err);
    size_t size = strlen(code);
    HW_JSON_EACH (input, inputs)
        size += strlen(hw_json_get_text(input, "base64", ""));
    hw_submission submission = {
        .kind = session ? HW_RUN_STEP : HW_RUN_PROGRAM,
        .text = code,
        .options = session ? hw_json_new_object() : hw_json_copy(request->peer->options),
        .hooks = hooks_for(host),
        .session = session,
        .fingerprint = fingerprint,
        .memory_bytes = host->runtime->serving.is_service ? PROGRAM_COPIES * size : 0,
    };
    if (hw_json_first(inputs))
        hw_json_put(submission.options, "inputs", hw_json_copy(inputs));
    hw_trace_context_put(&request->trace, submission.options);
    return hw_submit(host->runtime, &submission, out, err);
}

hw_json *mcp_run_start(mcp_request *request, const char *code, const char *session,
                       const hw_json *inputs)
{
    hw_json *files = NULL;
    HW_AUTO(hw_run) *run = NULL;
    mcp_pending *pending = NULL;
    hw_error err;
    int rc = mcp_inputs_read(request, inputs, &files, &err);
    if (rc == 0)
        rc = submit(request, code, session, files, &run, &err);
    hw_json_free(files);
    if (rc == 0 && (rc = mcp_pending_take(request, run, &pending, &err)) < 0)
        (void)hw_run_cancel(run, NULL);
    if (run)
        hw_run_spawn(run);
    if (rc == 0)
        return wait_for(request, pending, run, MCP_PATIENCE_MS);
    /* A fault of the state folder names its files, which are the operator's business. */
    if (strstr(err.message, request->server->host.runtime->store->dir)) {
        request->server->host.warn(request->server->host.context, err.message);
        hw_error_set(&err, "the host cannot use its state folder");
    }
    hw_error_prepend(&err, "nothing was run");
    return mcp_report_text(err.message, true);
}

/* Only a run that has waited for a reviewer can have outlived the server that started it. */
static bool was_started_here(const mcp_request *request, hw_run *run)
{
    HW_AUTO_FREE char *ours = mcp_fingerprint(request);
    HW_LOCK(&run->mutex);
    return ours && mcp_owns(request, &run->facts) &&
           (run->facts.reviewed || strcmp(run->facts.fingerprint, ours) == 0);
}

static int find_own(const mcp_request *request, const char *run_id, hw_run **out, hw_error *err)
{
    const hw_runtime *runtime = request->server->host.runtime;
    if (hw_run_find(runtime->runs, runtime->store, run_id, out, NULL) == 0 &&
        was_started_here(request, *out))
        return 0;
    return hw_fail(
        err, -ENOENT,
        "no result waits under this run_id: it was not started here, or has expired. Its "
        "calls may have been made; `hatchway audit show RUN_ID` tells");
}

/* The service does this by itself. Here a run is left suspended only by an earlier server. */
static int take_over(const mcp_request *request, hw_run **run, hw_error *err)
{
    mcp_host *host = &request->server->host;
    if (host->runtime->serving.is_service || (*run)->is_ours ||
        hw_run_status(*run) != HW_STATUS_SUSPENDED)
        return 0;
    hw_run *ours = NULL;
    int rc = hw_submit_continuation(host->runtime, hw_run_id(*run),
                                    &(hw_submission){ .hooks = hooks_for(host) }, &ours, err);
    if (rc < 0)
        return rc == -EBUSY || rc == -ENOENT ? 0 : rc;
    hw_run_spawn(ours);
    hw_run_free(*run);
    *run = ours;
    return 0;
}

hw_json *mcp_run_get(mcp_request *request, const char *run_id, int64_t patience_ms)
{
    HW_AUTO(hw_run) *run = NULL;
    mcp_pending *pending = NULL;
    hw_error err;
    if (find_own(request, run_id, &run, &err) < 0 || take_over(request, &run, &err) < 0 ||
        mcp_pending_take(request, run, &pending, &err) < 0)
        return mcp_report_text(err.message, true);
    pending->is_known = true;
    return wait_for(request, pending, run, patience_ms);
}

hw_json *mcp_run_retry(mcp_request *request)
{
    HW_AUTO(hw_run) *run = NULL;
    mcp_pending *pending = NULL;
    hw_error err;
    if (mcp_question_resume(request, &pending, &err) < 0)
        return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "%s", err.message);
    if (find_own(request, pending->run_id.text, &run, &err) == 0)
        return wait_for(request, pending, run, MCP_PATIENCE_MS);
    mcp_pending_release(request->server, pending, false);
    return mcp_report_text(err.message, true);
}
