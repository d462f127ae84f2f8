/* The reviewer, or the policy, is the embedder's own C function. */
#include "gate/review/review.h"

const char *hw_review_request(const hw_review *review)
{
    return review->request_text;
}

void *hw_review_run_data(const hw_review *review)
{
    return review->gate->scope.principal.run_data;
}

int hw_review_is_void(const hw_review *review)
{
    return hw_deadline_check(review->deadline) < 0;
}

int hw_review_decide(hw_review *review, const char *decision_json)
{
    hw_json_free(HW_TAKE(review->answer));
    if (hw_json_parse_text(decision_json ? decision_json : "", &review->answer, review->why) < 0)
        return hw_wrap(review->why, -EINVAL, "the answer is not JSON");
    return 0;
}

int hw_handler_callback(hw_review *review)
{
    const hw_handler_config *handler = review->handler;
    bool is_reviewer = handler == &review->gate->shared->config->approval.handler;
    hw_error_set(review->why, "the %s gave no answer", is_reviewer ? "reviewer" : "callback");
    handler->callback(review, handler->callback_data);
    return review->answer ? 0 : -EIO;
}
