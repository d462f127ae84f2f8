/* An exec session with a server that only accepts it, and listens. */
#include <arpa/inet.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "backends/kubernetes/exec.h"
#include "unit.h"

#define PATIENCE_MS 20000
#define KEY_HEADER "Sec-WebSocket-Key: "
#define KEY_SIZE 24

typedef struct server {
    int listener, fd;
} server;

static void *accept_upgrade(void *argument)
{
    server *s = argument;
    s->fd = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC);
    char request[4096] = "";
    const char *key =
        read(s->fd, request, sizeof request - 1) > 0 ? strstr(request, KEY_HEADER) : NULL;
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO_BUF hw_buf proof = { 0 };
    unsigned char digest[SHA_DIGEST_LENGTH];
    hw_buf_printf(&text, "%.*s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", KEY_SIZE,
                  key ? key + strlen(KEY_HEADER) : "");
    hw_base64_encode(&proof, SHA1((unsigned char *)text.data, text.size, digest), sizeof digest);
    (void)dprintf(s->fd,
                  "HTTP/1.1 101 Switching\r\nSec-WebSocket-Accept: %s\r\n"
                  "Sec-WebSocket-Protocol: v5.channel.k8s.io\r\n\r\n",
                  hw_buf_text(&proof));
    return NULL;
}

static char *listen_on_loopback(server *s)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    s->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(
        s->listener >= 0 && bind(s->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(s->listener, 1) == 0 &&
        getsockname(s->listener, (struct sockaddr *)&address, &(socklen_t){ sizeof address }) == 0);
    return hw_format("http://127.0.0.1:%u", ntohs(address.sin_port));
}

static void test_session_that_nobody_uses_sends_pings(void **state)
{
    (void)state;
    server s = { -1, -1 };
    HW_AUTO_FREE char *url = listen_on_loopback(&s);
    pthread_t thread;
    assert_int_equal(hw_http_start(NULL), 0);
    assert_int_equal(hw_thread_start(accept_upgrade, &s, &thread, NULL), 0);
    hw_kube kube = { .kubeconfig.server = url, .pods = (char[]){ "/pods" } };
    hw_exec exec = { .sending = PTHREAD_MUTEX_INITIALIZER, .ping_interval_ms = 5 };
    hw_deadline deadline = hw_deadline_in(PATIENCE_MS, -1);
    assert_int_equal(hw_exec_open(&exec, &kube, "p", (const char *[]){ NULL }, deadline, NULL), 0);
    pthread_join(thread, NULL);

    for (int i = 0; i < 3; i++) {
        unsigned char frame[6]; /* final, a ping, masked, empty; then its mask */
        assert_int_equal(hw_poll_one(s.fd, POLLIN, deadline), 0);
        assert_int_equal(recv(s.fd, frame, sizeof frame, MSG_WAITALL), sizeof frame);
        assert_memory_equal(frame, "\x89\x80", 2);
    }
    hw_exec_clear(&exec);
    hw_fd_close(&s.fd);
    hw_fd_close(&s.listener);
    hw_http_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_session_that_nobody_uses_sends_pings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
