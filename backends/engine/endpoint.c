#include "backends/engine/endpoint.h"

#include <string.h>

#define UNIX_SCHEME "unix://"

int hw_endpoint_find(hw_endpoint *endpoint, hw_error *err)
{
    const char *address = getenv("DOCKER_HOST");
    if (!address || !*address)
        address = UNIX_SCHEME "/var/run/docker.sock";
    if (strncmp(address, UNIX_SCHEME, strlen(UNIX_SCHEME)) != 0)
        return hw_fail(err, -ENOTSUP,
                       "DOCKER_HOST is '%s', but this version reaches an engine only through a "
                       "local socket, such as unix:///var/run/docker.sock",
                       address);
    endpoint->address = strdup(address);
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
