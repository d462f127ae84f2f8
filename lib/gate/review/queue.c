/* The reviewer is whoever first decides the request in the state folder's queue. */
#include "gate/review/edit.h"
#include "gate/review/review.h"
#include "store/approvals.h"

/* Looking costs microseconds, and unlike a signal or inotify it cannot run out or be missed. */
#define LOOK_EVERY_MS 20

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
        .run_id = review->gate->scope.principal.run_id,
        .request = review->request_text,
        .edit_form = edit_form,
        .expires_ms = review->expires_ms,
    };
    int rc = hw_approval_queue_add(shared->store, &entry, shared->config->state.retention_ms,
                                   review->why);
    if (rc < 0)
        return hw_wrap(review->why, rc, "the request cannot be queued");
    hw_review_announce(review);
    return 0;
}

int hw_review_await(hw_review *review, int other_fd)
{
    for (;;) {
        int rc = hw_poll_one(other_fd, POLLIN, hw_deadline_within(review->deadline, LOOK_EVERY_MS));
        if (rc == 0)
            return 1;
        if (rc != -ETIMEDOUT || hw_deadline_check(review->deadline) < 0)
            return hw_fail(review->why, rc, "the wait for a decision was cut short");
        rc = hw_approval_queue_is_waiting(review->gate->shared->store, id_of(review), review->why);
        if (rc <= 0)
            return rc;
    }
}

int hw_review_dequeue(hw_review *review, int rc)
{
    hw_json *decision = NULL;
    hw_error why;
    if (hw_approval_queue_close(review->gate->shared->store, id_of(review), &decision, &why) < 0) {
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
