/*
 * The reviewer is a URL, which answers with a decision or leaves the request in the queue. The POST
 * has a thread of its own, so that a slow receiver does not hold up a decision made in the queue.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/http/http.h"
#include "base/http/signature.h"
#include "base/os/allowance.h"
#include "gate/review/review.h"

#define STATUS_DECIDED 200
#define STATUS_DEFERRED 202

typedef struct delivery {
    const hw_review *review;
    int cancel_fd;
    int done_fd;
    /* The thread's, until it is joined. */
    int rc;
    hw_json *answer;
    hw_error why;
} delivery;

static void delivery_clear(delivery *d)
{
    hw_fd_close(&d->cancel_fd);
    hw_fd_close(&d->done_fd);
    hw_json_free(d->answer);
}

/* It may hold changed arguments, and more. */
static size_t largest_answer(const delivery *d)
{
    return 2 * (size_t)d->review->gate->shared->config->sandbox.max_message_bytes;
}

/* The reason goes to the program, so it has no part of the URL, which libcurl's words may. */
static int explain(delivery *d, int rc, bool sent, const hw_error *cause)
{
    if (rc == -EFBIG)
        return hw_fail(&d->why, rc, "the webhook's answer is over %s; raise sandbox.max_message",
                       hw_size_text((int64_t)largest_answer(d)).text);
    if (rc != -ECANCELED && rc != -ETIMEDOUT)
        hw_events_say(d->review->gate->scope.events, "warning", "the approval webhook: %s",
                      cause->message);
    return hw_fail(&d->why, rc, "the webhook %s; see approval.handler.webhook",
                   sent ? "gave no complete answer" : "could not be reached");
}

static int post(delivery *d, hw_http_response *response)
{
    const hw_review *review = d->review;
    const hw_config *config = review->gate->shared->config;
    char now[24];
    (void)snprintf(now, sizeof now, "%" PRId64, hw_wall_ms() / 1000);
    hw_webhook_message message = { hw_json_get_text(review->request, "request_id", ""), now,
                                   review->request_text, strlen(review->request_text) };
    HW_AUTO_FREE char *id = hw_format("webhook-id: %s", message.id);
    HW_AUTO_FREE char *timestamp = hw_format("webhook-timestamp: %s", now);
    HW_AUTO_BUF hw_buf signature = { 0 };
    hw_buf_add_text(&signature, "webhook-signature: ");
    int rc = id && timestamp
                 ? hw_webhook_sign(config->approval.handler.secret, &message, &signature, &d->why)
                 : hw_fail_memory(&d->why);
    if (rc < 0)
        return rc;

    const char *headers[] = { "Content-Type: application/json", id, timestamp, signature.data,
                              NULL };
    hw_http_request request = {
        .method = "POST",
        .url = config->approval.handler.webhook,
        .headers = headers,
        .body = message.body,
        .body_size = message.body_size,
        .max_body = largest_answer(d),
    };
    hw_error cause;
    rc = hw_http_send(&request, (hw_deadline){ review->deadline.at_ns, d->cancel_fd }, response,
                      &cause);
    return rc < 0 ? explain(d, rc, response->sent, &cause) : 0;
}

static int read_decision(delivery *d, const hw_http_response *response)
{
    char id[256];
    char timestamp[32];
    char signatures[1024];
    if (!hw_http_header(response, "webhook-id", id, sizeof id) ||
        !hw_http_header(response, "webhook-timestamp", timestamp, sizeof timestamp) ||
        !hw_http_header(response, "webhook-signature", signatures, sizeof signatures))
        return hw_fail(&d->why, -EBADMSG,
                       "it is not signed; sign it, or answer 202 to decide in the queue");
    hw_webhook_message message = { id, timestamp, hw_buf_text(&response->body),
                                   response->body.size };
    int rc = hw_webhook_verify(d->review->gate->shared->config->approval.handler.secret, &message,
                               signatures, hw_wall_ms() / 1000, &d->why);
    if (rc < 0)
        return rc;
    HW_AUTO_SHARE hw_share share = { 0 };
    rc = hw_share_parse_json(message.body, message.body_size, 1, &share, &d->answer, &d->why);
    if (rc < 0)
        return hw_wrap(&d->why, rc, "it cannot be read as JSON");
    /* Which request it names is checked with the rest. Naming none, it could be replayed. */
    if (!hw_json_get_text(d->answer, "request_id", NULL))
        return hw_fail(&d->why, -EBADMSG, "it has no `request_id`");
    return 0;
}

static int exchange(delivery *d)
{
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    int rc = post(d, &response);
    if (rc < 0 || response.status == STATUS_DEFERRED)
        return rc;
    if (response.status != STATUS_DECIDED)
        return hw_fail(&d->why, -EPROTO, "the webhook answered %ld, not 200 or 202%s",
                       response.status,
                       response.status / 100 == 3 ? "; redirects are not followed" : "");
    rc = read_decision(d, &response);
    return rc < 0 ? hw_wrap(&d->why, rc, "the webhook's answer is refused") : 0;
}

static void *deliver(void *argument)
{
    delivery *d = argument;
    d->rc = hw_http_start(&d->why);
    if (d->rc == 0) {
        d->rc = exchange(d);
        hw_http_stop();
    }
    hw_flag_raise(d->done_fd);
    return NULL;
}

/* Its answer may be the decision, so only a shutdown suspends the run meanwhile. */
static void count_delivery(hw_gate *gate, int change)
{
    HW_LOCK(&gate->mutex);
    gate->suspension.deliveries += change;
}

static int deliver_and_wait(hw_review *review)
{
    __attribute__((cleanup(delivery_clear)))
    delivery d = { .review = review, .cancel_fd = -1, .done_fd = -1 };
    pthread_t thread = 0;
    int rc = hw_flag_new(&d.cancel_fd, review->why);
    if (rc == 0)
        rc = hw_flag_new(&d.done_fd, review->why);
    if (rc == 0)
        rc = hw_thread_start(deliver, &d, &thread, review->why);
    if (rc < 0)
        return rc;
    count_delivery(review->gate, 1);
    rc = hw_review_await(review, d.done_fd);
    count_delivery(review->gate, -1);
    hw_flag_raise(d.cancel_fd);
    pthread_join(thread, NULL);
    if (rc <= 0)
        return rc;
    if (d.rc < 0)
        return hw_fail(review->why, d.rc, "%s", d.why.message);
    review->answer = HW_TAKE(d.answer);
    return review->answer ? 0 : hw_review_await(review, -1);
}

int hw_handler_webhook(hw_review *review)
{
    /* Queued first, so that whoever hears of it can decide it at once. */
    int rc = hw_review_enqueue(review);
    return rc < 0 ? rc : hw_review_dequeue(review, deliver_and_wait(review));
}
