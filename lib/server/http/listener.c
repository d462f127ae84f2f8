#include "lib/server/http/listener.h"

#include <string.h>

#include "base/os/file.h"
#include "lib/server/http/exchange.h"

#define LARGEST_PEM ((size_t)1 << 20)
/* Bounds a request's headers. */
#define MEMORY_PER_CONNECTION ((size_t)64 << 10)
/* Beyond `server.max_connections`: those that were cut and have yet to close, and short requests.
 */
#define SPARE_CONNECTIONS 64
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void on_connection(void *context, struct MHD_Connection *connection, void **tracked,
                          enum MHD_ConnectionNotificationCode code)
{
    http_connections *all = ((http_listener *)context)->service->connections;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *tracked = http_connections_add(
            all,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*tracked)
        http_connections_remove(all, *tracked);
}

/* A NUL would cut a path or value short, making it another. Left as it is, it matches nothing. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

/* `certificate` and `key` are NULL without TLS. */
static int start_daemon(http_listener *listener, char *certificate, char *key, hw_error *err)
{
    const http_settings *settings = &listener->service->settings;
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, listener->socket.fd, NULL },
        { MHD_OPTION_CONNECTION_LIMIT, settings->max_connections + SPARE_CONNECTIONS, NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, MEMORY_PER_CONNECTION, NULL },
        { MHD_OPTION_CONNECTION_TIMEOUT, (settings->request_timeout_ms + 999) / 1000, NULL },
        { key ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, key },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
        { MHD_OPTION_END, 0, NULL },
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    /* Whether a failed start closes the socket depends on where it failed, so it is never ours. */
    (void)hw_fd_take(&listener->socket.fd);
    listener->daemon = MHD_start_daemon(
        flags | (key ? MHD_USE_TLS : 0), 0, NULL, NULL, http_exchange_advance, listener,
        MHD_OPTION_NOTIFY_COMPLETED, http_exchange_end, listener, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, listener, MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL, MHD_OPTION_ARRAY,
        options, MHD_OPTION_END);
    if (listener->daemon)
        return 0;
    if (key)
        return hw_fail(err, -EINVAL,
                       "TLS cannot start: server.tls_certificate and server.tls_key must be PEM "
                       "files that belong together, and the key must have no password");
    return hw_fail(err, -EIO, "libmicrohttpd cannot serve %s", listener->url);
}

static int start_with_tls(http_listener *listener, hw_error *err)
{
    const http_settings *settings = &listener->service->settings;
    HW_AUTO_BUF hw_buf certificate = { 0 };
    HW_AUTO_BUF hw_buf key = { 0 };
    if (hw_file_read(settings->tls_certificate, LARGEST_PEM, &certificate, err) < 0)
        return hw_wrap(err, -EINVAL, "server.tls_certificate");
    if (hw_file_read(settings->tls_key, LARGEST_PEM, &key, err) < 0)
        return hw_wrap(err, -EINVAL, "server.tls_key");
    if (certificate.size == 0 || key.size == 0)
        return hw_fail(err, -EINVAL, "server.tls_certificate or server.tls_key is an empty file");
    int rc = start_daemon(listener, certificate.data, key.data, err);
    explicit_bzero(key.data, key.size);
    return rc;
}

int http_listener_start(http_listener *listener, http_service *service, const char *address,
                        hw_error *err)
{
    *listener = (http_listener){ .service = service, .socket.fd = -1 };
    const http_socket *socket = &listener->socket;
    int rc = http_socket_listen(&listener->socket, address, err);
    if (rc < 0)
        return rc;
    bool tls = !socket->path && service->settings.tls_key;
    listener->url = socket->path
                        ? strdup(address)
                        : hw_format("http%s://%s:%u", tls ? "s" : "", socket->host, socket->port);
    if (!listener->url)
        return hw_fail_memory(err);
    return tls ? start_with_tls(listener, err) : start_daemon(listener, NULL, NULL, err);
}

void http_listener_stop(http_listener *listener)
{
    if (listener->daemon)
        MHD_stop_daemon(HW_TAKE(listener->daemon));
    http_socket_clear(&listener->socket);
    free(HW_TAKE(listener->url));
}
