#include "backends/engine/endpoint.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"

#define UNIX_SCHEME "unix://"
#define DEFAULT_ADDRESS UNIX_SCHEME "/var/run/docker.sock"
#define MAX_CONFIG ((size_t)16 << 20)

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Reads one of the Docker CLI's own files. -ENOENT if it has none. */
static int read_cli_file(const char *name, hw_json **out, hw_error *err)
{
    const char *folder = variable("DOCKER_CONFIG");
    const char *home = variable("HOME");
    HW_AUTO_FREE char *path =
        folder ? hw_path_join(folder, name) : hw_format("%s/.docker/%s", home ? home : "", name);
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = path ? hw_file_read(path, MAX_CONFIG, &text, err) : hw_fail_memory(err);
    if (rc == 0 && hw_json_parse(hw_buf_text(&text), text.size, NULL, out, err) < 0)
        return hw_wrap(err, -EIO, "%s", path);
    return rc;
}

static int address_of_context(const char *context, char **out, hw_error *err)
{
    hw_digest folder;
    int rc = hw_sha256(context, strlen(context), &folder, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *name = hw_format("contexts/meta/%s/meta.json", folder.hex);
    HW_AUTO(hw_json) *meta = NULL;
    rc = name ? read_cli_file(name, &meta, err) : hw_fail_memory(err);
    if (rc == -ENOENT)
        return hw_fail(err, rc, "there is no Docker context '%s'; see `docker context ls`",
                       context);
    if (rc == 0)
        *out = strdup(hw_json_get_text(hw_json_get_path(meta, "Endpoints.docker"), "Host", ""));
    return rc;
}

/* In the Docker CLI's order. Like it, this carries on without a config.json that it cannot read. */
static int find_address(char **out, hw_error *err)
{
    const char *host = variable("DOCKER_HOST");
    const char *context = variable("DOCKER_CONTEXT");
    HW_AUTO(hw_json) *config = NULL;
    if (!host && !context && read_cli_file("config.json", &config, NULL) == 0)
        context = hw_json_get_text(config, "currentContext", NULL);
    if (!host && context && *context && strcmp(context, "default") != 0)
        return address_of_context(context, out, err);
    *out = strdup(host ? host : DEFAULT_ADDRESS);
    return 0;
}

int hw_endpoint_find(hw_endpoint *endpoint, hw_error *err)
{
    int rc = find_address(&endpoint->address, err);
    if (rc < 0)
        return rc;
    if (endpoint->address && strncmp(endpoint->address, UNIX_SCHEME, strlen(UNIX_SCHEME)) != 0)
        return hw_fail(err, -ENOTSUP,
                       "the engine is at '%s', but this version reaches one only through a local "
                       "socket; set DOCKER_HOST to one, such as " DEFAULT_ADDRESS,
                       endpoint->address);
    endpoint->url = strdup("http://docker");
    if (!endpoint->address || !endpoint->url)
        return hw_fail_memory(err);
    endpoint->route.unix_socket = endpoint->address + strlen(UNIX_SCHEME);
    endpoint->route.direct = true;
    return 0;
}

void hw_endpoint_clear(hw_endpoint *endpoint)
{
    free(endpoint->address);
    free(endpoint->url);
    *endpoint = (hw_endpoint){ 0 };
}
