/* The reviewer is whoever first decides the request in the state folder's queue. */
#include <string.h>
#include <sys/param.h>

#include "gate/review/notify.h"
#include "gate/review/review.h"
#include "gate/state/suspension.h"
#include "store/approvals.h"
#include "store/changes.h"

/* What the check needs of the tool. `arguments` are the request's, with their masks. */
static hw_json *hw_edit_form_new(const hw_tool *tool, const hw_json *arguments)
{
    hw_json *form = hw_json_new_object();
    if (tool->config->parameters)
        hw_json_put(form, "parameters", hw_json_borrow(tool->config->parameters));
    hw_json *bound = hw_json_put(form, "bound", hw_json_new_object());
    hw_json *filled = hw_json_put(form, "filled", hw_json_new_object());
    HW_JSON_EACH (fallback, tool->defaults)
        hw_json_put(filled, hw_json_key(fallback), hw_json_borrow(fallback));
    HW_JSON_EACH (binding, tool->config->bind) {
        const char *name = hw_json_key(binding);
        hw_json_put_bool(bound, name, true);
        if (!hw_json_has_text(tool->unlisted, name) && hw_json_get(arguments, name))
            hw_json_put(filled, name, hw_json_borrow(hw_json_get(arguments, name)));
    }
    return form;
}

static int check_names(const hw_json *parameters, const hw_json *arguments, hw_error *err)
{
    HW_JSON_EACH (argument, arguments) {
        const char *name = hw_json_key(argument);
        if (!strchr(name, '.') && !hw_schema_admits_path(parameters, name))
            return hw_fail(err, -EINVAL, "%.64s: the tool has no such argument", name);
    }
    HW_JSON_EACH (name, hw_json_get(parameters, "required"))
        if (hw_json_text(name) && !hw_json_get(arguments, hw_json_text(name)))
            return hw_fail(err, -EINVAL, "%.64s: is required", hw_json_text(name));
    return 0;
}

int hw_edit_check(const hw_json *form, const hw_json *edit, hw_error *err)
{
    const hw_json *parameters = hw_json_get(form, "parameters");
    if (!parameters)
        return 0;
    HW_AUTO(hw_json) *arguments = hw_json_copy(hw_json_get(form, "filled"));
    HW_JSON_EACH (argument, edit)
        if (!hw_json_get(hw_json_get(form, "bound"), hw_json_key(argument)))
            hw_json_put(arguments, hw_json_key(argument), hw_json_borrow(argument));
    HW_AUTO_FREE char *text = hw_json_print(arguments);
    if (!text)
        return hw_fail_memory(err);
    /* A mask says nothing of the value that it stands for. */
    if (strstr(text, "[redacted:"))
        return check_names(parameters, arguments, err);

    HW_AUTO(hw_schema) *schema = NULL;
    int rc = hw_schema_compile(parameters, HW_SCHEMA_ARGUMENTS, &schema, NULL, err);
    if (rc < 0)
        return rc;
    return hw_schema_judge(schema, arguments, err) == HW_FAILS ? -EINVAL : 0;
}

static const char *id_of(const hw_review *review)
{
    return hw_json_get_text(review->request, "request_id", "");
}

static char *print_edit_form(const hw_review *review)
{
    const char *name = hw_json_get_text(review->request, "tool", "");
    const hw_tool *tool = hw_registry_find(review->gate->shared->registry, name);
    HW_AUTO(hw_json) *form = tool
                                 ? hw_edit_form_new(tool, hw_json_get(review->request, "arguments"))
                                 : hw_json_new_object();
    if (tool)
        hw_json_put(form, "reviewers", hw_policy_reviewers(review->gate->shared->policy, tool));
    return hw_json_print(form);
}

int hw_review_enqueue(hw_review *review)
{
    const hw_gate_shared *shared = review->gate->shared;
    HW_AUTO_FREE char *edit_form = print_edit_form(review);
    if (!edit_form)
        return hw_fail_memory(review->why);
    hw_approval_queue_entry entry = {
        .request_id = id_of(review),
        .run_id = review->gate->scope.task_id ?: review->gate->scope.principal.run_id,
        .request = review->request_text,
        .edit_form = edit_form,
        .expires_ms = review->expires_ms,
    };
    int rc = hw_approval_queue_add(&review->gate->store, &entry, shared->config->state.retention_ms,
                                   review->why);
    if (rc < 0)
        return hw_wrap(review->why, rc, "the request cannot be queued");
    hw_review_announce(review);
    hw_notify_schedule(review->gate, entry.request_id, entry.expires_ms);
    return 0;
}

int hw_review_await(hw_review *review, int other_fd)
{
    hw_store *store = &review->gate->store;
    HW_AUTO_WATCH hw_watch watch = { 0 };
    int64_t since_ns = hw_now_ns();
    review->is_queued = other_fd < 0;
    int rc = hw_watch_start(&watch, store->changes, review->why);
    while (rc == 0) {
        rc = hw_approval_queue_is_waiting(store, id_of(review), review->why);
        if (rc <= 0)
            return rc;
        hw_deadline look = review->deadline;
        look.at_ns = MIN(look.at_ns, hw_suspension_consider(review->gate, review->held, since_ns));
        if (look.at_ns == 0)
            return -ERESTART;
        rc = hw_watch_wait(&watch, other_fd, look);
        if (rc == -ETIMEDOUT)
            rc = hw_deadline_check(review->deadline);
        if (rc < 0)
            return hw_fail(review->why, rc, "the wait for a decision was cut short");
    }
    return rc;
}

int hw_review_dequeue(hw_review *review, int rc)
{
    if (rc == -ERESTART && review->is_queued)
        return rc;
    hw_json *decision = NULL;
    hw_error why;
    if (hw_approval_queue_close(&review->gate->store, id_of(review), &decision, &why) < 0) {
        /* The request may still be decided, and that is harmless only once its run has ended. */
        hw_gate_stop(review->gate, HW_STATE_ERROR, why.message, true);
        return hw_fail(review->why, -EIO, "%s", why.message);
    }
    if (!decision && rc == 0 && !review->answer)
        return hw_fail(review->why, -ENOENT, "the request is gone from the queue");
    if (!decision)
        return rc;
    hw_json_free(review->answer);
    review->answer = decision;
    review->timely = true;
    return 0;
}

int hw_handler_queue(hw_review *review)
{
    int rc = hw_review_enqueue(review);
    return rc < 0 ? rc : hw_review_dequeue(review, hw_review_await(review, -1));
}

int hw_handler_held(hw_review *review)
{
    int rc = hw_review_await(review, -1);
    if (rc == -ERESTART)
        return rc;
    int found =
        hw_approval_queue_peek(&review->gate->store, id_of(review), &review->answer, review->why);
    review->timely = review->answer;
    return review->answer ? 0 : found < 0 ? found : rc;
}
