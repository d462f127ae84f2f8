/* The reviewer's side of the queue. */
#include <pwd.h>
#include <stdio.h>

#include "api/operation.h"
#include "gate/review/review.h"
#include "store/approvals.h"

int hw_approvals_count(const char *state_dir, hw_error *err)
{
    HW_AUTO(hw_store) *store = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    return rc < 0 ? rc : hw_approval_queue_count(store, err);
}

int hw_approvals_list(const char *state_dir, char **requests_json, hw_error *err)
{
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *requests = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_approval_queue_list(store, &requests, err);
    return rc < 0 ? rc : hw_operation_return(requests, requests_json, err);
}

/* From the uid, not from $USER, which anyone may set. */
static void sign_as_os_user(hw_json *answer)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char room[4096];
    if (getpwuid_r(getuid(), &entry, room, sizeof room, &found) != 0 || !found)
        (void)snprintf(room, sizeof room, "uid %u", getuid());
    hw_json_put_text(answer, "reviewer_id", found ? found->pw_name : room);
}

int hw_approvals_decide(const char *state_dir, const char *request_id, const char *decision_json,
                        hw_error *err)
{
    if (!request_id || !decision_json)
        return hw_fail(err, -EINVAL, "a request id and a decision are needed");
    HW_AUTO(hw_json) *answer = NULL;
    if (hw_json_parse_text(decision_json, &answer, err) < 0)
        return hw_wrap(err, -EINVAL, "the decision is not JSON");

    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *request = NULL;
    HW_AUTO(hw_json) *edit_form = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_approval_queue_find(store, request_id, &request, &edit_form, err);
    if (rc < 0)
        return rc;

    /* Checked here as well as by the run, so that a slip does not use up the request. */
    HW_AUTO_DECISION hw_decision decision = { 0 };
    if (hw_decision_read(&decision, HW_TAKE(answer), request, err) < 0)
        return hw_wrap(err, -EINVAL, "the decision is refused");
    if (decision.approved && decision.modified_arguments)
        rc = hw_edit_check(edit_form, decision.modified_arguments, err);
    if (rc < 0)
        return hw_wrap(err, rc, "the request still waits, since the changed arguments do not fit");
    if (!decision.reviewer_id)
        sign_as_os_user(decision.source);
    return hw_approval_queue_decide(store, request_id, decision.source, err);
}
