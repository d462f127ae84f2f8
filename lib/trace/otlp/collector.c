#include "trace/otlp/collector.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/c_locale.h"

/*
 * The waits in a hurry. Each counts from its own start, which for a connection is usually the start
 * of the run. One to another host takes a lookup, and up to three round trips with TLS.
 */
#define LOCAL_CONNECT_MS 50
#define CONNECT_MS 500
/* A write waits only once the socket's buffers are full. */
#define WRITE_MS 500
/* Beyond the round trips. It lets a proxy pass the request on, and a refusal be reported. */
#define ANSWER_MS 2

#define NS_PER_SECOND (1000 * HW_NS_PER_MS)

int hw_collector_init(hw_collector *c, const hw_otlp_settings *settings, hw_error *err)
{
    *c = (hw_collector){
        .settings = settings,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .give_up_ns = INT64_MAX,
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
    };
    return c->timer_fd < 0 ? hw_fail_errno(err, "make a timer") : 0;
}

void hw_collector_clear(hw_collector *c)
{
    hw_connection_free(c->connection);
    if (c->has_http)
        hw_http_stop();
    hw_fd_close(&c->timer_fd);
}

/* ---- How long a wait may take ---- */

/* With the mutex held. Setting the timer also makes it unreadable again. */
static void set_timer(hw_collector *c)
{
    struct itimerspec at = { .it_value = { c->give_up_ns / NS_PER_SECOND,
                                           c->give_up_ns % NS_PER_SECOND } };
    if (c->is_hurried)
        (void)timerfd_settime(c->timer_fd, TFD_TIMER_ABSTIME, &at, NULL);
}

void hw_collector_hurry(hw_collector *c)
{
    HW_LOCK(&c->mutex);
    c->is_hurried = true;
    set_timer(c);
}

/* It gives -ETIMEDOUT at the timeout, and -ECANCELED if a hurry has cut it short. */
static hw_deadline begin_wait(hw_collector *c, int64_t hurried_ms)
{
    HW_LOCK(&c->mutex);
    c->give_up_ns = hw_now_ns() + hurried_ms * HW_NS_PER_MS;
    set_timer(c);
    return hw_deadline_in(c->settings->timeout_ms, c->timer_fd);
}

static int64_t round_trip_ms(const hw_connection *connection)
{
    struct tcp_info info = { 0 };
    socklen_t size = sizeof info;
    (void)getsockopt(hw_connection_fd(connection), IPPROTO_TCP, TCP_INFO, &info, &size);
    return MIN(info.tcpi_rtt / 1000, CONNECT_MS / 2);
}

/* ---- One request ---- */

/* A server closes a connection that stays idle, perhaps after an answer of 408. */
static bool is_still_open(hw_connection *connection)
{
    char byte = 0;
    return hw_connection_read(connection, &byte, 1) == -EAGAIN;
}

int hw_collector_connect(hw_collector *c, hw_error *err)
{
    const hw_otlp_settings *s = c->settings;
    if (c->connection && is_still_open(c->connection))
        return 0;
    hw_connection_free(HW_TAKE(c->connection));
    int rc = c->has_http ? 0 : hw_http_start(err);
    if (rc < 0)
        return rc;
    c->has_http = true;

    bool is_cleartext = hw_strncasecmp(s->origin, "http:", 5) == 0;
    hw_http_route route = {
        .direct = is_cleartext, /* libcurl would connect to a proxy, and make no tunnel */
        .ca_file = s->ca_file,
        .cert_file = s->cert_file,
        .key_file = s->key_file ?: s->cert_file,
    };
    int64_t ms = is_cleartext && hw_http_is_loopback(s->origin) ? LOCAL_CONNECT_MS : CONNECT_MS;
    rc = hw_connection_open(s->origin, &route, begin_wait(c, c->drops_connections ? 0 : ms),
                            &c->connection, err);
    c->drops_connections = rc == -ETIMEDOUT || rc == -ECANCELED;
    return c->drops_connections ? hw_fail(err, -ETIMEDOUT, "it accepts no connection") : rc;
}

static int write_request(hw_collector *c, hw_connection *connection, const hw_buf *body)
{
    HW_AUTO_SECRET hw_buf request = { 0 };
    hw_buf_printf(&request, "%sContent-Length: %zu\r\n\r\n", c->settings->head.data, body->size);
    hw_buf_add(&request, body->data, body->size);
    return request.failed ? -ENOMEM
                          : hw_connection_write(connection, request.data, request.size,
                                                begin_wait(c, WRITE_MS));
}

static int judge(const hw_buf *head, int64_t *retry_after_ms, hw_error *err)
{
    static const char retry_after[] = "\r\nRetry-After:";
    const char *space = strncmp(head->data, "HTTP/", 5) == 0 ? strchr(head->data, ' ') : NULL;
    long status = space ? strtol(space, NULL, 10) : 0;
    if (status / 100 == 2)
        return 0;
    if (status == 0)
        return hw_fail(err, -EPROTO, "its answer is not HTTP");
    const char *header = hw_strcasestr(head->data, retry_after);
    long seconds = header ? strtol(header + strlen(retry_after), NULL, 10) : 0;
    *retry_after_ms = MIN(MAX(seconds, 0), INT32_MAX) * 1000;
    bool is_passing = status == 429 || (status >= 502 && status <= 504);
    return hw_fail(err, is_passing ? -EAGAIN : -EPROTO, "it answered HTTP %ld", status);
}

int hw_collector_send(hw_collector *c, const hw_buf *body, int64_t *retry_after_ms, hw_error *err)
{
    if (hw_collector_connect(c, err) < 0)
        return -EAGAIN;
    HW_AUTO(hw_connection) *connection = HW_TAKE(c->connection);
    if (write_request(c, connection, body) < 0)
        return hw_fail(err, -EAGAIN, "it did not take the request");

    HW_AUTO_BUF hw_buf head = { 0 };
    int64_t ms = (c->is_slow ? 0 : ANSWER_MS) + 2 * round_trip_ms(connection);
    int rc = hw_connection_read_head(connection, begin_wait(c, ms), &head);
    c->is_slow |= rc == -ECANCELED;
    if (rc == -ECANCELED)
        return 0;
    if (rc == -ETIMEDOUT) /* it may yet store them, so they are not sent twice */
        return hw_fail(err, rc, "it did not answer within $OTEL_EXPORTER_OTLP_TIMEOUT");
    if (rc < 0)
        return hw_fail(err, -EAGAIN, "it gave no HTTP answer; is that its port for gRPC?");
    return judge(&head, retry_after_ms, err);
}
