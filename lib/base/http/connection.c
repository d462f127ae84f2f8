#include "base/http/easy.h"

#include <string.h>

#define MAX_HEAD 8192

struct hw_connection {
    hw_easy easy;
    int fd;
    pthread_mutex_t handle;  /* libcurl allows one thread at a time; never held while waiting */
    pthread_mutex_t writing; /* keeps one write in one piece */
    bool torn;
};

int hw_connection_open(const char *url, const hw_http_route *route, hw_deadline deadline,
                       hw_connection **out, hw_error *err)
{
    HW_AUTO(hw_connection) *connection = calloc(1, sizeof *connection);
    if (!connection)
        return hw_fail_memory(err);
    pthread_mutex_init(&connection->handle, NULL);
    pthread_mutex_init(&connection->writing, NULL);

    hw_easy *easy = &connection->easy;
    int rc = hw_easy_init(easy, url, route, err);
    if (rc == 0 && curl_easy_setopt(easy->curl, CURLOPT_CONNECT_ONLY, 1L))
        rc = hw_fail(err, -ENOTSUP, "libcurl refused an option");
    if (rc == 0)
        rc = hw_easy_perform(easy, deadline, err);
    if (rc < 0)
        return rc;
    if (curl_easy_getinfo(easy->curl, CURLINFO_ACTIVESOCKET, &connection->fd) || connection->fd < 0)
        return hw_fail(err, -ECONNRESET, "the connection closed at once");
    *out = HW_TAKE(connection);
    return 0;
}

void hw_connection_free(hw_connection *connection)
{
    if (connection)
        hw_easy_clear(&connection->easy);
    free(connection);
}

int hw_connection_fd(const hw_connection *connection)
{
    return connection->fd;
}

static ssize_t outcome(CURLcode code, size_t size)
{
    if (code == CURLE_OK)
        return (ssize_t)size;
    return code == CURLE_AGAIN ? -EAGAIN : -EPIPE;
}

ssize_t hw_connection_read(hw_connection *connection, void *data, size_t size)
{
    HW_LOCK(&connection->handle);
    size_t got = 0;
    CURLcode code = curl_easy_recv(connection->easy.curl, data, size, &got);
    return outcome(code, got);
}

static ssize_t write_some(hw_connection *connection, const char *data, size_t size)
{
    HW_LOCK(&connection->handle);
    size_t put = 0;
    CURLcode code = curl_easy_send(connection->easy.curl, data, size, &put);
    return outcome(code, put);
}

int hw_connection_write(hw_connection *connection, const void *data, size_t size,
                        hw_deadline deadline)
{
    HW_LOCK(&connection->writing);
    int rc = connection->torn ? -EPIPE : 0;
    for (size_t done = 0; rc == 0 && done < size;) {
        ssize_t put = write_some(connection, (const char *)data + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else
            rc = put == -EAGAIN ? hw_poll_one(connection->fd, POLLOUT, deadline) : (int)put;
    }
    connection->torn = rc < 0;
    return rc;
}

/* A byte at a time, so that nothing that follows the head is consumed. */
int hw_connection_read_head(hw_connection *connection, hw_deadline deadline, hw_buf *head)
{
    while (head->size < 4 || strcmp(head->data + head->size - 4, "\r\n\r\n") != 0) {
        char byte = 0;
        ssize_t got = hw_connection_read(connection, &byte, 1);
        if (got == -EAGAIN) {
            int rc = hw_poll_one(hw_connection_fd(connection), POLLIN, deadline);
            if (rc < 0)
                return rc;
        } else if (got <= 0 || head->size == MAX_HEAD || head->failed) {
            return -EPROTO;
        } else {
            hw_buf_add_char(head, byte);
        }
    }
    return 0;
}

void hw_connection_hang_up(hw_connection *connection)
{
    /*
     * shutdown() tells a TCP peer nothing that would fail its blocked write. Dissolving the
     * association sends a reset; a Unix socket refuses that, and needs only the shutdown.
     */
    HW_LOCK(&connection->handle);
    int fd = hw_connection_fd(connection);
    struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
    if (connect(fd, &nowhere, sizeof nowhere) < 0)
        (void)shutdown(fd, SHUT_RDWR);
}
