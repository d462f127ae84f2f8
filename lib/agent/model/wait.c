/* How long to wait before a request is sent again. */
#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>

#include "agent/model/error_reply.h"
#include "base/digest.h"

#define FIRST_WAIT_MS INT64_C(500)
#define MAX_DOUBLINGS 4
/* Far beyond any wait, and far from overflow. */
#define LARGEST INT64_C(1000000000000)

/* Reads a decimal number as thousandths; or -1. strtod() would follow the locale. */
static int64_t take_thousandths(const char **text)
{
    int64_t value = 0;
    const char *c = *text;
    for (; *c >= '0' && *c <= '9'; c++)
        value = MIN(value * 10 + (int64_t)(*c - '0') * 1000, LARGEST);
    if (c == *text)
        return -1;
    int64_t unit = 1000;
    if (*c == '.')
        for (c++; *c >= '0' && *c <= '9'; c++)
            value += (*c - '0') * (unit /= 10);
    *text = c;
    return value;
}

/* A number of units and nothing else, in milliseconds; or -1. */
static int64_t parse_span(const char *text, int64_t unit_ms)
{
    int64_t value = take_thousandths(&text);
    return value >= 0 && !text[strspn(text, " \t")] ? value * unit_ms / 1000 : -1;
}

/* What starts as "20ms", "1m2.5s" or "6 seconds" does, in milliseconds; or 0. */
static int64_t parse_duration(const char *text)
{
    static const struct {
        const char *start;
        int64_t ms;
    } units[] = { { "ms", 1 }, { "milli", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 } };
    int64_t ms = 0;
    for (int64_t value; (value = take_thousandths(&text)) >= 0;) {
        text += *text == ' ';
        size_t i = 0;
        while (i < HW_COUNT(units) && strncmp(text, units[i].start, strlen(units[i].start)) != 0)
            i++;
        if (i == HW_COUNT(units))
            break;
        ms = MIN(ms + value * units[i].ms / 1000, LARGEST);
        text += strspn(text, "abcdefghijklmnopqrstuvwxyz");
    }
    return ms;
}

int64_t hw_retry_delay_ms(const hw_json *error, const char *message)
{
    static const char *const phrases[] = { "try again in ", "retry in ", "retry after ",
                                           "try again after " };
    int64_t ms = parse_span(hw_json_scalar_text(hw_json_get(error, "retry_after")) ?: "", 1000);
    /* Google's RetryInfo. It is rounded down, where the message beside it is not. */
    HW_JSON_EACH (detail, hw_json_get(error, "details")) {
        int64_t given = parse_duration(hw_json_get_text(detail, "retryDelay", ""));
        ms = MAX(ms, given);
    }
    for (size_t i = 0; i < HW_COUNT(phrases); i++) {
        const char *found = strstr(message, phrases[i]);
        int64_t said = found ? parse_duration(found + strlen(phrases[i])) : 0;
        ms = MAX(ms, said);
    }
    return ms;
}

int64_t hw_retry_after_ms(const hw_http_response *response, int64_t now_wall_ms)
{
    char text[64];
    if (hw_http_header(response, "retry-after-ms", text, sizeof text) && parse_span(text, 1) >= 0)
        return parse_span(text, 1);
    if (!hw_http_header(response, "retry-after", text, sizeof text))
        return -1;
    if (parse_span(text, 1000) >= 0)
        return parse_span(text, 1000);
    time_t date = curl_getdate(text, NULL);
    /* A date that has passed is more likely a wrong clock than leave to come back at once. */
    return date < 0 ? -1 : MIN((int64_t)date, LARGEST) * 1000 - now_wall_ms;
}

int64_t hw_backoff_ms(int64_t retries)
{
    int64_t ms = FIRST_WAIT_MS << MIN(retries, MAX_DOUBLINGS);
    uint8_t chance = 0;
    (void)hw_random(&chance, sizeof chance, NULL);
    return ms - ms / 4 * chance / UINT8_MAX;
}
