#include "trace/otlp/variables.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/http/pairs.h"
#include "base/json/decimal.h"

#define TOKEN_CHARACTERS                                                                           \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

typedef struct variable {
    char name[64];
    const char *value; /* NULL if it is unset or empty */
} variable;

static variable read_variable(const char *prefix, const char *name)
{
    variable v;
    (void)snprintf(v.name, sizeof v.name, "OTEL_%s%s", prefix, name);
    const char *value = secure_getenv(v.name);
    v.value = value && *value ? value : NULL;
    return v;
}

static variable general(const char *name)
{
    return read_variable("", name);
}

/* The one for traces wins over the one for all signals. */
static variable of_exporter(const char *name)
{
    variable v = read_variable("EXPORTER_OTLP_TRACES_", name);
    return v.value ? v : read_variable("EXPORTER_OTLP_", name);
}

static bool says(variable v, const char *word)
{
    return v.value && hw_strcasecmp(v.value, word) == 0;
}

/* Never with its value, which may hold a secret. */
static void warn(hw_otlp_settings *s, variable v, const char *fault, const char *consequence)
{
    hw_json_append(s->warnings,
                   hw_json_adopt_text(hw_format("$%s: %s; %s", v.name, fault, consequence)));
}

static void ignore(hw_otlp_settings *s, variable v, const char *fault)
{
    warn(s, v, fault, "it is ignored");
}

static bool give_up(hw_otlp_settings *s, variable v, const char *fault)
{
    warn(s, v, fault, "no spans are sent");
    return false;
}

bool hw_otlp_is_wanted(void)
{
    variable exporter = general("TRACES_EXPORTER");
    return !says(general("SDK_DISABLED"), "true") && !says(exporter, "none") &&
           (exporter.value || of_exporter("ENDPOINT").value);
}

bool hw_otlp_captures_content(void)
{
    variable v = general("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    return says(v, "true") || says(v, "span_only") || says(v, "span_and_event");
}

/* ---- The request ---- */

static bool is_printable(const char *text, char least)
{
    while (*text >= least && *text <= '~')
        text++;
    return !*text;
}

static bool read_protocol(hw_otlp_settings *s)
{
    variable exporter = general("TRACES_EXPORTER");
    variable protocol = of_exporter("PROTOCOL");
    if (exporter.value && !hw_strcasestr(exporter.value, "otlp"))
        return give_up(s, exporter, "the only exporter is otlp");
    if (says(protocol, "grpc"))
        return give_up(s, protocol,
                       "Hatchway does not speak grpc, but http/protobuf, usually on port 4318");
    s->sends_json = says(protocol, "http/json");
    if (protocol.value && !s->sends_json && !says(protocol, "http/protobuf"))
        ignore(s, protocol, "it must be http/protobuf or http/json");
    return true;
}

static bool read_endpoint(hw_otlp_settings *s, char **origin)
{
    variable endpoint = of_exporter("ENDPOINT");
    const char *url = endpoint.value ?: "http://localhost:4318";
    bool is_http =
        hw_strncasecmp(url, "http://", 7) == 0 || hw_strncasecmp(url, "https://", 8) == 0;
    const char *host = is_http ? strchr(url, '/') + 2 : "";
    int host_size = (int)strcspn(host, "/?#");
    if (host_size == 0 || !is_printable(url, '!'))
        return give_up(s, endpoint, "it must be a URL, such as http://localhost:4318");
    if (memchr(host, '@', (size_t)host_size))
        return give_up(s, endpoint,
                       "credentials go in $OTEL_EXPORTER_OTLP_HEADERS, not in the URL");

    const char *path = host + host_size;
    const char *query = path + strcspn(path, "?#");
    int path_size = (int)(query - path);
    bool is_base = !endpoint.value || !strstr(endpoint.name, "TRACES");
    while (is_base && path_size > 0 && path[path_size - 1] == '/')
        path_size--;
    const char *ending = is_base ? "/v1/traces" : path_size == 0 ? "/" : "";
    hw_buf_printf(&s->head, "POST %.*s%s%.*s HTTP/1.1\r\nHost: %.*s\r\n", path_size, path, ending,
                  (int)strcspn(query, "#"), query, host_size, host);
    *origin = strndup(url, (size_t)(path - url));
    s->head.failed |= !*origin;
    return true;
}

static bool frames_request(const char *name)
{
    static const char *const names[] = { "Host",       "Content-Length",    "Content-Type",
                                         "Connection", "Transfer-Encoding", "Content-Encoding",
                                         "Expect" };
    for (size_t i = 0; i < HW_COUNT(names); i++)
        if (hw_strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool read_headers(hw_otlp_settings *s)
{
    variable v = of_exporter("HEADERS");
    HW_AUTO(hw_json) *headers = NULL;
    hw_error why;
    if (v.value && hw_pairs_parse(v.value, &headers, &why) < 0)
        return give_up(s, v, why.message);
    bool names_agent = false;
    HW_JSON_EACH (header, headers) {
        const char *name = hw_json_key(header);
        if (name[strspn(name, TOKEN_CHARACTERS)] || !is_printable(hw_json_text(header), ' '))
            return give_up(s, v, "it has a character that no header may have");
        if (!frames_request(name))
            hw_buf_printf(&s->head, "%s: %s\r\n", name, hw_json_text(header));
        names_agent |= hw_strcasecmp(name, "User-Agent") == 0;
    }
    hw_buf_printf(&s->head, "%sContent-Type: application/%s\r\nConnection: close\r\n",
                  names_agent ? "" : "User-Agent: hatchway/" HW_VERSION "\r\n",
                  s->sends_json ? "json" : "x-protobuf");
    return true;
}

static bool read_file_name(hw_otlp_settings *s, const char *name, char **out)
{
    variable v = of_exporter(name);
    if (!v.value)
        return true;
    *out = realpath(v.value, NULL); /* the embedder may change its folder */
    return (*out && access(*out, R_OK) == 0) || give_up(s, v, strerrordesc_np(errno));
}

/* ---- Numbers ---- */

static int64_t read_number(hw_otlp_settings *s, variable v, int64_t least, int64_t fallback)
{
    if (!v.value)
        return fallback;
    int64_t number = strtoll(v.value, NULL, 10);
    if (!v.value[strspn(v.value, "0123456789")] && number >= least && number <= INT32_MAX)
        return number;
    ignore(s, v, least ? "it must be a whole number above 0" : "it must be whole milliseconds");
    return fallback;
}

/* 0 means that there is none. */
static int64_t read_timeout(hw_otlp_settings *s, variable v, int64_t fallback_ms)
{
    return read_number(s, v, 0, fallback_ms) ?: INT32_MAX;
}

static int64_t read_ratio(hw_otlp_settings *s)
{
    variable v = general("TRACES_SAMPLER_ARG");
    if (!v.value)
        return HW_RATIO_ALL;
    char number[64];
    size_t size =
        (size_t)snprintf(number, sizeof number, "%s%s", *v.value == '.' ? "0" : "", v.value);
    bool is_number = size < sizeof number && hw_decimal_scan(number, size) == size;
    if (!is_number || hw_decimal_compare(number, "0") < 0 || hw_decimal_compare(number, "1") > 0) {
        ignore(s, v, "it must be a number from 0 to 1");
        return HW_RATIO_ALL;
    }
    if (!strpbrk(number, "eE")) /* as for a third, with all the digits of a double */
        number[MIN(size, strlen("0.") + HW_RATIO_DIGITS)] = '\0';
    int64_t ratio = 0;
    (void)hw_decimal_to_fixed(number, HW_RATIO_DIGITS, &ratio);
    return ratio;
}

static void read_sampler(hw_otlp_settings *s)
{
    static const char prefix[] = "parentbased_";
    variable v = general("TRACES_SAMPLER");
    s->follows_parent = !v.value || hw_strncasecmp(v.value, prefix, strlen(prefix)) == 0;
    if (v.value && s->follows_parent)
        v.value += strlen(prefix);
    s->ratio = HW_RATIO_ALL;
    if (says(v, "always_off")) {
        s->ratio = 0;
    } else if (says(v, "traceidratio")) {
        s->ratio = read_ratio(s);
    } else if (v.value && !says(v, "always_on")) {
        ignore(s, v, "it must be always_on, always_off or traceidratio, or parentbased_ and one");
        s->follows_parent = true;
    }
}

/* ---- All of them ---- */

static void read_resource(hw_otlp_settings *s)
{
    variable attributes = general("RESOURCE_ATTRIBUTES");
    variable service = general("SERVICE_NAME");
    hw_error why;
    if (attributes.value && hw_pairs_parse(attributes.value, &s->resource, &why) < 0)
        ignore(s, attributes, why.message);
    s->resource = s->resource ?: hw_json_new_object();
    if (service.value || !hw_json_get(s->resource, "service.name"))
        hw_json_put_text(s->resource, "service.name", service.value ?: "hatchway");
    hw_json_put_text(s->resource, "telemetry.sdk.name", "hatchway");
    hw_json_put_text(s->resource, "telemetry.sdk.version", HW_VERSION);
    hw_json_put_text(s->resource, "telemetry.sdk.language", "c");
}

bool hw_otlp_settings_init(hw_otlp_settings *s)
{
    HW_AUTO_FREE char *origin = NULL;
    s->warnings = hw_json_new_array();
    if (read_protocol(s) && read_endpoint(s, &origin) && read_headers(s) &&
        read_file_name(s, "CERTIFICATE", &s->ca_file) &&
        read_file_name(s, "CLIENT_CERTIFICATE", &s->cert_file) &&
        read_file_name(s, "CLIENT_KEY", &s->key_file))
        s->origin = HW_TAKE(origin);
    s->timeout_ms = read_timeout(s, of_exporter("TIMEOUT"), 10000);
    s->export_timeout_ms = read_timeout(s, general("BSP_EXPORT_TIMEOUT"), 30000);
    s->delay_ms = read_number(s, general("BSP_SCHEDULE_DELAY"), 0, 5000);
    s->max_queued = read_number(s, general("BSP_MAX_QUEUE_SIZE"), 1, 2048);
    s->max_batch = read_number(s, general("BSP_MAX_EXPORT_BATCH_SIZE"), 1, 512);
    s->max_batch = MIN(s->max_batch, s->max_queued);
    read_sampler(s);
    read_resource(s);
    return !s->head.failed && hw_json_is_whole(s->resource) && hw_json_is_whole(s->warnings);
}

void hw_otlp_settings_clear(hw_otlp_settings *s)
{
    free(s->origin);
    hw_secret_clear(&s->head);
    free(s->ca_file);
    free(s->cert_file);
    free(s->key_file);
    hw_json_free(s->resource);
    hw_json_free(s->warnings);
}
