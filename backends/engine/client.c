#include "backends/engine/client.h"

#include <string.h>
#include <sys/param.h>

#include "config/config.h"

/* The API versions whose requests and replies this client has been checked against. */
#define OLDEST_MINOR 41
#define NEWEST_MINOR 56

/* For an engine that has answered before, and is asked only to explain a failure. */
#define PING_TIMEOUT_MS 10000
#define MAX_REPLY ((size_t)64 << 20)

#define WITHOUT_ENGINE "set sandbox.backend: oci, which needs no daemon"

/* NULL if there is no better socket than the one that was tried. */
static char *advise_own_socket(const hw_endpoint *endpoint)
{
    HW_AUTO_FREE char *own = hw_endpoint_rootless_socket();
    if (!own || strcmp(own, endpoint->route.unix_socket) == 0)
        return NULL;
    return hw_format("use your rootless engine (export DOCKER_HOST=unix://%s)", own);
}

static int explain_denied(const hw_endpoint *endpoint, hw_error *err)
{
    HW_AUTO_FREE char *own = advise_own_socket(endpoint);
    return hw_fail(err, -EACCES,
                   "permission denied on the container engine's socket %s; " WITHOUT_ENGINE
                   ", or %s",
                   endpoint->address,
                   own ? own
                       : "set up rootless Docker, or join the docker group, which is equal to "
                         "being root (sudo usermod -aG docker $USER, then log in again)");
}

static int explain_absent(const hw_endpoint *endpoint, hw_error *err)
{
    HW_AUTO_FREE char *own = advise_own_socket(endpoint);
    return hw_fail(err, -ECONNREFUSED,
                   "no container engine answers at %s; " WITHOUT_ENGINE ", or %s",
                   endpoint->address,
                   own ? own
                       : "install and start Docker (sudo systemctl start docker), or point "
                         "DOCKER_HOST at an engine");
}

static int explain_unreachable(const hw_engine *engine, int rc, hw_error *err)
{
    const char *address = engine->endpoint.address;
    if (rc != -ECANCELED && !engine->endpoint.route.unix_socket)
        return hw_wrap(err, rc, "cannot reach the container engine at %s", address);
    if (rc == -EACCES || rc == -EPERM)
        return explain_denied(&engine->endpoint, err);
    if (rc == -ENOENT || rc == -ECONNREFUSED)
        return explain_absent(&engine->endpoint, err);
    return rc == -ECANCELED ? rc : hw_wrap(err, rc, "the container engine at %s", address);
}

hw_deadline hw_engine_deadline(const hw_engine *engine, int cancel_fd)
{
    return hw_deadline_in(engine->timeout_ms, cancel_fd);
}

int hw_engine_explain_silence(const hw_engine *engine, int rc, hw_error *err)
{
    if (rc != -ETIMEDOUT)
        return explain_unreachable(engine, rc, err);
    return hw_fail(err, rc,
                   "the container engine at %s did not answer within %s; restart it, or if it is "
                   "only slow raise sandbox.engine_timeout",
                   engine->endpoint.address, hw_duration_text(engine->timeout_ms).text);
}

/* libcurl's words for a failed handshake name the cause, but none of Docker's files. */
static int explain_handshake(const hw_endpoint *endpoint, hw_error *err)
{
    return hw_fail(err, -EIO,
                   "no TLS connection to the container engine at %s: %s; check ca.pem, cert.pem "
                   "and key.pem in %s (the engine's certificate is always verified)",
                   endpoint->address, err ? err->message : "", endpoint->tls_folder);
}

static int explain_stranger(const hw_endpoint *endpoint, const hw_http_response *response,
                            hw_error *err)
{
    if (response->status == 400 && strstr(hw_buf_text(&response->body), "HTTPS"))
        return hw_fail(err, -EPROTO,
                       "the container engine at %s wants TLS; set DOCKER_TLS_VERIFY=1 and "
                       "DOCKER_CERT_PATH, or give the Docker context its certificates",
                       endpoint->address);
    return hw_fail(err, -EPROTO, "%s is not a Docker engine (HTTP %ld); check DOCKER_HOST",
                   endpoint->address, response->status);
}

static int choose_version(hw_engine *engine, const hw_http_response *pong, hw_error *err)
{
    /*
     * Podman lists runsc, accepts a request for it without a warning, and then uses runc. 4.3.1
     * also takes an inline seccomp profile for a file name, and refuses an attach before the start
     * and the tmpfs option uid=.
     */
    char version[64];
    if (hw_http_header(pong, "Libpod-Api-Version", version, sizeof version))
        return hw_fail(err, -ENOTSUP,
                       "the engine at %s is Podman %s, whose Docker API does not apply a "
                       "container's seccomp profile and runtime; point DOCKER_HOST at Docker",
                       engine->endpoint.address, version);
    if (!hw_http_header(pong, "Api-Version", version, sizeof version) ||
        strncmp(version, "1.", 2) != 0)
        return explain_stranger(&engine->endpoint, pong, err);
    long minor = strtol(version + 2, NULL, 10);
    if (minor < OLDEST_MINOR)
        return hw_fail(err, -ENOTSUP, "the engine speaks API %s; upgrade to Docker 20.10 or later",
                       version);
    engine->minor_version = (int)MIN(minor, NEWEST_MINOR);
    return 0;
}

static int greet(const hw_engine *engine, int64_t timeout_ms, int cancel_fd, hw_http_response *pong,
                 hw_error *err)
{
    HW_AUTO_FREE char *url = hw_format("%s/_ping", engine->endpoint.url);
    if (!url)
        return hw_fail_memory(err);
    hw_http_request ping = {
        .method = "GET", .url = url, .route = engine->endpoint.route, .max_body = MAX_REPLY
    };
    int rc = hw_http_send(&ping, hw_deadline_in(timeout_ms, cancel_fd), pong, err);
    if (rc == -EIO && engine->endpoint.tls_folder)
        return explain_handshake(&engine->endpoint, err);
    if (rc == -ETIMEDOUT && timeout_ms < engine->timeout_ms)
        return hw_fail(err, rc, "the container engine at %s did not answer within %s; restart it",
                       engine->endpoint.address, hw_duration_text(timeout_ms).text);
    return rc < 0 ? hw_engine_explain_silence(engine, rc, err) : 0;
}

int hw_engine_ping(const hw_engine *engine, int cancel_fd, hw_error *err)
{
    HW_AUTO_RESPONSE hw_http_response pong = { 0 };
    return greet(engine, MIN(engine->timeout_ms, PING_TIMEOUT_MS), cancel_fd, &pong, err);
}

static int negotiate(hw_engine *engine, int cancel_fd, hw_error *err)
{
    HW_AUTO_RESPONSE hw_http_response pong = { 0 };
    /* This request may be what starts a socket-activated engine. */
    int rc = greet(engine, engine->timeout_ms, cancel_fd, &pong, err);
    return rc < 0 ? rc : choose_version(engine, &pong, err);
}

int hw_engine_connect(int64_t timeout_ms, int cancel_fd, hw_engine **out, hw_error *err)
{
    int rc = hw_http_start(err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_engine) *engine = calloc(1, sizeof *engine);
    if (!engine) {
        hw_http_stop();
        return hw_fail_memory(err);
    }
    engine->timeout_ms = timeout_ms;
    rc = hw_endpoint_find(&engine->endpoint, err);
    if (rc == 0)
        rc = negotiate(engine, cancel_fd, err);
    if (rc == 0)
        *out = HW_TAKE(engine);
    return rc;
}

void hw_engine_free(hw_engine *engine)
{
    if (!engine)
        return;
    hw_endpoint_clear(&engine->endpoint);
    free(engine);
    hw_http_stop();
}

static void pass_open(void *context)
{
    const hw_engine_request *request = context;
    if (request->on_open)
        request->on_open(request->context);
}

/* A pull or an import answers 200 at once, and reports its failure later, in the stream. */
static int pass_message(void *context, const char *line, size_t size, hw_error *err)
{
    const hw_engine_request *request = context;
    HW_AUTO(hw_json) *message = NULL;
    if (hw_json_parse(line, size, NULL, &message, NULL) < 0)
        return 0;
    const char *failure = hw_json_get_text(hw_json_get(message, "errorDetail"), "message",
                                           hw_json_get_text(message, "error", NULL));
    if (failure)
        return hw_fail(err, -EREMOTEIO, "%s", failure);
    request->on_message(request->context, message);
    return 0;
}

static int explain_refusal(const hw_http_response *response, hw_error *err)
{
    const char *text = hw_buf_text(&response->body);
    HW_AUTO(hw_json) *body = NULL;
    (void)hw_json_parse_text(text, &body, NULL);
    int rc = -EREMOTEIO;
    if (response->status == 404)
        rc = -ENXIO;
    else if (response->status == 409)
        rc = -EBUSY;
    if (!*text)
        return hw_fail(err, rc, "the engine answered HTTP %ld", response->status);
    return hw_fail(err, rc, "the engine says: %s", hw_json_get_text(body, "message", text));
}

static int read_reply(const hw_engine_request *request, const hw_buf *body, hw_json **out,
                      hw_error *err)
{
    HW_AUTO(hw_json) *reply = NULL;
    if (hw_json_parse_text(hw_buf_text(body), &reply, err) < 0)
        return hw_wrap(err, -EPROTO, "the engine's reply is not JSON");
    if (!hw_json_is(reply, request->wants_list ? HW_JSON_ARRAY : HW_JSON_OBJECT))
        return hw_fail(err, -EPROTO, "the engine's reply is not %s",
                       request->wants_list ? "a list" : "an object");
    *out = HW_TAKE(reply);
    return 0;
}

int hw_engine_call(const hw_engine *engine, const hw_engine_request *request, hw_deadline deadline,
                   hw_json **reply, hw_error *err)
{
    HW_AUTO_FREE char *body = request->body ? hw_json_print(request->body) : NULL;
    HW_AUTO_FREE char *url = hw_format("%s/v1.%d%s", engine->endpoint.url, engine->minor_version,
                                       request->path ? request->path : "");
    if (!url || !request->path || (request->body && !body))
        return hw_fail_memory(err);

    const char *headers[] = {
        request->tar_fd ? "Content-Type: application/x-tar" : "Content-Type: application/json",
        request->header,
        NULL,
    };
    hw_http_request http = {
        .method = request->method,
        .url = url,
        .route = engine->endpoint.route,
        .headers = headers,
        .body = body,
        .body_size = body ? strlen(body) : 0,
        .body_fd = request->tar_fd,
        .max_body = MAX_REPLY,
        .on_open = pass_open,
        .on_line = request->on_message ? pass_message : NULL,
        .context = (void *)request,
    };
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    int rc = hw_http_send(&http, deadline, &response, err);
    if (rc < 0 && request->on_message) /* a stream has a deadline of its own */
        return rc == -EREMOTEIO ? rc : explain_unreachable(engine, rc, err);
    if (rc < 0)
        return hw_engine_explain_silence(engine, rc, err);
    if (response.status / 100 != 2)
        return explain_refusal(&response, err);
    return reply ? read_reply(request, &response.body, reply, err) : 0;
}

char *hw_engine_path(const char *prefix, const char *value, const char *suffix)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    hw_buf_add_text(&path, prefix);
    hw_http_escape(&path, value);
    hw_buf_add_text(&path, suffix);
    return hw_buf_take(&path);
}
