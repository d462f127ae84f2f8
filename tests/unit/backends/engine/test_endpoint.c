/* Finding the engine. Nothing here connects to one. */
#include "backends/engine/client.h"
#include "base/digest.h"
#include "cli_folder.h"

#define VERIFY "DOCKER_TLS_VERIFY=1"
#define ALL_FILES                                                                                  \
    {                                                                                              \
        "ca.pem", "cert.pem", "key.pem"                                                            \
    }
#define HOST(address) "{'Endpoints':{'docker':{'Host':'" address "'}}}"

static const struct endpoint_case {
    const char *name;
    const char *env[3];
    const char *want; /* the socket, the URL or, if refused, part of the message */
    bool refused;
    const char *files[3]; /* in the context's folder if there is a context, else in .docker */
    const char *context;  /* the description of "far", which config.json then selects */
} cases[] = {
    { "a socket", { "DOCKER_HOST=unix:///a/b" }, .want = "/a/b" },
    { "a socket needs no certificates", { "DOCKER_HOST=unix:///a", VERIFY }, .want = "/a" },
    { "no socket named", { "DOCKER_HOST=unix://" }, .want = "/var/run/docker.sock" },
    { "an empty variable", { "DOCKER_HOST=" }, .want = "/var/run/docker.sock" },
    { "host and port", { "DOCKER_HOST=tcp://h:1" }, .want = "http://h:1" },
    { "no scheme", { "DOCKER_HOST=h:1" }, .want = "http://h:1" },
    { "no port", { "DOCKER_HOST=tcp://h" }, .want = "http://h:2375" },
    { "an empty port", { "DOCKER_HOST=tcp://h:/" }, .want = "http://h:2375" },
    { "no host", { "DOCKER_HOST=tcp://:1" }, .want = "http://localhost:1" },
    { "IPv6", { "DOCKER_HOST=tcp://[::1]" }, .want = "http://[::1]:2375" },
    { "IPv6 with a port", { "DOCKER_HOST=tcp://[::1]:1" }, .want = "http://[::1]:1" },
    { "a path", { "DOCKER_HOST=tcp://h/a/" }, .want = "http://h:2375/a" },
    { "TLS", { "DOCKER_HOST=tcp://h", VERIFY }, "https://h:2376", .files = ALL_FILES },
    { "TLS by the system's CAs", { "DOCKER_HOST=h", "DOCKER_TLS=1" }, .want = "https://h:2376" },
    { "no CA to verify by", { "DOCKER_HOST=h", VERIFY }, "./.docker has no ca", .refused = true },
    { "certificates elsewhere",
      { "DOCKER_HOST=h", VERIFY, "DOCKER_CERT_PATH=there" },
      "there has no ca.pem",
      true,
      .files = ALL_FILES },
    { "no key",
      { "DOCKER_HOST=h", VERIFY },
      "only one of",
      true,
      .files = { "ca.pem", "cert.pem" } },
    { "SSH", { "DOCKER_HOST=ssh://me@h" }, "ssh -NL", .refused = true },
    { "another scheme", { "DOCKER_HOST=fd://" }, "neither unix://", .refused = true },
    { "a bare path", { "DOCKER_HOST=/a" }, "neither unix://", .refused = true },
    { "a line break", { "DOCKER_HOST=tcp://h\r\nX: y" }, "form", .refused = true },
    { "the current context", .want = "/far", .context = HOST("unix:///far") },
    { "DOCKER_HOST comes first",
      { "DOCKER_HOST=unix:///a" },
      "/a",
      .context = HOST("unix:///far") },
    { "the default context",
      { "DOCKER_CONTEXT=default" },
      "/var/run/docker.sock",
      .context = HOST("unix:///far") },
    { "an unknown context", { "DOCKER_CONTEXT=x" }, "no Docker context 'x'", .refused = true },
    { "a context with no host", .want = "no Docker context 'far'", true, .context = "{}" },
    { "a context without TLS", .want = "http://h:2375", .context = HOST("tcp://h") },
    { "a context with TLS", .want = "https://h:2376", .files = ALL_FILES, HOST("tcp://h") },
    { "a context that would skip verifying", .want = "https://h:2376",
      .context = "{'Endpoints':{'docker':{'Host':'tcp://h','SkipTLSVerify':true}}}" },
};

static void arrange(const struct endpoint_case *c)
{
    become_new_user();
    for (size_t i = 0; i < HW_COUNT(c->env) && c->env[i]; i++)
        assert_int_equal(putenv((char *)c->env[i]), 0);

    hw_digest id;
    assert_int_equal(hw_sha256("far", 3, &id, NULL), 0);
    HW_AUTO_FREE char *meta = hw_format(".docker/contexts/meta/%s", id.hex);
    HW_AUTO_FREE char *tls = hw_format(".docker/contexts/tls/%s/docker", id.hex);
    if (c->context) {
        put_cli_file(".docker", "config.json", "{'currentContext':'far'}");
        put_cli_file(meta, "meta.json", c->context);
    }
    for (size_t i = 0; i < HW_COUNT(c->files) && c->files[i]; i++)
        put_cli_file(c->context ? tls : ".docker", c->files[i], "");
}

static void test_find(void **state)
{
    const struct endpoint_case *c = *state;
    arrange(c);
    hw_endpoint endpoint = { 0 };
    hw_error err = { "" };
    int rc = hw_endpoint_find(&endpoint, &err);
    const hw_http_route *route = &endpoint.route;
    if (c->refused) {
        assert_true(rc < 0);
        assert_contains(err.message, c->want);
    } else {
        assert_int_equal(rc, 0);
        assert_string_equal(route->unix_socket ? route->unix_socket : endpoint.url, c->want);
        assert_int_equal(route->ca_file && route->cert_file && route->key_file, !!c->files[0]);
        assert_true(route->direct);
    }
    hw_endpoint_clear(&endpoint);
    assert_int_equal(scratch_leave(NULL), 0);
}

int main(void)
{
    return RUN_TABLE(test_find, cases);
}
