#include "config/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json/decimal.h"
#include "config/config.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_DECIMALS 30

typedef struct unit {
    const char *name;
    int64_t factor;
} unit;

/* Largest first. */
static const unit size_units[] = {
    { "TiB", HW_TIB }, { "GiB", HW_GIB }, { "MiB", HW_MIB }, { "KiB", HW_KIB }, { "B", 1 },
};
static const unit time_units[] = {
    { "d", HW_DAY_MS },    { "h", HW_HOUR_MS }, { "m", HW_MINUTE_MS },
    { "s", HW_SECOND_MS }, { "ms", 1 },
};

/* mantissa / 10^decimals */
typedef struct amount {
    int64_t mantissa;
    int decimals;
} amount;

static size_t scan_prefixed(const char *text, int base, const char *digits, hw_buf *json)
{
    size_t count = strspn(text + 2, digits);
    errno = 0;
    uintmax_t value = strtoumax(text + 2, NULL, base);
    if (count == 0 || errno == ERANGE)
        return 0;
    hw_buf_printf(json, "%ju", value);
    return 2 + count;
}

static size_t scan_exponent(const char *text)
{
    if (text[0] != 'e' && text[0] != 'E')
        return 0;
    size_t start = 1U + (text[1] == '+' || text[1] == '-');
    size_t count = strspn(text + start, DIGITS);
    return count > 0 && count <= 9 ? start + count : 0;
}

static size_t scan_decimal(const char *text, hw_buf *json)
{
    const char *whole = text + (text[0] == '+' || text[0] == '-');
    const char *point = whole + strspn(whole, DIGITS);
    size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
    if (point == whole && decimals == 0)
        return 0;
    const char *exponent = point + (*point == '.') + decimals;
    size_t exponent_size = scan_exponent(exponent);

    whole += strspn(whole, "0");
    hw_buf_printf(json, "%s%s", text[0] == '-' ? "-" : "", whole == point ? "0" : "");
    hw_buf_add(json, whole, (size_t)(point - whole) + (decimals ? 1 + decimals : 0));
    hw_buf_add(json, exponent, exponent_size);
    return (size_t)(exponent - text) + exponent_size;
}

size_t hw_number_scan(const char *text, hw_buf *json)
{
    if (strncmp(text, "0x", 2) == 0)
        return scan_prefixed(text, 16, DIGITS "abcdefABCDEF", json);
    if (strncmp(text, "0o", 2) == 0)
        return scan_prefixed(text, 8, "01234567", json);
    return scan_decimal(text, json);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* Reads a number, and moves `*text` past it and the spaces around it. */
static int take_amount(const char **text, amount *out)
{
    HW_AUTO_BUF hw_buf number = { 0 };
    const char *start = skip_spaces(*text);
    size_t size = hw_number_scan(start, &number);
    if (size == 0 || number.failed)
        return number.failed ? -ENOMEM : -EINVAL;
    *text = skip_spaces(start + size);

    for (int decimals = 0; decimals <= MAX_DECIMALS; decimals++) {
        int64_t mantissa = 0;
        int rc = hw_decimal_to_fixed(number.data, decimals, &mantissa);
        if (rc == -EDOM)
            continue;
        *out = (amount){ mantissa, decimals };
        return rc < 0 || mantissa < 0 ? -ERANGE : 0;
    }
    return -ERANGE;
}

static int multiply(amount a, int64_t factor, int64_t *out)
{
    __int128 product = (__int128)a.mantissa * factor;
    for (int i = 0; i < a.decimals; i++)
        product /= 10;
    if (product > INT64_MAX)
        return -ERANGE;
    *out = (int64_t)product;
    return 0;
}

int hw_fixed_parse(const char *text, int scale, int64_t *out)
{
    amount a = { 0 };
    int rc = take_amount(&text, &a);
    if (rc < 0)
        return rc;
    if (*text || a.decimals > scale)
        return -EINVAL;
    int64_t factor = 1;
    for (int i = 0; i < scale; i++)
        factor *= 10;
    return multiply(a, factor, out);
}

/* Moves past a letter in either case. toupper() would depend on the locale. */
static bool take_letter(const char **text, char upper)
{
    bool found = **text == upper || **text == upper - 'A' + 'a';
    *text += found;
    return found;
}

/* Reads "m", "Mi", "MB", "MiB" and their like, or nothing. */
static int64_t take_size_unit(const char **text)
{
    for (const unit *u = size_units; u->factor > 1; u++) {
        if (take_letter(text, u->name[0])) {
            (void)take_letter(text, 'I');
            (void)take_letter(text, 'B');
            return u->factor;
        }
    }
    (void)take_letter(text, 'B');
    return 1;
}

int hw_size_parse(const char *text, int64_t *out_bytes)
{
    amount a = { 0 };
    int rc = take_amount(&text, &a);
    if (rc < 0)
        return rc;
    int64_t factor = take_size_unit(&text);
    if (*skip_spaces(text) || (factor == 1 && a.decimals > 0))
        return -EINVAL;
    return multiply(a, factor, out_bytes);
}

/* 0 if there is none. */
static int64_t take_time_unit(const char **text)
{
    size_t size = strspn(*text, LETTERS);
    for (size_t i = 0; i < HW_COUNT(time_units); i++) {
        if (strlen(time_units[i].name) == size && strncmp(*text, time_units[i].name, size) == 0) {
            *text = skip_spaces(*text + size);
            return time_units[i].factor;
        }
    }
    return 0;
}

int hw_duration_parse(const char *text, int64_t *out_ms)
{
    int64_t total = 0;
    int64_t previous = INT64_MAX;
    do {
        amount a = { 0 };
        int rc = take_amount(&text, &a);
        if (rc < 0)
            return rc;
        /* "1h30" could mean minutes or seconds, so only a lone number may lack its unit. */
        bool bare = !*text && previous == INT64_MAX;
        int64_t factor = bare ? HW_SECOND_MS : take_time_unit(&text);
        if (factor == 0 || factor >= previous)
            return -EINVAL;
        int64_t part = 0;
        if (multiply(a, factor, &part) < 0 || __builtin_add_overflow(total, part, &total))
            return -ERANGE;
        previous = factor;
    } while (*text);
    *out_ms = total;
    return 0;
}

/* In the largest unit that keeps it whole. */
static hw_quantity spell(int64_t value, const unit *u)
{
    while (u->factor > 1 && (value == 0 || value % u->factor != 0))
        u++;
    hw_quantity quantity;
    (void)snprintf(quantity.text, sizeof quantity.text, "%" PRId64 "%s", value / u->factor,
                   u->name);
    return quantity;
}

hw_quantity hw_size_text(int64_t bytes)
{
    return spell(bytes, size_units);
}

hw_quantity hw_duration_text(int64_t ms)
{
    return spell(ms, time_units);
}
