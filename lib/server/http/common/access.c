#include "server/http/common/request.h"

#include <string.h>

#include "server/http/routes.h"

#define SCHEME "Bearer "

int http_access_check_site(const http_request *request, hw_error *err)
{
    const hw_json *origins = request->service->settings->origins;
    const char *origin = http_request_header(request, "Origin");
    /* No browser reaches a Unix socket, and clients make up a Host for it. */
    bool is_tcp = !request->socket->path;
    const char *host = is_tcp ? http_request_header(request, "Host") : NULL;
    if (is_tcp && !(host && http_host_is_ours(host, request->socket->host, origins)))
        return hw_fail(err, -EPERM, "the Host '%.200s' is not in server.origins", host ?: "");
    if (origin && !http_origin_is_ours(origin, host, origins))
        return hw_fail(err, -EPERM, "the Origin '%.200s' is not in server.origins", origin);
    return 0;
}

static int look_up(const http_service *service, const hw_digest *hash, hw_identity *out,
                   hw_error *err)
{
    if (!hw_secrets_equal(hash, &service->page_hash, sizeof *hash))
        return hw_token_find(service->tokens, hash, out, err);
    *out = (hw_identity){
        .name = HW_PAGE_TOKEN, .submitter = HW_PAGE_TOKEN, .roles = HW_ROLES_ALL, .hash = *hash
    };
    return 0;
}

static int authenticate(http_request *request, hw_error *err)
{
    const char *header = http_request_header(request, "Authorization");
    if (!header && request->socket->path) {
        request->who =
            (hw_identity){ .name = HW_OPERATOR, .submitter = HW_OPERATOR, .roles = HW_ROLES_ALL };
        return 0;
    }
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return hw_fail(err, -ENOKEY,
                       "send 'Authorization: Bearer TOKEN'; `hatchway token create` makes one");
    const char *secret = header + strlen(SCHEME);
    secret += strspn(secret, " ");
    hw_digest hash;
    int rc = hw_sha256(secret, strcspn(secret, " \t"), &hash, err);
    return rc < 0 ? rc : look_up(request->service, &hash, &request->who, err);
}

int http_access_identify(http_request *request, hw_error *err)
{
    unsigned roles = request->route->roles;
    int rc = roles == HTTP_PUBLIC ? 0 : authenticate(request, err);
    if (rc < 0 || roles == HTTP_PUBLIC || (request->who.roles & roles))
        return rc;
    HW_AUTO(hw_json) *names = hw_roles_describe(roles);
    return hw_fail(err, -EPERM, "the token '%s' lacks the role '%s'", request->who.name,
                   hw_json_text(hw_json_first(names)) ?: "");
}

int http_access_recheck(const http_service *service, const hw_identity *who, hw_error *err)
{
    hw_identity now;
    return who->hash.hex[0] ? look_up(service, &who->hash, &now, err) : 0;
}

const char *http_access_scope(const hw_identity *who)
{
    return who->roles & HW_ROLE_ADMIN ? NULL : who->submitter;
}
