#include "base/http/easy.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/fork.h"

int hw_http_start(hw_error *err)
{
    HW_DELAY_FORKS; /* this takes locks of libcurl and OpenSSL, which a child would find taken */
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code ? hw_fail(err, -EIO, "start libcurl: %s", curl_easy_strerror(code)) : 0;
}

void hw_http_stop(void)
{
    HW_DELAY_FORKS;
    curl_global_cleanup();
}

/* To connect to the unspecified address, as in 0.0.0.0, is to connect to this host too. */
static bool host_is_loopback(char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || four.s_addr == 0;
    size_t size = strlen(host);
    if (size > 0 && (host[size - 1] == ']' || host[size - 1] == '.'))
        host[size - 1] = '\0';
    if (host[0] == '[' && inet_pton(AF_INET6, host + 1, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six) || IN6_IS_ADDR_UNSPECIFIED(&six) ||
               (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
    /* RFC 6761: "localhost" and every name below it. */
    const char *dot = strrchr(host, '.');
    return curl_strequal(dot ? dot + 1 : host, "localhost");
}

bool hw_http_is_loopback(const char *url)
{
    CURLU *parts = curl_url();
    char *host = NULL;
    bool is_loopback = parts && !curl_url_set(parts, CURLUPART_URL, url, CURLU_GUESS_SCHEME) &&
                       !curl_url_get(parts, CURLUPART_HOST, &host, 0) && host_is_loopback(host);
    curl_free(host);
    curl_url_cleanup(parts);
    return is_loopback;
}

/* A wheel's libcurl was built for Debian, and other systems keep their CAs elsewhere. */
static bool find_system_cas(CURL *curl)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* the same, by its older name */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",
    };
    char *built_in = NULL;
    if (curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in) || !built_in ||
        access(built_in, F_OK) == 0)
        return true;
    for (size_t i = 0; i < sizeof bundles / sizeof *bundles; i++)
        if (access(bundles[i], F_OK) == 0)
            return !curl_easy_setopt(curl, CURLOPT_CAINFO, bundles[i]) &&
                   !curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundles[i]);
    return true;
}

static bool set_tls_files(CURL *curl, const hw_http_route *route)
{
    if (!route->unix_socket && !find_system_cas(curl))
        return false;
    /* As OpenSSL, curl and Python do, though libcurl itself does not. */
    const char *trusted = route->ca_file || route->ca_pem ? NULL : secure_getenv("SSL_CERT_FILE");
    if (trusted && *trusted && curl_easy_setopt(curl, CURLOPT_CAINFO, trusted))
        return false;
    /* libcurl would otherwise trust its built-in folder of CAs beside the file. */
    if (route->ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, route->ca_file) ||
                           curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)))
        return false;
    /* With no password at all, OpenSSL would ask for that of an encrypted key on the terminal. */
    return !route->cert_file || !(curl_easy_setopt(curl, CURLOPT_SSLCERT, route->cert_file) ||
                                  curl_easy_setopt(curl, CURLOPT_SSLKEY, route->key_file) ||
                                  curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""));
}

static bool set_pem(CURL *curl, CURLoption option, const char *pem)
{
    struct curl_blob blob = { (char *)pem, strlen(pem), CURL_BLOB_COPY };
    return !curl_easy_setopt(curl, option, &blob);
}

static bool set_tls_texts(CURL *curl, const hw_http_route *route)
{
    if (route->ca_pem && (!set_pem(curl, CURLOPT_CAINFO_BLOB, route->ca_pem) ||
                          curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) ||
                          curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)))
        return false;
    return !route->cert_pem || (set_pem(curl, CURLOPT_SSLCERT_BLOB, route->cert_pem) &&
                                set_pem(curl, CURLOPT_SSLKEY_BLOB, route->key_pem) &&
                                !curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""));
}

curl_socket_t hw_easy_open_socket(void *easy, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    /* Private: a container ends with its connection, which a forked child must not keep open. */
    HW_DELAY_FORKS;
    int fd = hw_fd_make_private(socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol));
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        ((hw_easy *)easy)->socket_errno = errno;
    return fd;
}

static int close_socket(void *unused, curl_socket_t fd)
{
    (void)unused;
    hw_fd_close_private(&fd);
    return 0;
}

int hw_easy_init(hw_easy *easy, const char *url, const hw_http_route *route, hw_error *err)
{
    CURL *curl = easy->curl = curl_easy_init();
    easy->multi = curl_multi_init();
    if (!curl || !easy->multi)
        return hw_fail(err, -ENOMEM, "libcurl is out of memory or descriptors");
    /* A proxy would see the request's secrets, and then reach its own loopback. */
    bool direct = route->direct || hw_http_is_loopback(url);
    bool failed = curl_easy_setopt(curl, CURLOPT_URL, url) ||
                  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") ||
                  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1) ||
                  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
                  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, route->unix_socket ? 0L : 1L) ||
                  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, easy->detail) ||
                  curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, hw_easy_open_socket) ||
                  curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, easy) ||
                  curl_easy_setopt(curl, CURLOPT_CLOSESOCKETFUNCTION, close_socket) ||
                  curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, route->unix_socket) ||
                  (direct && curl_easy_setopt(curl, CURLOPT_PROXY, "")) ||
                  !set_tls_files(curl, route) || !set_tls_texts(curl, route);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise cleaning up waits for a name lookup that hangs, past any deadline. */
    failed = failed || curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    return failed ? hw_fail(err, -ENOTSUP, "libcurl refused an option") : 0;
}

static int explain(const hw_easy *easy, CURLcode code, hw_error *err)
{
    long cause = easy->socket_errno;
    if (!cause)
        (void)curl_easy_getinfo(easy->curl, CURLINFO_OS_ERRNO, &cause);
    if (code == CURLE_COULDNT_CONNECT && cause > 0 && cause != EINVAL)
        return hw_fail(err, -(int)cause, "%s", strerrordesc_np((int)cause));
    return hw_fail(err, -EIO, "%s", easy->detail[0] ? easy->detail : curl_easy_strerror(code));
}

static hw_deadline next_wait(hw_easy *easy, hw_deadline deadline)
{
    easy->has_heard = false;
    return easy->idle_ms > 0 ? hw_deadline_within(deadline, easy->idle_ms) : deadline;
}

int hw_easy_perform(hw_easy *easy, hw_deadline deadline, hw_error *err)
{
    HW_IN_C_LOCALE; /* libcurl quotes strerror(), whose translations need not be UTF-8 */
    struct curl_waitfd cancel = { .fd = deadline.cancel_fd, .events = CURL_WAIT_POLLIN };
    int running = 1;
    hw_deadline next = next_wait(easy, deadline);
    CURLMcode code = curl_multi_add_handle(easy->multi, easy->curl);
    while (code == CURLM_OK && running) {
        int rc = hw_deadline_check(deadline);
        if (rc < 0)
            return hw_fail(err, rc, "%s", rc == -ECANCELED ? "cancelled" : "no answer in time");
        code = curl_multi_perform(easy->multi, &running);
        if (easy->has_heard)
            next = next_wait(easy, deadline);
        else if (running && next.at_ns < deadline.at_ns && hw_deadline_left_ms(next) == 0)
            return hw_fail(err, -ETIMEDOUT, "nothing more came in time");
        if (code == CURLM_OK && running)
            code = curl_multi_poll(easy->multi, &cancel, cancel.fd >= 0, hw_deadline_left_ms(next),
                                   NULL);
    }
    int queued = 0;
    const CURLMsg *done = code == CURLM_OK ? curl_multi_info_read(easy->multi, &queued) : NULL;
    if (!done)
        return hw_fail(err, -EIO, "libcurl: %s", curl_multi_strerror(code));
    return done->data.result == CURLE_OK ? 0 : explain(easy, done->data.result, err);
}

void hw_easy_clear(hw_easy *easy)
{
    if (easy->multi && easy->curl)
        (void)curl_multi_remove_handle(easy->multi, easy->curl);
    curl_easy_cleanup(easy->curl);
    (void)curl_multi_cleanup(easy->multi);
}
