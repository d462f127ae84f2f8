#include "agent/model/backoff.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>

#include "base/digest.h"

#define FIRST_WAIT_MS INT64_C(500)
#define MAX_DOUBLINGS 4
/* Far beyond any wait, and far from overflow. */
#define LARGEST INT64_C(1000000000000)

/* A decimal number of units, in milliseconds; or -1. strtod() would follow the locale. */
static int64_t parse_span(const char *text, int64_t unit_ms)
{
    int64_t ms = 0;
    const char *c = text;
    for (; *c >= '0' && *c <= '9'; c++)
        ms = MIN(ms * 10 + (*c - '0') * unit_ms, LARGEST);
    if (c > text && *c == '.')
        for (c++; *c >= '0' && *c <= '9'; c++)
            ms += (*c - '0') * (unit_ms /= 10);
    return c > text && !c[strspn(c, " \t")] ? ms : -1;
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
