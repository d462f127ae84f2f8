#include "tools/common/common.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "mcp/rpc.h"

/* Python exits with 1 whatever it died of, and the last line of its traceback says what. */
static bool died_waiting(const char *errors)
{
    static const char *const kinds[] = { "Timeout", "ConnectionReset", "RemoteDisconnected" };
    const char *line = strrchr(errors, '\n');
    if (!line || !strstr(errors, "\n  File \""))
        return false;
    for (size_t i = 0; i < HW_COUNT(kinds); i++)
        if (memmem(line, strcspn(line, ":"), kinds[i], strlen(kinds[i])))
            return true;
    return strstr(line, "HTTPError: HTTP Error 5") || strstr(line, "HTTPError: 5");
}

hw_tool_ending hw_ending_of_command(int status, const char *errors)
{
    switch (status) {
    case 0:
        return HW_TOOL_RETURNED;
    case 1:
        return died_waiting(errors) ? HW_TOOL_BROKE : HW_TOOL_FAILED;
    case 18:  /* curl: a partial reply, */
    case 22:  /* any HTTP error under --fail, */
    case 28:  /* a timeout, */
    case 52:  /* no reply, */
    case 55:  /* a failure to send, */
    case 56:  /* or to receive, */
    case 92:  /* or a broken HTTP/2 stream */
    case 120: /* Python: its output could not be flushed */
    case 124: /* timeout(1) */
        return HW_TOOL_BROKE;
    default:
        /* A shell reports a signal as 128 and its number, and ssh a lost connection as 255. */
        return status > 128 ? HW_TOOL_BROKE : HW_TOOL_FAILED;
    }
}

hw_tool_ending hw_ending_of_http(long status)
{
    switch (status) {
    case 301: /* these ask for the same request at another address */
    case 307:
    case 308:
        return HW_TOOL_NOT_RUN;
    case 408: /* servers and proxies also use these two for work that they stopped waiting for */
    case 499:
        return HW_TOOL_BROKE;
    case 409: /* the conflict may be with an earlier try of the same call */
        return HW_TOOL_FAILED;
    default:
        if (status / 100 == 2)
            return HW_TOOL_RETURNED;
        /* A form that has worked answers 302 or 303. */
        return status / 100 == 4 ? HW_TOOL_NOT_RUN : HW_TOOL_BROKE;
    }
}

hw_tool_ending hw_ending_of_rpc(int64_t code)
{
    switch (code) {
    case HW_RPC_PARSE_ERROR:
    case HW_RPC_INVALID_REQUEST:
    case HW_RPC_METHOD_NOT_FOUND:
    case HW_RPC_HEADER_MISMATCH:
    case HW_RPC_UNSUPPORTED_REVISION:
        return HW_TOOL_NOT_RUN;
    case HW_RPC_INVALID_PARAMS: /* tools raise it too, and not only their server */
        return HW_TOOL_FAILED;
    default:
        /* A tool refuses with `isError`. Other codes stand for crashes and timeouts. */
        return HW_TOOL_BROKE;
    }
}

hw_tool_ending hw_ending_of_reading(int rc)
{
    if (rc == 0)
        return HW_TOOL_RETURNED;
    return rc == -EINVAL ? HW_TOOL_BROKE : HW_TOOL_LOST;
}
