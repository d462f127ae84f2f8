#include "config/config.h"
#include "config/units.h"
#include "unit.h"

/* A row's name is the text to read. `want` is the value, or a negative errno. */
typedef struct quantity_case {
    const char *name;
    int64_t want;
} quantity_case;

static const quantity_case sizes[] = {
    { "4096", 4096 },
    { "100B", 100 },
    { "1k", 1024 },
    { "512m", 512 * HW_MIB },
    { "512MB", 512 * HW_MIB },
    { "512Mi", 512 * HW_MIB },
    { "0.5 GiB", 512 * HW_MIB },
    { ".5g", 512 * HW_MIB },
    { " 2 tb ", 2 * HW_TIB },
    { "1e3", 1000 },
    { "0.1k", 102 },
    { "8388607t", 8388607 * HW_TIB },
    { "8388608t", -ERANGE },
    { "99999999999999999999", -ERANGE },
    { "1e999999999", -ERANGE },
    { "1e-999999999", -ERANGE },
    { "-1", -ERANGE },
    { "1.5", -EINVAL },
    { "1,5g", -EINVAL },
    { "1gg", -EINVAL },
    { "1 g b", -EINVAL },
    { "g", -EINVAL },
    { "", -EINVAL },
};

static const quantity_case durations[] = {
    { "90", 90000 },
    { "0.25", 250 },
    { "90s", 90000 },
    { "500ms", 500 },
    { "1.5m", 90000 },
    { "1h", HW_HOUR_MS },
    { "7d", 7 * HW_DAY_MS },
    { "1h30m", 90 * HW_MINUTE_MS },
    { "1h 05m 1s", 3901000 },
    { "0.30000000000000004", 300 },
    { "999999999999999999d", -ERANGE },
    { "106751991167d23h", -ERANGE },
    { "-5s", -ERANGE },
    { "1h-5m", -ERANGE },
    { "1h30", -EINVAL },
    { "30m1h", -EINVAL },
    { "1s1s", -EINVAL },
    { "5M", -EINVAL },
    { "5 minutes", -EINVAL },
    { "s", -EINVAL },
    { "", -EINVAL },
};

static const quantity_case thousandths[] = {
    { "2", 2000 },
    { "0.5", 500 },
    { "1.2500", 1250 },
    { "+3", 3000 },
    { "0x10", 16000 },
    { "0o17", 15000 },
    { "010", 10000 },
    { "0.0001", -EINVAL },
    { "0x", -EINVAL },
    { "2 cores", -EINVAL },
    { "999999999999999999", -ERANGE },
};

static void test_size(void **state)
{
    const quantity_case *c = *state;
    int64_t bytes = 0;
    int rc = hw_size_parse(c->name, &bytes);
    assert_int_equal(rc < 0 ? rc : bytes, c->want);
    if (rc == 0) {
        assert_int_equal(hw_size_parse(hw_size_text(c->want).text, &bytes), 0);
        assert_int_equal(bytes, c->want);
    }
}

static void test_duration(void **state)
{
    const quantity_case *c = *state;
    int64_t ms = 0;
    int rc = hw_duration_parse(c->name, &ms);
    assert_int_equal(rc < 0 ? rc : ms, c->want);
    if (rc == 0) {
        assert_int_equal(hw_duration_parse(hw_duration_text(c->want).text, &ms), 0);
        assert_int_equal(ms, c->want);
    }
}

static void test_fixed(void **state)
{
    const quantity_case *c = *state;
    int64_t value = 0;
    int rc = hw_fixed_parse(c->name, 3, &value);
    assert_int_equal(rc < 0 ? rc : value, c->want);
}

static const struct spelling_case {
    const char *name;
    hw_quantity (*spell)(int64_t);
    int64_t value;
} spellings[] = {
    { "16MiB", hw_size_text, 16 * HW_MIB }, { "1536MiB", hw_size_text, 1536 * HW_MIB },
    { "1000B", hw_size_text, 1000 },        { "0B", hw_size_text, 0 },
    { "90s", hw_duration_text, 90000 },     { "2m", hw_duration_text, 120000 },
    { "1500ms", hw_duration_text, 1500 },
};

static void test_spelling(void **state)
{
    const struct spelling_case *c = *state;
    assert_string_equal(c->spell(c->value).text, c->name);
}

int main(void)
{
    return RUN_TABLE(test_size, sizes) | RUN_TABLE(test_duration, durations) |
           RUN_TABLE(test_fixed, thousandths) | RUN_TABLE(test_spelling, spellings);
}
