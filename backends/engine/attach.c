#include "backends/engine/attach.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

enum {
    FRAME_STDOUT = 1,
    FRAME_STDERR,
    FRAME_ENGINE_ERROR
};

/* libcurl cannot hand over a connection after an upgrade, so the request is written here. */
static char *upgrade_request(const hw_engine *engine, const char *container)
{
    const char *host = strstr(engine->endpoint.url, "//") + 2;
    const char *prefix = strchrnul(host, '/');
    return hw_format(
        "POST %s/v1.%d/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
        "Host: %.*s\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
        prefix, engine->minor_version, container, (int)(prefix - host), host);
}

static int explain(const hw_engine *engine, int rc, hw_error *err)
{
    rc = hw_engine_explain_silence(engine, rc, err);
    return hw_wrap(err, rc, "attach to the container");
}

int hw_attach_open(const hw_engine *engine, const char *container, hw_deadline deadline,
                   hw_connection **out, hw_error *err)
{
    HW_AUTO_FREE char *request = upgrade_request(engine, container);
    if (!request)
        return hw_fail_memory(err);
    HW_AUTO(hw_connection) *connection = NULL;
    const hw_endpoint *endpoint = &engine->endpoint;
    int rc = hw_connection_open(endpoint->url, &endpoint->route, deadline, &connection, err);
    if (rc < 0)
        return explain(engine, rc, err);

    HW_AUTO_BUF hw_buf head = { 0 };
    rc = hw_connection_write(connection, request, strlen(request), deadline);
    if (rc == 0)
        rc = hw_connection_read_head(connection, deadline, &head);
    if (rc < 0) {
        hw_error_set(err, "%s", strerrordesc_np(-rc));
        return explain(engine, rc, err);
    }
    const char *text = hw_buf_text(&head);
    if (strncmp(text, "HTTP/1.1 101", 12) != 0 && strncmp(text, "HTTP/1.1 200", 12) != 0)
        return hw_fail(err, -EPROTO, "attach to the container: the engine answered %.*s",
                       (int)strcspn(text, "\r"), text);
    *out = HW_TAKE(connection);
    return 0;
}

int hw_attach_split(hw_attach_splitter *splitter, const char *data, size_t size, hw_output_fn *sink,
                    void *context)
{
    for (size_t used = 0; size > 0; data += used, size -= used) {
        if (splitter->left > 0) {
            used = MIN(size, splitter->left);
            splitter->left -= used;
            sink(context, splitter->header[0] == FRAME_STDOUT ? HW_STDOUT : HW_STDERR, data, used);
            continue;
        }
        used = MIN(size, sizeof splitter->header - splitter->header_size);
        memcpy(splitter->header + splitter->header_size, data, used);
        splitter->header_size += used;
        if (splitter->header_size < sizeof splitter->header)
            break;
        if (splitter->header[0] < FRAME_STDOUT || splitter->header[0] > FRAME_ENGINE_ERROR)
            return -EPROTO;
        uint32_t length;
        memcpy(&length, splitter->header + 4, sizeof length);
        splitter->left = be32toh(length);
        splitter->header_size = 0;
    }
    return 0;
}
