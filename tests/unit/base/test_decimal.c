#include "base/json/decimal.h"
#include "unit.h"

typedef struct pair_case {
    const char *name;
    const char *a, *b;
    int want;
} pair_case;

static const pair_case orders[] = {
    { "zeros", "-0.0", "0e5", 0 },
    { "spellings", "120.50", "1.205E2", 0 },
    { "signs", "-5", "0", -1 },
    { "magnitudes", "99.9", "100", -1 },
    { "negative magnitudes", "-100", "-99.9", -1 },
    { "the last of many digits", "100", "100.000000000000000000001", -1 },
    { "beyond a double", "1e400", "1e401", -1 },
    { "below a double", "0", "1e-999999999", -1 },
};

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

static void test_order(void **state)
{
    const pair_case *c = *state;
    assert_int_equal(sign_of(hw_decimal_compare(c->a, c->b)), c->want);
    assert_int_equal(sign_of(hw_decimal_compare(c->b, c->a)), -c->want);
}

static const pair_case multiples[] = {
    { "zero", "0", "7", 1 },
    { "cents", "-19.99", "0.01", 1 },
    { "a fraction of a cent", "0.075", "0.01", 0 },
    { "where doubles err", "0.3", "0.1", 1 },
    { "an odd number past 2^64", "18446744073709551617", "2", 0 },
    { "a power of two in a huge power of ten", "1e999999999", "8192", 1 },
    { "but no three", "1e999999999", "3", 0 },
};

static void test_multiple(void **state)
{
    const pair_case *c = *state;
    assert_int_equal(hw_decimal_is_multiple(c->a, c->b), c->want);
}

static const struct form_case {
    const char *name;
    const char *number;
    const char *canonical;
    bool is_integer;
    int rc;
    int64_t thousandths;
} forms[] = {
    { "zero", "-0.00e-9", "0", true, 0, 0 },
    { "trailing zeros", "100.0", "1e2", true, 0, 100000 },
    { "a point among the digits", "-10.50", "-105e-1", false, 0, -10500 },
    { "an exponent that makes it whole", "0.015E+3", "15", true, 0, 15000 },
    { "too fine", "0.0001", "1e-4", false, -EDOM, 0 },
    { "the largest", "999999999999999", "999999999999999", true, 0, 999999999999999000 },
    { "too large", "1e15", "1e15", true, -ERANGE, 0 },
};

static void test_form(void **state)
{
    const struct form_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_decimal_canonical(&text, c->number);
    assert_string_equal(hw_buf_text(&text), c->canonical);
    assert_int_equal(hw_decimal_scan(c->number, strlen(c->number)), strlen(c->number));
    assert_int_equal(hw_decimal_is_integer(c->number), c->is_integer);
    int64_t fixed = 0;
    assert_int_equal(hw_decimal_to_fixed(c->number, 3, &fixed), c->rc);
    assert_int_equal(fixed, c->thousandths);
}

static void test_a_huge_dividend_is_not_judged(void **state)
{
    (void)state;
    static char digits[5000];
    memset(digits, '7', sizeof digits - 1);
    assert_int_equal(hw_decimal_is_multiple(digits, "7"), -ERANGE);
}

static const struct sum_case {
    const char *name, *a, *b, *sum, *difference;
} sums[] = {
    { "tenths", "0.2", "0.1", "0.3", "0.1" },
    { "zeros", "0", "-0.0", "0", "0" },
    { "a carry", "99.99", "1E-2", "100", "99.98" },
    { "a borrow", "1e3", "0.001", "1000.001", "999.999" },
    { "below zero", "1", "2.50", "3.5", "0" },
    { "both ends", "9e29", "1e-30", "900000000000000000000000000000.000000000000000000000000000001",
      "899999999999999999999999999999.999999999999999999999999999999" },
};

static void test_sum(void **state)
{
    const struct sum_case *c = *state;
    assert_true(hw_decimal_is_amount(c->a) && hw_decimal_is_amount(c->b));
    hw_sum sum = hw_decimal_add(c->a, c->b);
    hw_sum difference = hw_decimal_subtract(c->a, c->b);
    assert_string_equal(sum.text, c->sum);
    assert_string_equal(difference.text, c->difference);
}

int main(void)
{
    const struct CMUnitTest others[] = { cmocka_unit_test(test_a_huge_dividend_is_not_judged) };
    return RUN_TABLE(test_order, orders) + RUN_TABLE(test_multiple, multiples) +
           RUN_TABLE(test_form, forms) + RUN_TABLE(test_sum, sums) +
           cmocka_run_group_tests(others, NULL, NULL);
}
