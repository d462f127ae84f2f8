/* What the client makes of replies that the tests' real engine cannot be brought to give. */
#include <sys/socket.h>
#include <sys/un.h>

#include "backends/engine/client.h"
#include "backends/engine/internal.h"
#include "cli_folder.h"

#define PONG(version) "200 OK\r\nApi-Version: " version "\r\n\r\nOK"
#define FINE(body) "200 OK\r\n\r\n" body
#define ABSENT "404 Not Found\r\n\r\n"
#define OVERDUE(id) "{'Id':'" id "','Labels':{'hatchway.deadline':'1'}}"
#define BUSY "409 Conflict\r\n\r\n"

static int nothing_more(const hw_engine *engine, hw_error *err)
{
    (void)engine, (void)err;
    return 0;
}

static int pull(const hw_engine *engine, hw_error *err)
{
    HW_AUTO(hw_json) *image = NULL;
    hw_sandbox_config config = { .image = "r.test/a" };
    return hw_engine_image_ensure(engine, &config, (hw_control){ .cancel_fd = -1 }, &image, err);
}

static int remove_container(const hw_engine *engine, hw_error *err)
{
    return hw_engine_remove(engine, "c", patiently(), err);
}

static int sweep(const hw_engine *engine, hw_error *err)
{
    return hw_engine_sweep(engine, -1, &(int64_t){ 0 }, err);
}

static const struct client_case {
    const char *name;
    int (*act)(const hw_engine *engine, hw_error *err);
    const char *replies[4]; /* in order, with ' for " */
    const char *fault;
    const char *request; /* part of one that must have been sent */
} cases[] = {
    { "too old", nothing_more, { PONG("1.40") }, .fault = "upgrade to Docker 20.10" },
    { "no engine", nothing_more, { FINE("") }, .fault = "Docker" },
    { "Podman",
      nothing_more,
      { PONG("1.41\r\nLibpod-Api-Version: 4.3.1") },
      .fault = "is Podman 4.3.1" },
    { "its version", remove_container, { PONG("1.44"), ABSENT }, .request = "DELETE /v1.44/" },
    { "a version from the future",
      remove_container,
      { PONG("1.999"), ABSENT },
      .request = "DELETE /v1.56/" },
    { "a removal under way",
      remove_container,
      { PONG("1.41"), BUSY, FINE("{'Error':null}") },
      .request = "/wait?condition=removed" },
    { "a removal that fails after its 200",
      remove_container,
      { PONG("1.41"), BUSY, FINE("{'Error':{'Message':'device busy'}}") },
      .fault = "device busy" },
    { "a sweep in which one stays, and the next has just gone",
      sweep,
      { PONG("1.41"), FINE("[" OVERDUE("a") "," OVERDUE("b") "]"),
        "500 Failed\r\n\r\n{'message':'device busy'}", ABSENT },
      .fault = "device busy" },
    { "a pull",
      pull,
      { PONG("1.41"), ABSENT, FINE("{'status':'done'}\r\n"), FINE("{}") },
      .request = "fromImage=r.test%2Fa&tag=latest " },
    { "a pull that fails after its 200",
      pull,
      { PONG("1.56"), ABSENT, FINE("{'status':'a'}\r\n{'errorDetail':{'message':'disk full'}}") },
      .fault = "disk full" },
    { "the same in the deprecated field",
      pull,
      { PONG("1.41"), ABSENT, FINE("{'error':'disk full'}\r\n") },
      .fault = "disk full" },
};

typedef struct server {
    int listener;
    const struct client_case *script;
    hw_buf requests;
} server;

static void *serve(void *argument)
{
    server *s = argument;
    for (size_t i = 0; i < HW_COUNT(s->script->replies) && s->script->replies[i]; i++) {
        HW_AUTO_FD int fd = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC);
        char request[4096];
        ssize_t got = read(fd, request, sizeof request);
        if (got <= 0)
            break;
        hw_buf_add(&s->requests, request, (size_t)got);
        HW_AUTO_FREE char *reply = unquote(s->script->replies[i]);
        (void)dprintf(fd, "HTTP/1.1 %s", reply);
    }
    return NULL;
}

static int listen_as_engine(void)
{
    struct sockaddr_un address = { AF_UNIX, "engine.sock" };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(fd, 1) == 0);
    assert_int_equal(setenv("DOCKER_HOST", "unix://engine.sock", 1), 0);
    return fd;
}

static void test_replies(void **state)
{
    const struct client_case *c = *state;
    become_new_user();
    server s = { .listener = listen_as_engine(), .script = c };
    pthread_t thread;
    assert_int_equal(hw_thread_start(serve, &s, &thread, NULL), 0);

    HW_AUTO(hw_engine) *engine = NULL;
    hw_error err = { "" };
    int rc = hw_engine_connect(60000, -1, &engine, &err);
    if (rc == 0)
        rc = c->act(engine, &err);
    (void)shutdown(s.listener, SHUT_RDWR);
    pthread_join(thread, NULL);

    assert_int_equal(rc < 0, c->fault != NULL);
    if (c->fault)
        assert_contains(err.message, c->fault);
    else
        assert_contains(hw_buf_text(&s.requests), c->request);
    hw_buf_clear(&s.requests);
    hw_fd_close(&s.listener);
    assert_int_equal(scratch_leave(NULL), 0);
}

int main(void)
{
    return RUN_TABLE(test_replies, cases);
}
