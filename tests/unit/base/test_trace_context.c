#include "base/http/trace_context.h"

#include "unit.h"

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"
#define VALID "00-" TRACE "-" SPAN "-01"

static const struct header_case {
    const char *name;
    const char *traceparent, *tracestate;
    const char *kept_parent, *kept_state;
} headers[] = {
    { "both", VALID, "a=1,b@c=2", VALID, "a=1,b@c=2" },
    { "blanks", " " VALID "\t", " a=1 ,, b=2 ", VALID, "a=1,b=2" },
    { "a later version", "01-" TRACE "-" SPAN "-01-more", NULL, VALID, "" },
    { "reserved flags", "00-" TRACE "-" SPAN "-f1", NULL, VALID, "" },
    { "absent", NULL, "a=1", "", "" },
    { "cut short", "00-" TRACE, "a=1", "", "" },
    { "more in this version", VALID "-more", NULL, "", "" },
    { "the forbidden version", "ff-" TRACE "-" SPAN "-01", NULL, "", "" },
    { "capitals", "00-" TRACE "-00F067AA0BA902B7-01", NULL, "", "" },
    { "a span of zeros", "00-" TRACE "-0000000000000000-01", NULL, "", "" },
    { "two of them", VALID "," VALID, NULL, "", "" },
    { "a line break", VALID "\r\nA: b", NULL, "", "" },
    { "a line break in the state", VALID, "a=1\r\nA: b", VALID, "" },
    { "a member with no value", VALID, "a=1,b", VALID, "" },
};

static void test_what_is_kept(void **state)
{
    const struct header_case *c = *state;
    hw_trace_context context = hw_trace_context_parse(c->traceparent, c->tracestate);
    assert_string_equal(context.traceparent, c->kept_parent);
    assert_string_equal(context.tracestate, c->kept_state);
}

static void test_a_long_state_loses_whole_members(void **state)
{
    (void)state;
    HW_AUTO_FREE char *kept = hw_format("a=%0250d,b=%0250d", 0, 0);
    HW_AUTO_FREE char *given = hw_format("%s,c=%0250d", kept, 0);
    hw_trace_context context = hw_trace_context_parse(VALID, given);
    assert_string_equal(context.tracestate, kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_long_state_loses_whole_members),
    };
    return RUN_TABLE(test_what_is_kept, headers) + cmocka_run_group_tests(tests, NULL, NULL);
}
