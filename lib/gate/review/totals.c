#include "gate/review/totals.h"

#include <string.h>

/* The program chooses names and numbers, so both are bounded. */
#define MOST_SUMS 32
#define PLACES 40 /* on each side of the point */
#define CARRY_PLACES 20
#define WIDTH (2 * PLACES + CARRY_PLACES)

/* Each column holds the signed sum of the digits in one place, the lowest first. */
typedef struct sum {
    int64_t columns[WIDTH];
} sum;

/* False if it has a digit outside the columns. */
static bool add_number(sum *s, const char *number)
{
    int sign = *number == '-' ? -1 : 1;
    number += sign < 0;
    size_t size = strcspn(number, "eE");
    int64_t exponent = number[size] ? strtoll(number + size + 1, NULL, 10) : 0;
    int64_t column = PLACES + exponent + (int64_t)strcspn(number, ".eE");
    for (size_t i = 0; i < size; i++) {
        if (number[i] == '.')
            continue;
        column--;
        if (number[i] == '0')
            continue;
        if (column < 0 || column >= WIDTH - CARRY_PLACES)
            return false;
        s->columns[column] += (int64_t)sign * (number[i] - '0');
    }
    return true;
}

/* Writes the digits of `sign` times the sum, the highest first. False if that is negative. */
static bool spell(const sum *s, int sign, char digits[WIDTH])
{
    int64_t carry = 0;
    for (size_t i = 0; i < WIDTH; i++) {
        int64_t value = sign * s->columns[i] + carry;
        int64_t digit = (value % 10 + 10) % 10;
        digits[WIDTH - 1 - i] = (char)('0' + digit);
        carry = (value - digit) / 10;
    }
    return carry == 0;
}

static hw_json *number_of(const sum *s)
{
    char digits[WIDTH];
    HW_AUTO_BUF hw_buf text = { 0 };
    if (!spell(s, 1, digits) && spell(s, -1, digits))
        hw_buf_add_char(&text, '-');
    size_t point = WIDTH - PLACES;
    size_t first = 0;
    size_t end = WIDTH;
    while (first + 1 < point && digits[first] == '0')
        first++;
    while (end > point && digits[end - 1] == '0')
        end--;
    hw_buf_add(&text, digits + first, point - first);
    if (end > point)
        hw_buf_printf(&text, ".%.*s", (int)(end - point), digits + point);
    return text.failed ? NULL : hw_json_new_number(text.data);
}

/* `all` lists the arguments of one tool's calls. */
static hw_json *sum_of(const hw_json *all, const char *name)
{
    sum s = { 0 };
    HW_JSON_EACH (arguments, all) {
        const hw_json *value = hw_json_get(arguments, name);
        if (!value || hw_json_is(value, HW_JSON_NULL))
            continue;
        if (!hw_json_digits(value) || !add_number(&s, hw_json_digits(value)))
            return hw_json_new_null();
    }
    return number_of(&s);
}

static hw_json *sums_of(const hw_json *all)
{
    hw_json *sums = hw_json_new_object();
    size_t count = 0;
    HW_JSON_EACH (arguments, all) {
        HW_JSON_EACH (argument, arguments) {
            const char *name = hw_json_key(argument);
            if (hw_json_digits(argument) && !hw_json_get(sums, name) && count++ < MOST_SUMS)
                hw_json_add(sums, name, sum_of(all, name));
        }
    }
    return sums;
}

hw_json *hw_totals_of(const hw_json *calls)
{
    HW_AUTO(hw_json) *by_tool = hw_json_new_object();
    HW_JSON_EACH (call, calls) {
        const char *tool = hw_json_get_text(call, "tool", "");
        hw_json *all =
            hw_json_get(by_tool, tool) ?: hw_json_add(by_tool, tool, hw_json_new_array());
        hw_json_append(all, hw_json_borrow(hw_json_get(call, "arguments")));
    }
    if (!hw_json_is_whole(by_tool))
        return NULL;
    hw_json *totals = hw_json_new_array();
    HW_JSON_EACH (all, by_tool) {
        hw_json *total = hw_json_append(totals, hw_json_new_object());
        hw_json_put_text(total, "tool", hw_json_key(all));
        hw_json_put_int(total, "count", (int64_t)hw_json_count(all));
        hw_json_put(total, "sums", sums_of(all));
    }
    return totals;
}
