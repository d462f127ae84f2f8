#include "tools/http/url.h"

#include <stdio.h>
#include <string.h>

#define WEB_PORTS 0
#define ANY_PORT (-1)

typedef struct entry {
    hw_host host;
    bool below; /* "*.host": the names under it, and not itself */
    int port;
} entry;

struct hw_allowlist {
    size_t count;
    entry entries[];
};

static bool read_port(const char *text, int *out)
{
    if (strcmp(text, "*") == 0) {
        *out = ANY_PORT;
        return true;
    }
    size_t size = strspn(text, "0123456789");
    *out = size <= 5 && !text[size] ? (int)strtol(text, NULL, 10) : 0;
    return *out > 0 && *out <= UINT16_MAX;
}

/* NULL if there is no port. Without brackets, the colons of an IPv6 address are all its own. */
static const char *find_port(const char *text)
{
    const char *last = strrchr(text, ':');
    return last && last > text && (last[-1] == ']' || last == strchr(text, ':')) ? last : NULL;
}

static int read_entry(const char *text, entry *out, hw_error *err)
{
    if (strpbrk(text, "/@"))
        return hw_fail(err, -EINVAL,
                       "expected one host, with no scheme, user, path or prefix length, such as "
                       "api.example.com or 10.0.0.5:8080");
    out->below = strncmp(text, "*.", 2) == 0;
    text += out->below ? 2 : 0;
    const char *colon = find_port(text);
    if (colon && !read_port(colon + 1, &out->port))
        return hw_fail(err, -EINVAL, "the port must be from 1 to 65535, or * for any");
    if (!hw_host_parse(text, colon ? (size_t)(colon - text) : strlen(text), &out->host) ||
        (out->below && out->host.is_address))
        return hw_fail(err, -EINVAL,
                       "expected a name in ASCII such as example.com or *.example.com, or an "
                       "address such as 10.0.0.5 or [fd00::5]");
    return 0;
}

int hw_allowlist_new(const hw_json *hosts, hw_allowlist **out, const hw_json **fault, hw_error *err)
{
    HW_AUTO(hw_allowlist) *list = calloc(1, sizeof *list + hw_json_count(hosts) * sizeof(entry));
    if (!list)
        return hw_fail_memory(err);
    HW_JSON_EACH (host, hosts) {
        int rc = read_entry(hw_json_text(host), &list->entries[list->count++], err);
        if (rc < 0) {
            *fault = host;
            return rc;
        }
    }
    *out = HW_TAKE(list);
    return 0;
}

void hw_allowlist_free(hw_allowlist *list)
{
    free(list);
}

static bool covers_host(const entry *e, const hw_host *host)
{
    if (!e->below)
        return strcmp(e->host.text, host->text) == 0;
    for (const char *dot = strchr(host->text, '.'); dot; dot = strchr(dot + 1, '.'))
        if (strcmp(dot + 1, e->host.text) == 0)
            return true;
    return false;
}

static bool covers_port(const entry *e, const hw_origin *origin)
{
    if (e->port == WEB_PORTS)
        return origin->port == (origin->tls ? 443 : 80);
    return e->port == ANY_PORT || e->port == origin->port;
}

bool hw_allowlist_admits(const hw_allowlist *list, const hw_origin *origin)
{
    for (size_t i = 0; i < list->count; i++)
        if (covers_host(&list->entries[i], &origin->host) && covers_port(&list->entries[i], origin))
            return true;
    return false;
}

bool hw_allowlist_admits_address(const hw_allowlist *list, const hw_origin *origin,
                                 const hw_address *address)
{
    hw_origin direct = { .tls = origin->tls, .port = origin->port, .host.is_address = true };
    (void)snprintf(direct.host.text, sizeof direct.host.text, "%s", hw_address_spell(address).text);
    return hw_address_is_public(address) || hw_allowlist_admits(list, &direct);
}
