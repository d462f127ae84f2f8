/* A plan's sums are exact, or else null. */
#include "gate/review/totals.h"
#include "tools/quoted.h"

static const struct sum_case {
    const char *name;
    const char *first, *second; /* two calls' arguments */
    const char *sums;
} sums[] = {
    { "tenths", "{'a':0.1}", "{'a':0.2}", "{'a':0.3}" },
    { "a carry", "{'a':99.99}", "{'a':0.01}", "{'a':100}" },
    { "past a double", "{'a':9007199254740993}", "{'a':1e-2}", "{'a':9007199254740993.01}" },
    { "exponents", "{'a':1.5E+3}", "{'a':25e-1}", "{'a':1502.5}" },
    { "below zero", "{'a':0.25}", "{'a':-1}", "{'a':-0.75}" },
    { "zero", "{'a':-5.0}", "{'a':5}", "{'a':0}" },
    { "a zero with a huge exponent", "{'a':0e999999999}", "{'a':1}", "{'a':1}" },
    { "the widest", "{'a':9e39}", "{'a':9e39}", "{'a':18000000000000000000000000000000000000000}" },
    { "absent or null", "{'a':1,'b':null}", "{'b':2}", "{'a':1,'b':2}" },
    { "no number", "{'a':'1','b':true}", "{'a':[1]}", "{}" },
    { "text among numbers", "{'a':'5000'}", "{'a':1}", "{'a':null}" },
    { "too large", "{'a':1e40}", "{'a':1}", "{'a':null}" },
    { "too small", "{'a':1e-41}", "{'a':1}", "{'a':null}" },
};

static void test_sum(void **state)
{
    const struct sum_case *c = *state;
    HW_AUTO_FREE char *text =
        hw_format("[{'tool':'t','arguments':%s},{'tool':'t','arguments':%s}]", c->first, c->second);
    HW_AUTO(hw_json) *calls = parse_quoted(text);
    HW_AUTO(hw_json) *totals = hw_totals_of(calls);
    HW_AUTO(hw_json) *expected = parse_quoted(c->sums);
    HW_AUTO_FREE char *wanted = hw_json_print(expected);
    HW_AUTO_FREE char *got = hw_json_print(hw_json_get(hw_json_first(totals), "sums"));
    assert_string_equal(got, wanted);
    assert_int_equal(hw_json_int(hw_json_get(hw_json_first(totals), "count"), 0), 2);
}

int main(void)
{
    return RUN_TABLE(test_sum, sums);
}
