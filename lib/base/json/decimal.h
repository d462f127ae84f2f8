/* Exact arithmetic on the text of JSON numbers, as hw_json_digits() returns it. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* The length of the JSON number that starts `text`, or 0. Exponents have at most 9 digits. */
size_t hw_decimal_scan(const char *text, size_t size);

/* Negative, zero or positive, like strcmp(). */
int hw_decimal_compare(const char *a, const char *b);
bool hw_decimal_is_integer(const char *number);

/* Appends the one spelling that all equal numbers share: "1e2" for 100, 100.0 and 1E+2. */
void hw_decimal_canonical(hw_buf *out, const char *number);

/* number * 10^scale. -EDOM if that is not an integer, -ERANGE if it has more than 18 digits. */
int hw_decimal_to_fixed(const char *number, int scale, int64_t *out);

/* 1 or 0, or a negative errno for numbers too long to judge quickly. `divisor` is positive. */
int hw_decimal_is_multiple(const char *number, const char *divisor);

/* ---- Sums of amounts ---- */

#define HW_AMOUNT_DIGITS 30

/* Whether it is not negative, and has at most HW_AMOUNT_DIGITS on either side of its point. */
bool hw_decimal_is_amount(const char *number);

/* Without an exponent, and with no zero to spare. It has room for 10^18 amounts. */
typedef struct hw_sum {
    char text[2 * HW_AMOUNT_DIGITS + 20];
} hw_sum;

/* Each takes amounts, or sums of them. A difference is never below zero. */
hw_sum hw_decimal_add(const char *a, const char *b);
hw_sum hw_decimal_subtract(const char *a, const char *b);
