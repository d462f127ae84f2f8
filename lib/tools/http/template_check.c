/* What a template may say. No error quotes its text, which may hold secrets. */
#include <string.h>

#include "base/text.h"
#include "tools/http/placeholder.h"
#include "tools/http/template.h"

static int check_name(const hw_tool_config *tool, const hw_placeholder *p, hw_error *err)
{
    const hw_json *properties = hw_json_get(tool->parameters, "properties");
    bool declared = hw_json_get(properties, p->name) || hw_json_get(tool->bind, p->name);
    if (p->source != HW_SOURCE_ARGUMENT && hw_json_get(properties, p->name))
        return hw_fail(err, -EINVAL, "{%s} is the run's own; rename the parameter", p->name);
    if (p->source != HW_SOURCE_ARGUMENT || declared ||
        (!strchr(p->name, '.') && hw_schema_admits_path(tool->parameters, p->name)))
        return 0;
    hw_nearest nearest = { .word = p->name, .best = NULL };
    HW_JSON_EACH (property, properties)
        hw_nearest_offer(&nearest, hw_json_key(property));
    if (!nearest.best)
        return hw_fail(err, -EINVAL, "a placeholder names no parameter; add it to `parameters`");
    return hw_fail(err, -EINVAL, "a placeholder names no parameter; did you mean {%s}?",
                   nearest.best);
}

/* Writes the URL with a harmless value in each placeholder. */
static int sample_url(const hw_tool_config *tool, hw_buf *sample, hw_error *err)
{
    const char *url = tool->http.url;
    const char *slashes = strstr(url, "://");
    const char *path = slashes ? slashes + 3 + strcspn(slashes + 3, "/?") : url + strlen(url);
    bool in_query = false;
    bool in_key = false;
    for (const char *at = url; *at;) {
        hw_placeholder p;
        if (!hw_placeholder_read(at, &p)) {
            if (strchr("{}#", *at))
                return hw_fail(err, -EINVAL, "a literal %c in a URL is written %%%02X", *at, *at);
            in_key = *at == (in_query ? '&' : '?') || (in_key && *at != '=');
            in_query |= *at == '?';
            hw_buf_add_char(sample, *at++);
            continue;
        }
        if (at < path || in_key)
            return hw_fail(err, -EINVAL,
                           "a placeholder may stand only in the path or a query value, never in "
                           "the scheme, host, port or a query name");
        if (at[-1] == '%' || at[-2] == '%')
            return hw_fail(err, -EINVAL, "a literal %% before a placeholder is written %%25");
        int rc = check_name(tool, &p, err);
        if (rc < 0)
            return rc;
        hw_buf_add_char(sample, 'x');
        at += p.size;
    }
    return sample->failed ? hw_fail_memory(err) : 0;
}

/* libcurl forgives "https:///{a}" its third slash, and would take the value for the host. */
static bool names_host(const char *url)
{
    const char *colon = strchr(url, ':');
    return colon && strncmp(colon, "://", 3) == 0 && strcspn(colon + 3, "/?") > 0;
}

static int check_url(const hw_tool_config *tool, hw_error *err)
{
    HW_AUTO_BUF hw_buf sample = { 0 };
    HW_AUTO_URL hw_url url = { 0 };
    if (!names_host(tool->http.url))
        return hw_fail(err, -EINVAL, "expected a URL such as https://example.com/orders/{id}");
    int rc = sample_url(tool, &sample, err);
    if (rc == 0)
        rc = hw_url_parse(hw_buf_text(&sample), NULL, &url, err);
    if (rc == 0 && hw_url_climbs(hw_buf_text(&sample)))
        return hw_fail(err, -EINVAL, "the path must not have a segment '.' or '..'");
    return rc;
}

static int check_header(const hw_json *header, hw_headers *seen, hw_error *err)
{
    const char *value = hw_json_text(header) ? hw_json_text(header) : hw_json_digits(header);
    for (const char *at = strchr(value, '{'); at; at = strchr(at + 1, '{')) {
        hw_placeholder p;
        if (hw_placeholder_read(at, &p) && p.source == HW_SOURCE_ARGUMENT)
            return hw_fail(err, -EINVAL,
                           "an argument cannot go into a header; only {caller}, {context.NAME} "
                           "and {call.id} can, and a variable is written ${NAME}");
    }
    return hw_headers_add(seen, hw_json_key(header), value, err);
}

int hw_template_check(const hw_config *settings, const hw_tool_config *tool, hw_error *err)
{
    HW_AUTO_HEADERS hw_headers seen = { 0 };
    const hw_json *at = hw_json_get_path(tool->definition, "http.url");
    int rc = check_url(tool, err);
    for (const hw_json *header = hw_json_first(tool->http.headers); header && rc == 0;
         header = hw_json_next(header)) {
        at = header;
        rc = check_header(header, &seen, err);
    }
    if (rc == -EINVAL)
        hw_config_locate(settings, at, err);
    return rc;
}
