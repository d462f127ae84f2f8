#include "server/http/common/state.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"

typedef struct addrinfo addrinfo;
HW_DEFINE_CLEANUP(addrinfo, freeaddrinfo)

/* Of "HOST" or "HOST:PORT". */
static size_t host_size(const char *authority)
{
    const char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
    return bracket ? (size_t)(bracket + 1 - authority) : strcspn(authority, ":");
}

static void copy_bare_host(const char *authority, char out[static NI_MAXHOST])
{
    size_t size = host_size(authority);
    size_t brackets = size >= 2 && authority[0] == '[' && authority[size - 1] == ']';
    (void)snprintf(out, NI_MAXHOST, "%.*s", (int)(size - 2 * brackets), authority + brackets);
}

/* ---- Listening ---- */

/* A killed service leaves its socket's file. Nothing else is ever removed. */
static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    HW_AUTO_FD int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
           errno == ECONNREFUSED;
}

static int bind_unix(http_socket *s, const char *path, hw_error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return hw_fail(err, -EINVAL,
                       "a socket's path is 1 to %zu bytes; give another with --listen",
                       sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    if (is_abandoned(&address))
        (void)unlink(path);
    s->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The file takes the descriptor's mode, so it is never open to others. */
    if (s->fd < 0 || fchmod(s->fd, 0600) < 0 ||
        bind(s->fd, (struct sockaddr *)&address, sizeof address) < 0)
        return hw_fail_errno(err, "bind");
    s->path = strdup(path);
    return s->path ? 0 : hw_fail_memory(err);
}

/* Connections inherit these. The probes find a client that vanished without a word. */
static int set_tcp_options(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {
        { SOL_SOCKET, SO_REUSEADDR, 1 },   { SOL_SOCKET, SO_KEEPALIVE, 1 },
        { IPPROTO_TCP, TCP_KEEPIDLE, 30 }, { IPPROTO_TCP, TCP_KEEPINTVL, 10 },
        { IPPROTO_TCP, TCP_NODELAY, 1 },   { IPPROTO_TCP, TCP_USER_TIMEOUT, 60000 },
    };
    for (size_t i = 0; i < HW_COUNT(options); i++)
        if (setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int)) < 0)
            return -1;
    return 0;
}

static int learn_own_address(http_socket *s, hw_error *err)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = { .v6 = { 0 } };
    socklen_t size = sizeof own;
    if (getsockname(s->fd, &own.any, &size) < 0)
        return hw_fail_errno(err, "getsockname");
    bool is_v4 = own.any.sa_family == AF_INET;
    s->port = ntohs(is_v4 ? own.v4.sin_port : own.v6.sin6_port);
    s->is_loopback = is_v4 ? ntohl(own.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                           : IN6_IS_ADDR_LOOPBACK(&own.v6.sin6_addr);
    return 0;
}

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && !text[digits] && strtol(text, NULL, 10) <= UINT16_MAX;
}

static int bind_tcp(http_socket *s, const char *address, hw_error *err)
{
    size_t size = host_size(address);
    if (size == 0 || size >= sizeof s->host || address[size] != ':' || !is_port(address + size + 1))
        return hw_fail(err, -EINVAL, "expected unix:PATH or HOST:PORT, such as 127.0.0.1:8080");
    (void)snprintf(s->host, sizeof s->host, "%.*s", (int)size, address);

    char host[NI_MAXHOST];
    copy_bare_host(address, host);
    HW_AUTO(addrinfo) *found = NULL;
    int code =
        getaddrinfo(host, address + size + 1,
                    &(addrinfo){ .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, &found);
    if (code != 0)
        return hw_fail(err, -EINVAL, "%s", gai_strerror(code));
    s->fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (s->fd < 0 || set_tcp_options(s->fd) < 0 ||
        bind(s->fd, found->ai_addr, found->ai_addrlen) < 0)
        return hw_fail_errno(err, "bind");
    return learn_own_address(s, err);
}

int http_socket_listen(http_socket *s, const char *address, hw_error *err)
{
    int rc = strncmp(address, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0
                 ? bind_unix(s, address + strlen(UNIX_PREFIX), err)
                 : bind_tcp(s, address, err);
    if (rc == 0 && listen(s->fd, SOMAXCONN) < 0)
        rc = hw_fail_errno(err, "listen");
    return rc < 0 ? hw_wrap(err, rc, "cannot listen on '%s'", address) : 0;
}

void http_socket_clear(http_socket *s)
{
    hw_fd_close(&s->fd);
    if (s->path)
        (void)unlink(s->path);
    free(HW_TAKE(s->path));
}

/* ---- Host and Origin ---- */

const char *http_origin_authority(const char *origin)
{
    static const char *const schemes[] = { "http://", "https://" };
    for (size_t i = 0; i < HW_COUNT(schemes); i++)
        if (strncmp(origin, schemes[i], strlen(schemes[i])) == 0)
            return origin + strlen(schemes[i]);
    return NULL;
}

static bool have_same_host(const char *a, const char *b)
{
    return host_size(a) == host_size(b) && strncasecmp(a, b, host_size(a)) == 0;
}

bool http_host_is_ours(const char *header, const char *own_host, const hw_json *origins)
{
    char host[NI_MAXHOST];
    struct in6_addr unused;
    copy_bare_host(header, host);
    if (inet_pton(*header == '[' ? AF_INET6 : AF_INET, host, &unused) == 1 ||
        have_same_host(header, "localhost") || have_same_host(header, own_host))
        return true;
    HW_JSON_EACH (origin, origins)
        if (have_same_host(header, http_origin_authority(hw_json_text(origin))))
            return true;
    return false;
}

bool http_origin_is_ours(const char *origin, const char *host, const hw_json *origins)
{
    const char *authority = http_origin_authority(origin);
    HW_JSON_EACH (listed, origins)
        if (strcasecmp(origin, hw_json_text(listed)) == 0)
            return true;
    return authority && host && strcasecmp(authority, host) == 0;
}
