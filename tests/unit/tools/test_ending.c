#include "tools/common/common.h"
#include "unit.h"

enum source {
    EXIT,
    HTTP,
    RPC
};

static const struct ending_case {
    const char *name;
    enum source source;
    int code;
    hw_tool_ending want;
} cases[] = {
    { "exit 0", EXIT, 0, HW_TOOL_RETURNED },
    { "exit 1", EXIT, 1, HW_TOOL_FAILED },
    { "a usage error", EXIT, 64, HW_TOOL_FAILED },
    { "curl's timeout", EXIT, 28, HW_TOOL_BROKE },
    { "timeout(1)", EXIT, 124, HW_TOOL_BROKE },
    { "a shell whose child was killed", EXIT, 137, HW_TOOL_BROKE },
    { "ssh lost its connection", EXIT, 255, HW_TOOL_BROKE },
    { "created", HTTP, 201, HW_TOOL_RETURNED },
    { "no final status", HTTP, 100, HW_TOOL_BROKE },
    { "see other", HTTP, 303, HW_TOOL_BROKE },
    { "moved", HTTP, 308, HW_TOOL_NOT_RUN },
    { "a bad request", HTTP, 400, HW_TOOL_NOT_RUN },
    { "a request timeout", HTTP, 408, HW_TOOL_BROKE },
    { "a conflict", HTTP, 409, HW_TOOL_FAILED },
    { "too many requests", HTTP, 429, HW_TOOL_NOT_RUN },
    { "a server's fault", HTTP, 500, HW_TOOL_BROKE },
    { "unavailable", HTTP, 503, HW_TOOL_BROKE },
    { "a proxy's own status", HTTP, 524, HW_TOOL_BROKE },
    { "no such method", RPC, -32601, HW_TOOL_NOT_RUN },
    { "invalid parameters", RPC, -32602, HW_TOOL_FAILED },
    { "an internal error", RPC, -32603, HW_TOOL_BROKE },
    { "a proxy's timeout", RPC, -32001, HW_TOOL_BROKE },
    { "an uncaught exception", RPC, 0, HW_TOOL_BROKE },
};

static void test_ending(void **state)
{
    const struct ending_case *c = *state;
    hw_tool_ending got = c->source == EXIT   ? hw_ending_of_command(c->code, "")
                         : c->source == HTTP ? hw_ending_of_http(c->code)
                                             : hw_ending_of_rpc(c->code);
    assert_int_equal(got, c->want);
}

int main(void)
{
    return RUN_TABLE(test_ending, cases);
}
