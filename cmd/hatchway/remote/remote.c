#include "cmd/hatchway/remote/remote.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/digest.h"
#include "base/http/sse.h"
#include "base/text.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"
#include "cmd/hatchway/remote/link.h"

#define ANSWER_TIMEOUT_MS 15000
#define UPLOAD_TIMEOUT_MS 120000
#define RUN_TIMEOUT_MS (INT64_C(7) * 24 * 3600 * 1000) /* TCP's keepalive finds a dead peer */
#define PATIENCE_MS 30000                              /* with a service that is busy or away */
#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 5000

/* ---- From the command line to the request that starts a run on a service ---- */

static const struct forwarded_option {
    const char *setting, *member;
    bool is_limit;
} forwarded_options[] = {
    { "sandbox.timeout", "timeout", true },
    { "max_tool_calls", "max_tool_calls", true },
    { "sandbox.max_output", "max_output", true },
    { "agent.pattern", "pattern", false },
};

static void put_forwarded_option(hw_json *order, const struct forwarded_option *forwarded_option,
                                 const char *text)
{
    hw_json *parent = order;
    if (forwarded_option->is_limit)
        parent = hw_json_get(order, "limits") ?: hw_json_put(order, "limits", hw_json_new_object());
    HW_AUTO(hw_json) *value = NULL;
    bool is_number = hw_json_parse_text(text, &value, NULL) == 0 && hw_json_digits(value);
    hw_json_put(parent, forwarded_option->member,
                is_number ? HW_TAKE(value) : hw_json_new_text(text));
}

static int take_override(hw_json *order, const cli_override *given, hw_error *err)
{
    const char *fixed = given->option->setting;
    const char *key = fixed ?: given->value;
    size_t size = strcspn(key, "=");
    for (const struct forwarded_option *forwarded_option = forwarded_options;
         forwarded_option < forwarded_options + HW_COUNT(forwarded_options); forwarded_option++) {
        if (strncmp(key, forwarded_option->setting, size) == 0 &&
            !forwarded_option->setting[size] && (fixed || key[size])) {
            put_forwarded_option(order, forwarded_option, fixed ? given->value : key + size + 1);
            return 0;
        }
    }
    return hw_fail(err, -EINVAL,
                   "%s%s%.*s does not go with --server: the service has its own settings",
                   given->option->name, fixed ? "" : " ", fixed ? 0 : (int)size, key);
}

/* The members that stand for settings. Any setting that only the service may choose is refused. */
static int cli_order_new(const cli_arguments *arguments, hw_json **out, hw_error *err)
{
    if (arguments->values[CLI_OPTION_CONFIG])
        return hw_fail(err, -EINVAL,
                       "--config does not go with --server: the service has its own settings");
    HW_AUTO(hw_json) *order = hw_json_new_object();
    for (size_t i = 0; i < arguments->override_count; i++)
        if (take_override(order, &arguments->overrides[i], err) < 0)
            return -EINVAL;
    hw_json_put_bool(order, "wait", false);
    *out = HW_TAKE(order);
    return 0;
}

static int put_inputs(hw_json *order, const hw_json *inputs, const hw_hooks *hooks, hw_error *err)
{
    HW_AUTO_FREE char *paths = hw_json_print(inputs);
    HW_AUTO(cli_reply) *packed = NULL;
    int rc = paths ? hw_inputs_pack(paths, hooks, &packed, err) : hw_fail_memory(err);
    if (rc == 0)
        hw_json_put(order, "inputs", hw_json_new_printed(packed));
    return rc;
}

static int put_text(hw_json *order, cli_submission submission, hw_error *err)
{
    if (submission.kind != CLI_SUBMIT_APPLY) {
        if (hw_utf8_valid_size(submission.text, strlen(submission.text)) < strlen(submission.text))
            return hw_fail(err, -EINVAL, "the text is not valid UTF-8");
        hw_json_put_text(order, submission.kind == CLI_SUBMIT_RUN ? "code" : "task",
                         submission.text);
        return 0;
    }
    hw_json *plan = NULL;
    if (hw_json_parse_document(submission.text, strlen(submission.text), NULL, &plan, err) < 0)
        return hw_wrap(err, -EINVAL, "the plan");
    hw_json_put(order, "plan", plan);
    return 0;
}

/* Refuses what no service can do. Gives the path to post to, and the size of any inputs. */
static int cli_order_check(cli_submission submission, const hw_json *options, const char **path,
                           uint64_t *input_bytes, hw_error *err)
{
    static const char *const paths[] = {
        [CLI_SUBMIT_RUN] = "/v1/runs",
        [CLI_SUBMIT_ASK] = "/v1/ask",
        [CLI_SUBMIT_APPLY] = "/v1/plans/apply",
    };
    bool plans = hw_json_is_true(hw_json_get(options, "plan"));
    if (plans && submission.kind == CLI_SUBMIT_ASK)
        return hw_fail(err, -EINVAL, "--plan does not go with --server for `ask`, only for `run`");
    if (hw_json_get(options, "detach") && hw_json_get(options, "output"))
        return hw_fail(err, -EINVAL,
                       "with --server, --detach does not go with --output: the files would come "
                       "after this command has ended");
    *path = plans ? "/v1/plans" : paths[submission.kind];
    if (!hw_json_get(options, "inputs"))
        return 0;
    HW_AUTO_FREE char *inputs = hw_json_print(hw_json_get(options, "inputs"));
    return inputs ? hw_inputs_measure(inputs, input_bytes, err) : hw_fail_memory(err);
}

/* Adds the submission, moving into the order what it needs of `options`. */
static int cli_order_fill(hw_json *order, cli_submission submission, hw_json *options,
                          const hw_hooks *hooks, hw_error *err)
{
    static const char *const passed_on[] = { "caller",   "context", "filename", "recheck", "resume",
                                             "vars",     "detach",  "labels",   "task",    "chat",
                                             "continue", "images",  "stream" };
    for (size_t i = 0; i < HW_COUNT(passed_on); i++)
        if (hw_json_get(options, passed_on[i]))
            hw_json_put(order, passed_on[i], hw_json_take(options, passed_on[i]));
    const hw_json *inputs = hw_json_get(options, "inputs");
    int rc = put_text(order, submission, err);
    return rc < 0 || !inputs ? rc : put_inputs(order, inputs, hooks, err);
}

/* ---- Following the run ---- */

struct cli_remote {
    cli_link link;
    hw_json *order;
    cli_events *events;
    int cancel_fd;

    hw_id run_id;
    char run_path[32];
    int64_t last_event;
    hw_json *result;
};
HW_DEFINE_CLEANUP(cli_remote, cli_remote_free)

int cli_remote_new(const cli_arguments *arguments, cli_remote **out, hw_error *err)
{
    HW_AUTO(cli_remote) *remote = calloc(1, sizeof *remote);
    if (!remote)
        return hw_fail_memory(err);
    int rc = cli_order_new(arguments, &remote->order, err);
    if (rc == 0)
        rc = cli_link_init(&remote->link, arguments->values[CLI_OPTION_SERVER],
                           arguments->values[CLI_OPTION_SERVER_CA], err);
    if (rc == 0)
        *out = HW_TAKE(remote);
    return rc;
}

void cli_remote_free(cli_remote *remote)
{
    if (!remote)
        return;
    cli_link_clear(&remote->link);
    hw_json_free(remote->order);
    hw_json_free(remote->result);
    free(remote);
}

/* ---- Trying again ---- */

/* Start from { 0 }. */
typedef struct retries {
    int64_t until_ns, pause_ms;
} retries;

/* Waits after the failure in `why`. 0 to try again, else -EAGAIN or -ECANCELED. */
static int bide(cli_remote *remote, retries *p, const hw_http_response *response, hw_error *why)
{
    if (p->pause_ms == 0) {
        *p = (retries){ hw_now_ns() + PATIENCE_MS * HW_NS_PER_MS, FIRST_PAUSE_MS };
        cli_console_say_escaped(remote->link.console, CLI_NOTICE, "trying again:", why->message);
    }
    char seconds[4] = "";
    (void)hw_http_header(response, "Retry-After", seconds, sizeof seconds);
    int64_t asked_ms = strtoll(seconds, NULL, 10) * 1000;
    hw_deadline pause = hw_deadline_in(MAX(p->pause_ms, asked_ms), remote->cancel_fd);
    p->pause_ms = MIN(2 * p->pause_ms, LONGEST_PAUSE_MS);
    if (pause.at_ns > p->until_ns)
        return -EAGAIN;
    return hw_poll_one(-1, 0, pause) == -ECANCELED ? hw_fail(why, -ECANCELED, "cancelled") : 0;
}

/* ---- Starting ---- */

/*
 * A wrong address or token fails here: at once, and while Ctrl-C cannot yet strand a run. So do
 * inputs that are too large, before they are read.
 */
static int knock(cli_remote *remote, uint64_t input_bytes, hw_error *err)
{
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    int rc = cli_link_send(&remote->link, &(cli_link_request){ "GET", .path = "/v1/me" },
                           hw_deadline_in(ANSWER_TIMEOUT_MS, remote->cancel_fd), &response, err);
    HW_AUTO(hw_json) *me = NULL;
    (void)hw_json_parse(hw_buf_text(&response.body), response.body.size, HW_JSON_FOREIGN, &me,
                        NULL);
    int64_t max_bytes = hw_json_int(hw_json_get(me, "max_body"), INT64_MAX);
    if (input_bytes / 3 * 4 > (uint64_t)max_bytes)
        return hw_fail(err, -EINVAL,
                       "input: as base64, %" PRIu64 " bytes are more than the %" PRId64 " that the "
                       "service takes in a request; its server.max_body raises that",
                       input_bytes, max_bytes);
    return rc == -EAGAIN && response.status ? 0 : rc;
}

static int read_run_id(cli_remote *remote, const hw_buf *body, hw_error *err)
{
    HW_AUTO(hw_json) *accepted = NULL;
    (void)hw_json_parse(hw_buf_text(body), body->size, HW_JSON_FOREIGN, &accepted, NULL);
    const char *id = hw_json_get_text(accepted, "run_id", "");
    if (strspn(id, "0123456789abcdef") != sizeof(hw_id) - 1 || id[sizeof(hw_id) - 1])
        return hw_fail(err, -EPROTO, "%s gave no run_id; is that the address of `hatchway serve`?",
                       remote->link.address);
    memcpy(remote->run_id.text, id, sizeof(hw_id));
    (void)snprintf(remote->run_path, sizeof remote->run_path, "/v1/runs/%s", remote->run_id.text);
    return 0;
}

static int post(cli_remote *remote, const cli_link_request *sent, hw_error *err)
{
    bool in_doubt = false;
    int rc = 0;
    for (retries p = { 0 }; rc == 0;) {
        HW_AUTO_RESPONSE hw_http_response response = { 0 };
        /* Ctrl-C waits for the answer, without which the run could not be cancelled. */
        rc = cli_link_send(&remote->link, sent, hw_deadline_in(UPLOAD_TIMEOUT_MS, -1), &response,
                           err);
        if (rc == 0)
            return read_run_id(remote, &response.body, err);
        in_doubt |= response.sent && response.status / 100 != 4 && response.status != 503;
        if (rc == -EAGAIN)
            rc = bide(remote, &p, &response, err);
    }
    return in_doubt ? hw_wrap(err, rc, "the run may have started") : rc;
}

static int start(cli_remote *remote, const char *path, hw_error *err)
{
    HW_AUTO_FREE char *body = hw_json_print(remote->order);
    hw_json_free(HW_TAKE(remote->order));
    hw_id key;
    int rc = body ? hw_id_new(&key, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    char header[64];
    (void)snprintf(header, sizeof header, "Idempotency-Key: %s", key.text);
    return post(remote, &(cli_link_request){ "POST", path, header, .body = body }, err);
}

/* ---- Following ---- */

static void show_output(cli_remote *remote, const hw_sse_event *event)
{
    HW_AUTO(hw_json) *data = NULL;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    (void)hw_json_parse(event->data, event->size, HW_JSON_FOREIGN, &data, NULL);
    if (hw_json_get(data, "base64"))
        (void)hw_base64_decode(&bytes, hw_json_get_text(data, "base64", ""));
    else
        hw_json_text_bytes(&bytes, hw_json_get_text(data, "text", ""));
    cli_events_show(event->name, hw_buf_text(&bytes), bytes.size, remote->events);
}

static int on_event(void *context, const hw_sse_event *event, hw_error *err)
{
    cli_remote *remote = context;
    if (remote->result)
        return 0;
    if (strcmp(event->name, "result") == 0) {
        static const hw_json_limits limits = { HW_JSON_DOCUMENT_DEPTH, CLI_MAX_DOCUMENT / 16 };
        HW_AUTO(hw_json) *result = NULL;
        (void)hw_json_parse_document(event->data, event->size, &limits, &result, NULL);
        if (!hw_json_get_text(result, "status", NULL))
            return hw_fail(err, -EPROTO, "its result is malformed");
        remote->result = HW_TAKE(result);
    } else if (strcmp(event->name, "stdout") == 0 || strcmp(event->name, "stderr") == 0) {
        show_output(remote, event);
    } else {
        cli_events_show(event->name, event->data, event->size, remote->events);
    }
    return 0;
}

/* A run that loses its watcher is cancelled, as a local one ends with its process. */
static int watch(cli_remote *remote, hw_deadline deadline, hw_http_response *response,
                 hw_error *err)
{
    char path[96];
    char header[48];
    (void)snprintf(path, sizeof path, "%s/events?cancel_on_disconnect=true%s", remote->run_path,
                   remote->events->detaches ? "&detach=true" : "");
    (void)snprintf(header, sizeof header, "Last-Event-ID: %" PRId64, remote->last_event);
    HW_AUTO_SSE hw_sse sse = { .limit = CLI_MAX_DOCUMENT, .on_event = on_event, .context = remote };
    cli_link_request sent = { "GET", path, remote->last_event >= 0 ? header : NULL,
                              .on_line = hw_sse_feed, .context = &sse };
    int rc = cli_link_send(&remote->link, &sent, deadline, response, err);
    if (sse.last_id.size > 0)
        remote->last_event = strtoll(sse.last_id.data, NULL, 10);
    if (remote->result)
        return 0;
    return rc < 0 ? rc : hw_fail(err, -EAGAIN, "%s ended the events early", remote->link.address);
}

static int cancel(cli_remote *remote, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(ANSWER_TIMEOUT_MS, -1);
    HW_AUTO_RESPONSE hw_http_response answer = { 0 };
    HW_AUTO_RESPONSE hw_http_response rest = { 0 };
    cli_link_request sent = { "DELETE", .path = remote->run_path };
    int rc = cli_link_send(&remote->link, &sent, deadline, &answer, err);
    if (rc == 0)
        rc = watch(remote, deadline, &rest, err);
    return rc < 0 ? -ECANCELED : 0;
}

static int follow(cli_remote *remote, hw_error *err)
{
    int rc = 0;
    remote->last_event = -1;
    for (retries p = { 0 }; rc == 0 && !remote->result;) {
        HW_AUTO_RESPONSE hw_http_response response = { 0 };
        int64_t seen = remote->last_event;
        rc = watch(remote, hw_deadline_in(RUN_TIMEOUT_MS, remote->cancel_fd), &response, err);
        if (remote->last_event != seen)
            p = (retries){ 0 };
        if (rc == -EAGAIN)
            rc = bide(remote, &p, &response, err);
    }
    if (rc == -ECANCELED)
        rc = cancel(remote, err);
    return rc < 0 ? hw_wrap(err, rc == -EINVAL ? -EIO : rc, "the end of run %s was not seen",
                            remote->run_id.text)
                  : 0;
}

int cli_remote_perform(cli_remote *remote, cli_submission submission, cli_events *events,
                       char **result_json, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_output) *output = NULL;
    const char *path = NULL;
    remote->events = events;
    remote->link.console = events->console;
    events->is_remote = true;
    int rc = cli_interrupt_watch_fd(&remote->cancel_fd, err);
    hw_hooks hooks = { sizeof hooks, cli_interrupt_switch(), cli_events_show, .user_data = events };
    if (rc == 0)
        rc = hw_json_parse_text(submission.options, &options, err);
    remote->link.trace = hw_trace_context_read(options);
    uint64_t input_bytes = 0;
    if (rc == 0)
        rc = cli_order_check(submission, options, &path, &input_bytes, err);
    if (rc == 0)
        rc = cli_download_prepare(options, &output, err);
    if (rc == 0)
        rc = knock(remote, input_bytes, err);
    if (rc == 0)
        rc = cli_order_fill(remote->order, submission, options, &hooks, err);
    if (rc == 0)
        rc = start(remote, path, err);
    if (rc == 0)
        rc = follow(remote, err);
    if (rc < 0)
        return rc;

    cli_download download = { &remote->link, remote->run_path, output,
                              hw_json_get_text(options, "output", NULL), remote->cancel_fd };
    cli_download_files(&download, remote->result);
    *result_json = hw_json_print(remote->result);
    return *result_json ? 0 : hw_fail_memory(err);
}
