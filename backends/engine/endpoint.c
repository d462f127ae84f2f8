#include <string.h>

#include "backends/engine/client.h"
#include "base/digest.h"
#include "base/os/file.h"

#define UNIX_SCHEME "unix://"
#define DEFAULT_SOCKET "/var/run/docker.sock"
#define PLAIN_PORT "2375"
#define TLS_PORT "2376"

/* Enough for a host, a port and a path, and nothing that could end a line of a request. */
#define TCP_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:[]/"

#define MAX_FILE ((size_t)16 << 20)

/* To the CLI an empty variable is an unset one: NULL for both. */
static const char *hw_cli_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The path of `name` there, or of the folder itself for "". NULL when out of memory. */
static char *hw_cli_file_path(const char *name)
{
    const char *folder = hw_cli_variable("DOCKER_CONFIG");
    const char *home = hw_cli_variable("HOME");
    const char *slash = *name ? "/" : "";
    return folder ? hw_format("%s%s%s", folder, slash, name)
                  : hw_format("%s/.docker%s%s", home ? home : "", slash, name);
}

int hw_cli_file_read(const char *name, hw_json **out, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_cli_file_path(name);
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = path ? hw_file_read(path, MAX_FILE, &text, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    if (strspn(hw_buf_text(&text), " \t\r\n") == text.size)
        return hw_fail(err, -ENOENT, "%s is empty", path);
    rc = hw_json_parse(text.data, text.size, NULL, out, NULL);
    explicit_bzero(text.data, text.size);
    return rc < 0 ? hw_fail(err, -EIO, "%s is not valid JSON; repair or remove it", path) : 0;
}

/* A file that we may not look at counts as present, so that it never turns TLS off. */
static bool is_absent(const char *path)
{
    return access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

static int find_tls_file(const char *folder, const char *name, char **out, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, name);
    if (!path)
        return hw_fail_memory(err);
    if (!is_absent(path))
        *out = HW_TAKE(path);
    return 0;
}

/* Takes `folder`, which is NULL if memory ran out. */
static int find_tls_files(hw_endpoint *endpoint, char *folder, hw_error *err)
{
    endpoint->tls_folder = folder;
    int rc =
        folder ? find_tls_file(folder, "ca.pem", &endpoint->ca_file, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = find_tls_file(folder, "cert.pem", &endpoint->cert_file, err);
    if (rc == 0)
        rc = find_tls_file(folder, "key.pem", &endpoint->key_file, err);
    return rc;
}

static int use_socket(hw_endpoint *endpoint, const char *path, hw_error *err)
{
    endpoint->address = hw_format(UNIX_SCHEME "%s", *path ? path : DEFAULT_SOCKET);
    endpoint->url = strdup("http://docker");
    if (!endpoint->address || !endpoint->url)
        return hw_fail_memory(err);
    endpoint->route.unix_socket = endpoint->address + strlen(UNIX_SCHEME);
    return 0;
}

/* Appends "[HOST][:PORT][/PATH]" with the defaults filled in, and without a final slash. */
static void complete_location(hw_buf *out, const char *location, const char *default_port)
{
    const char *path = strchrnul(location, '/');
    const char *bracket = memchr(location, ']', (size_t)(path - location));
    const char *colon = bracket ? bracket + 1 : location + strcspn(location, ":/");
    if (colon == location)
        hw_buf_add_text(out, "localhost");
    hw_buf_add(out, location, (size_t)(colon - location));
    if (path - colon > 1)
        hw_buf_add(out, colon, (size_t)(path - colon));
    else
        hw_buf_printf(out, ":%s", default_port);

    size_t path_size = strlen(path);
    hw_buf_add(out, path, path_size - (path_size > 0 && path[path_size - 1] == '/'));
}

static int use_tcp(hw_endpoint *endpoint, const char *location, hw_error *err)
{
    if (location[strspn(location, TCP_CHARACTERS)] != '\0')
        return hw_fail(err, -ENOTSUP,
                       "the engine's address is not of the form tcp://HOST:PORT; correct "
                       "DOCKER_HOST or the Docker context");
    bool tls = endpoint->tls_folder;
    if (!endpoint->cert_file != !endpoint->key_file)
        return hw_fail(err, -ENOKEY, "%s has only one of cert.pem and key.pem; add the other",
                       endpoint->tls_folder);

    HW_AUTO_BUF hw_buf full = { 0 };
    complete_location(&full, location, tls ? TLS_PORT : PLAIN_PORT);
    endpoint->address = hw_format("tcp://%s (%s)", hw_buf_text(&full), tls ? "TLS" : "no TLS");
    endpoint->url = hw_format("%s://%s", tls ? "https" : "http", hw_buf_text(&full));
    if (full.failed || !endpoint->address || !endpoint->url)
        return hw_fail_memory(err);
    endpoint->route.ca_file = endpoint->ca_file;
    endpoint->route.cert_file = endpoint->cert_file;
    endpoint->route.key_file = endpoint->key_file;
    return 0;
}

/* What follows `scheme`, or NULL. */
static const char *after(const char *address, const char *scheme)
{
    return strncmp(address, scheme, strlen(scheme)) == 0 ? address + strlen(scheme) : NULL;
}

static int use_address(hw_endpoint *endpoint, const char *address, hw_error *err)
{
    const char *path = after(address, UNIX_SCHEME);
    if (path)
        return use_socket(endpoint, path, err);
    const char *location = strstr(address, "://") ? after(address, "tcp://") : address;
    if (location && *location != '/')
        return use_tcp(endpoint, location, err);
    if (after(address, "ssh://"))
        return hw_fail(err, -ENOTSUP,
                       "the engine is at '%s', and Hatchway does not speak SSH; forward its socket "
                       "(ssh -NL $HOME/engine.sock:" DEFAULT_SOCKET
                       " HOST) and set DOCKER_HOST=unix://$HOME/engine.sock",
                       address);
    return hw_fail(err, -ENOTSUP,
                   "the engine's address '%s' is neither unix://PATH nor tcp://HOST:PORT; correct "
                   "DOCKER_HOST or the Docker context",
                   address);
}

/* To the CLI, DOCKER_TLS alone means "do not verify". Here it only makes ca.pem optional. */
static int use_variables(hw_endpoint *endpoint, const char *address, hw_error *err)
{
    bool needs_ca = hw_cli_variable("DOCKER_TLS_VERIFY");
    if (after(address, UNIX_SCHEME) || !(needs_ca || hw_cli_variable("DOCKER_TLS")))
        return use_address(endpoint, address, err);

    const char *folder = hw_cli_variable("DOCKER_CERT_PATH");
    int rc = find_tls_files(endpoint, folder ? strdup(folder) : hw_cli_file_path(""), err);
    if (rc == 0)
        rc = use_address(endpoint, address, err);
    if (rc == 0 && needs_ca && !endpoint->ca_file)
        return hw_fail(err, -ENOKEY,
                       "DOCKER_TLS_VERIFY is set, but %s has no ca.pem; point DOCKER_CERT_PATH at "
                       "the folder with ca.pem, cert.pem and key.pem",
                       endpoint->tls_folder);
    return rc;
}

/* A context uses TLS if it has any file for it, or asks not to verify (which we do regardless). */
static int find_context_tls(hw_endpoint *endpoint, const hw_digest *id, const hw_json *docker,
                            hw_error *err)
{
    HW_AUTO_FREE char *name = hw_format("contexts/tls/%s/docker", id->hex);
    int rc = find_tls_files(endpoint, name ? hw_cli_file_path(name) : NULL, err);
    if (!endpoint->ca_file && !endpoint->cert_file && !endpoint->key_file &&
        !hw_json_is_true(hw_json_get(docker, "SkipTLSVerify")))
        free(HW_TAKE(endpoint->tls_folder));
    return rc;
}

static int use_context(hw_endpoint *endpoint, const char *context, hw_error *err)
{
    hw_digest id;
    int rc = hw_sha256(context, strlen(context), &id, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *name = hw_format("contexts/meta/%s/meta.json", id.hex);
    HW_AUTO(hw_json) *meta = NULL;
    rc = name ? hw_cli_file_read(name, &meta, err) : hw_fail_memory(err);
    if (rc < 0 && rc != -ENOENT)
        return rc;

    const hw_json *docker = hw_json_get_path(meta, "Endpoints.docker");
    const char *address = hw_json_get_text(docker, "Host", "");
    if (!*address)
        return hw_fail(err, -ENOENT, "there is no Docker context '%s'; see `docker context ls`",
                       context);
    rc = after(address, UNIX_SCHEME) ? 0 : find_context_tls(endpoint, &id, docker, err);
    return rc < 0 ? rc : use_address(endpoint, address, err);
}

static bool may_connect(const char *socket_path)
{
    return faccessat(AT_FDCWD, socket_path, W_OK, AT_EACCESS) == 0;
}

char *hw_endpoint_rootless_socket(void)
{
    /* sudo and cron leave the variable out. */
    const char *folder = hw_cli_variable("XDG_RUNTIME_DIR");
    HW_AUTO_FREE char *path = folder ? hw_path_join(folder, "docker.sock")
                                     : hw_format("/run/user/%u/docker.sock", geteuid());
    return path && may_connect(path) ? HW_TAKE(path) : NULL;
}

static int use_default(hw_endpoint *endpoint, hw_error *err)
{
    HW_AUTO_FREE char *own = may_connect(DEFAULT_SOCKET) ? NULL : hw_endpoint_rootless_socket();
    return use_socket(endpoint, own ? own : DEFAULT_SOCKET, err);
}

/* In the Docker CLI's order. Like it, this carries on without a config.json that it cannot read. */
int hw_endpoint_find(hw_endpoint *endpoint, hw_error *err)
{
    /* Programs and tool results travel on these connections: no proxy variable may divert them. */
    endpoint->route.direct = true;
    const char *address = hw_cli_variable("DOCKER_HOST");
    if (address)
        return use_variables(endpoint, address, err);

    const char *context = hw_cli_variable("DOCKER_CONTEXT");
    HW_AUTO(hw_json) *config = NULL;
    if (!context && hw_cli_file_read("config.json", &config, NULL) == 0)
        context = hw_json_get_text(config, "currentContext", NULL);
    if (context && *context && strcmp(context, "default") != 0)
        return use_context(endpoint, context, err);
    return use_default(endpoint, err);
}

void hw_endpoint_clear(hw_endpoint *endpoint)
{
    free(endpoint->address);
    free(endpoint->url);
    free(endpoint->tls_folder);
    free(endpoint->ca_file);
    free(endpoint->cert_file);
    free(endpoint->key_file);
    *endpoint = (hw_endpoint){ 0 };
}

const char *hw_endpoint_evidence(void)
{
    if (hw_cli_variable("DOCKER_HOST"))
        return "DOCKER_HOST names an engine";
    hw_endpoint endpoint = { 0 };
    int rc = hw_endpoint_find(&endpoint, NULL);
    const char *socket = endpoint.route.unix_socket;
    bool is_default = rc == 0 && socket && strcmp(socket, DEFAULT_SOCKET) == 0;
    hw_endpoint_clear(&endpoint);
    if (!is_default)
        return "a Docker context, or a rootless engine's socket, names an engine";
    return is_absent(DEFAULT_SOCKET) ? NULL : "an engine has its socket at " DEFAULT_SOCKET;
}
