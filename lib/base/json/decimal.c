#include "base/json/decimal.h"

#include <inttypes.h>
#include <openssl/bn.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"

#define MAX_EXPONENT_DIGITS 9
#define MAX_DIVIDED_DIGITS 4096

/* sign * digits * 10^exponent, where the digits have no zero at either end. */
typedef struct decimal {
    int sign;
    const char *digits; /* a decimal point may stand among them */
    size_t point;       /* how many come before it, or SIZE_MAX */
    size_t count;
    int64_t exponent;
} decimal;

static size_t count_digits(const char *text, size_t at, size_t size)
{
    size_t start = at;
    while (at < size && text[at] >= '0' && text[at] <= '9')
        at++;
    return at - start;
}

size_t hw_decimal_scan(const char *text, size_t size)
{
    size_t at = size > 0 && text[0] == '-';
    size_t digits = count_digits(text, at, size);
    if (digits == 0 || (digits > 1 && text[at] == '0'))
        return 0;
    at += digits;
    if (at < size && text[at] == '.') {
        digits = count_digits(text, at + 1, size);
        if (digits == 0)
            return 0;
        at += 1 + digits;
    }
    if (at < size && (text[at] == 'e' || text[at] == 'E')) {
        at += 1U + (at + 1 < size && (text[at + 1] == '+' || text[at + 1] == '-'));
        digits = count_digits(text, at, size);
        if (digits == 0 || digits > MAX_EXPONENT_DIGITS)
            return 0;
        at += digits;
    }
    return at;
}

static decimal take_apart(const char *number)
{
    const char *end = number + strcspn(number, "eE");
    const char *point = number + strcspn(number, ".eE");
    const char *first = number + strspn(number, "-0.");
    if (first >= end)
        return (decimal){ .point = SIZE_MAX };
    const char *last = end - 1;
    while (*last == '0' || *last == '.')
        last--;

    bool split = first < point && point < last;
    return (decimal){
        .sign = number[0] == '-' ? -1 : 1,
        .digits = first,
        .point = split ? (size_t)(point - first) : SIZE_MAX,
        .count = (size_t)(last - first) + 1 - split,
        .exponent = (*end ? strtoll(end + 1, NULL, 10) : 0) + (point - last) - (last < point),
    };
}

static int digit_at(const decimal *d, size_t index)
{
    return index < d->count ? d->digits[index + (index >= d->point)] - '0' : 0;
}

static void add_digits(hw_buf *out, const decimal *d)
{
    size_t before = d->point < d->count ? d->point : d->count;
    hw_buf_add(out, d->digits, before);
    if (before < d->count)
        hw_buf_add(out, d->digits + before + 1, d->count - before);
}

int hw_decimal_compare(const char *a, const char *b)
{
    decimal x = take_apart(a);
    decimal y = take_apart(b);
    if (x.sign != y.sign)
        return x.sign - y.sign;
    int64_t places = (x.exponent + (int64_t)x.count) - (y.exponent + (int64_t)y.count);
    if (places != 0)
        return places > 0 ? x.sign : -x.sign;
    for (size_t i = 0; i < x.count || i < y.count; i++)
        if (digit_at(&x, i) != digit_at(&y, i))
            return (digit_at(&x, i) - digit_at(&y, i)) * x.sign;
    return 0;
}

bool hw_decimal_is_integer(const char *number)
{
    return take_apart(number).exponent >= 0;
}

void hw_decimal_canonical(hw_buf *out, const char *number)
{
    decimal d = take_apart(number);
    if (d.sign <= 0)
        hw_buf_add_char(out, d.sign ? '-' : '0');
    add_digits(out, &d);
    if (d.exponent != 0)
        hw_buf_printf(out, "e%" PRId64, d.exponent);
}

int hw_decimal_to_fixed(const char *number, int scale, int64_t *out)
{
    decimal d = take_apart(number);
    int64_t zeros = d.sign ? d.exponent + scale : 0;
    if (zeros < 0)
        return -EDOM;
    if ((int64_t)d.count + zeros > 18)
        return -ERANGE;
    int64_t value = 0;
    for (size_t i = 0; i < d.count + (size_t)zeros; i++)
        value = value * 10 + digit_at(&d, i);
    *out = value * d.sign;
    return 0;
}

bool hw_decimal_is_amount(const char *number)
{
    decimal d = take_apart(number);
    return d.sign >= 0 && d.exponent >= -HW_AMOUNT_DIGITS &&
           d.exponent + (int64_t)d.count <= HW_AMOUNT_DIGITS;
}

/* The digit that stands for 10^power. */
static int digit_for(const decimal *d, int power)
{
    int64_t index = d->exponent + (int64_t)d->count - 1 - power;
    return index < 0 ? 0 : digit_at(d, (size_t)index);
}

static hw_sum combine(const char *a, const char *b, int sign)
{
    enum {
        PLACES = sizeof(hw_sum) - 2,
        UNITS = HW_AMOUNT_DIGITS
    };
    decimal x = take_apart(a);
    decimal y = take_apart(b);
    char digits[PLACES] = { 0 }; /* from the least */
    int lowest = UNITS, highest = UNITS, carry = 0;
    /* Only the places that either has, the units, and one more for a carry. */
    int64_t least = MIN(MIN(x.exponent, y.exponent), 0);
    int64_t most = MAX(MAX(x.exponent + (int64_t)x.count, y.exponent + (int64_t)y.count), 0);
    for (int i = (int)MAX(UNITS + least, 0); i < PLACES && i <= UNITS + most; i++) {
        int digit = digit_for(&x, i - UNITS) + sign * digit_for(&y, i - UNITS) + carry;
        carry = (digit > 9) - (digit < 0);
        digits[i] = (char)('0' + digit - 10 * carry);
        lowest = digits[i] != '0' && i < lowest ? i : lowest;
        highest = digits[i] != '0' && i > highest ? i : highest;
    }
    hw_sum sum = { "0" };
    char *end = sum.text;
    for (int i = highest; carry >= 0 && i >= lowest; i--) {
        *end++ = digits[i];
        if (i == UNITS && i > lowest)
            *end++ = '.';
    }
    return sum;
}

hw_sum hw_decimal_add(const char *a, const char *b)
{
    return combine(a, b, 1);
}

hw_sum hw_decimal_subtract(const char *a, const char *b)
{
    return combine(a, b, -1);
}

HW_DEFINE_CLEANUP(BIGNUM, BN_free)
HW_DEFINE_CLEANUP(BN_CTX, BN_CTX_free)

static BIGNUM *to_bignum(const decimal *d, size_t zeros)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    add_digits(&text, d);
    for (size_t i = 0; i < zeros; i++)
        hw_buf_add_char(&text, '0');
    BIGNUM *number = NULL;
    return !text.failed && BN_dec2bn(&number, text.data) ? number : NULL;
}

int hw_decimal_is_multiple(const char *number, const char *divisor)
{
    decimal n = take_apart(number);
    decimal d = take_apart(divisor);
    if (n.sign == 0 || d.sign == 0 || n.exponent < d.exponent)
        return n.sign == 0;
    if (n.count > MAX_DIVIDED_DIGITS || d.count > MAX_DIVIDED_DIGITS)
        return -ERANGE;

    /* The divisor has under four factors of 2 or 5 per digit, so further tens change nothing. */
    size_t zeros = (size_t)(n.exponent - d.exponent);
    HW_AUTO(BIGNUM) *top = to_bignum(&n, zeros < 4 * d.count ? zeros : 4 * d.count);
    HW_AUTO(BIGNUM) *bottom = to_bignum(&d, 0);
    HW_AUTO(BIGNUM) *rest = BN_new();
    HW_AUTO(BN_CTX) *context = BN_CTX_new();
    if (!top || !bottom || !rest || !context || !BN_mod(rest, top, bottom, context))
        return -ENOMEM;
    return BN_is_zero(rest);
}
