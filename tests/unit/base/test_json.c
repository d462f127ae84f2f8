#include "unit.h"

typedef struct text_case {
    const char *name;
    const char *text;
    const char *want;
} text_case;

/* A NULL `want` means the same text again. */
static const text_case round_trips[] = {
    { "an integer past 2^53", "9007199254740993", NULL },
    { "a whole float", "1.0", NULL },
    { "seventeen digits", "0.30000000000000004", NULL },
    { "beyond a double", "1e400", NULL },
    { "negative zero", "-0.0", NULL },
    { "U+0000 in a string", "\"/safe\\u0000/../etc\"", NULL },
    { "U+0000 in keys", "{\"a\\u0000b\":1,\"a\\u0000c\":2,\"a\":3}", NULL },
    { "key order", "{\"b\":[true,false,null],\"a\":{}}", NULL },
    { "escapes", "\"\\\"\\\\\\b\\f\\n\\r\\t\\u001b\"", NULL },
    { "a surrogate pair", "\"\\ud83d\\uDE00\\/\"", "\"😀/\"" },
    { "space", "\t[ 1 ,\r\n2 ] ", "[1,2]" },
};

static void test_round_trip(void **state)
{
    const text_case *c = *state;
    HW_AUTO(hw_json) *json = parse_json(c->text);
    HW_AUTO(hw_json) *copy = hw_json_copy(json);
    HW_AUTO_FREE char *text = hw_json_print(copy);
    assert_string_equal(text, c->want ? c->want : c->text);
}

static const text_case refusals[] = {
    { "nothing", "", "line 1…ends" },
    { "half a text", "{\"a\": [1,", "ends too early" },
    { "half an escape", "\"\\u12", "line 1" },
    { "a duplicate key", "{\"a\":1,\n\"b\":2,\n\"a\":3}", "line 3: duplicate key 'a'" },
    { "a duplicate key in disguise", "[{\"a\":1,\"\\u0061\":2}]", "duplicate key" },
    { "invalid UTF-8", "\"\xff\"", "not valid UTF-8" },
    { "an overlong U+0000", "\"\xC0\x80\"", "not valid UTF-8" },
    { "a lone high surrogate", "\"\\ud83d\"", "lone surrogate" },
    { "a lone low surrogate", "\"\\ude00\"", "lone surrogate" },
    { "a raw line break", "\"a\nb\"", "line break" },
    { "an unknown escape", "\"\\x41\"", "unknown escape" },
    { "a leading zero", "01", "value" },
    { "a bare point", "1.", "value" },
    { "an endless exponent", "1e9999999999", "value" },
    { "NaN", "[NaN]", "NaN and Infinity" },
    { "infinity", "-Infinity", "NaN and Infinity" },
    { "text after the value", "{} x", "text follows" },
    { "a trailing comma", "[1,\n]", "line 1…comma" },
    { "a bare key", "{a:1}", "double quotes" },
};

/* From a block of the exact size, so that the sanitizer sees any read past the end. */
static int parse_exactly(const char *text, size_t size, const hw_json_limits *limits, hw_error *err)
{
    HW_AUTO_FREE char *block = malloc(size ? size : 1);
    assert_non_null(block);
    memcpy(block, text, size);
    HW_AUTO(hw_json) *json = NULL;
    int rc = hw_json_parse(block, size, limits, &json, err);
    assert_int_equal(json != NULL, rc == 0);
    return rc;
}

static void test_refusal(void **state)
{
    const text_case *c = *state;
    hw_error err;
    assert_int_equal(parse_exactly(c->text, strlen(c->text), NULL, &err), -EINVAL);
    assert_contains(err.message, c->want);
}

static void test_every_prefix_is_refused(void **state)
{
    (void)state;
    static const char text[] = "{\"a\":[-1.5e+3,true,null,\"é\\n\\ud83d\\ude00\"]}";
    for (size_t size = 0; size <= sizeof text; size++)
        assert_int_equal(parse_exactly(text, size, NULL, NULL), size == strlen(text) ? 0 : -EINVAL);
}

static const struct limit_case {
    const char *name;
    const char *text;
    hw_json_limits limits;
    int want;
} limits[] = {
    { "at both limits", "[{\"a\":1}]", { 2, 3 }, 0 },
    { "too deep", "[{\"a\":[]}]", { 2, 9 }, -E2BIG },
    { "too many", "[1,2,3]", { 2, 3 }, -E2BIG },
};

static void test_limit(void **state)
{
    const struct limit_case *c = *state;
    assert_int_equal(parse_exactly(c->text, strlen(c->text), &c->limits, NULL), c->want);
}

static void test_depth_is_limited_by_default(void **state)
{
    (void)state;
    static char text[100000];
    memset(text, '[', sizeof text);
    assert_int_equal(parse_exactly(text, sizeof text, NULL, NULL), -E2BIG);
}

static const struct equality {
    const char *name;
    const char *a, *b;
    int want;
} equalities[] = {
    { "number spelling", "100", "1.0E+2", 1 },
    { "key order", "{\"a\":[0],\"b\":1}", "{\"b\":1.0,\"a\":[-0]}", 1 },
    { "item order", "[1,2]", "[2,1]", 0 },
    { "neighbours past 2^53", "9007199254740992", "9007199254740993", 0 },
    { "a number and its text", "1", "\"1\"", 0 },
    { "booleans", "true", "false", 0 },
    { "text after U+0000", "{\"a\\u0000b\":1}", "{\"a\\u0000c\":1}", 0 },
    { "punctuation in a key", "{\"a\\\":1,\\\"b\":2}", "{\"a\":1,\"b\":2}", 0 },
};

static void test_equality(void **state)
{
    const struct equality *c = *state;
    HW_AUTO(hw_json) *a = parse_json(c->a);
    HW_AUTO(hw_json) *b = parse_json(c->b);
    HW_AUTO_BUF hw_buf left = { 0 };
    HW_AUTO_BUF hw_buf right = { 0 };
    hw_json_canonical(&left, a);
    hw_json_canonical(&right, b);
    assert_int_equal(hw_json_equal(a, b), c->want);
    assert_int_equal(strcmp(hw_buf_text(&left), hw_buf_text(&right)) == 0, c->want);
}

static void test_lookup_heeds_case_and_knows_lines(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *json = parse_json("{\"AMOUNT\":1,\n\"amount\":\n900}");
    assert_int_equal(hw_json_int(hw_json_get(json, "amount"), -1), 900);
    assert_int_equal(hw_json_line(hw_json_get(json, "amount")), 2);
    assert_null(hw_json_get(hw_json_get(json, "Amount"), "deeper"));
}

static void test_building(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *shared = parse_json("[1]");
    HW_AUTO(hw_json) *json = hw_json_new_object();
    hw_json_put_int(json, "a", 1);
    hw_json_put(json, "b", hw_json_new_fixed(-50, 3));
    hw_json_put(json, "c", hw_json_new_bytes("x\0\xff", 3));
    hw_json_put(json, "d", hw_json_borrow(shared));
    hw_json_put_text(json, "e", NULL);
    hw_json_put_bool(json, "f", true);
    hw_json_put_int(json, "a", INT64_MIN);
    hw_json_free(hw_json_take(json, "f"));
    HW_AUTO_FREE char *text = hw_json_print(json);
    assert_string_equal(text, "{\"a\":-9223372036854775808,\"b\":-0.05,\"c\":\"x\\u0000\uFFFD\","
                              "\"d\":[1],\"e\":null}");
}

static void test_a_tree_with_a_lost_value_never_prints(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *json = hw_json_new_object();
    hw_json_append(hw_json_put(json, "list", hw_json_new_array()), NULL);
    assert_false(hw_json_is_whole(json));
    assert_null(hw_json_print(json));
    assert_null(hw_json_copy(json));
}

static void assert_members(const hw_json *object, const int64_t *want, size_t count)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        HW_AUTO_FREE char *key = hw_format("k%zu", i);
        assert_int_equal(hw_json_int(hw_json_get(object, key), 0), want[i]);
        present += want[i] != 0;
    }
    assert_int_equal(hw_json_count(object), present);
    assert_int_equal(hw_json_count_values(object), present + 1);
}

static void test_a_large_object_agrees_with_an_array_through_every_change(void **state)
{
    (void)state;
    int64_t want[500] = { 0 };
    unsigned seed = 1;
    HW_AUTO(hw_json) *object = hw_json_new_object();
    for (int64_t step = 1; step <= 20000; step++) {
        size_t i = (size_t)rand_r(&seed) % HW_COUNT(want);
        HW_AUTO_FREE char *key = hw_format("k%zu", i);
        want[i] = rand_r(&seed) % 4 < (step / 2000 % 2 ? 3 : 1) ? 0 : step;
        if (want[i])
            hw_json_put_int(object, key, step);
        else
            hw_json_free(hw_json_take(object, key));
        if (step % 250)
            continue;
        HW_AUTO(hw_json) *view = hw_json_borrow(object);
        HW_AUTO(hw_json) *copy = hw_json_copy(view);
        assert_members(object, want, HW_COUNT(want));
        assert_members(view, want, HW_COUNT(want));
        assert_members(copy, want, HW_COUNT(want));
        assert_int_equal(hw_json_equal(object, copy), 1);
    }
}

static void test_a_duplicate_is_found_in_an_object_of_any_size(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf members = { 0 };
    for (int count = 1; count < 140; count++) {
        hw_buf_printf(&members, "\"%d\":0,", count);
        HW_AUTO_FREE char *text = hw_format("{%s\"%d\":1}", members.data, count / 2 + 1);
        hw_json *json = NULL;
        hw_error err;
        assert_int_equal(hw_json_parse_text(text, &json, &err), -EINVAL);
        assert_contains(err.message, "duplicate key");
    }
}

int main(void)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_every_prefix_is_refused),
        cmocka_unit_test(test_depth_is_limited_by_default),
        cmocka_unit_test(test_lookup_heeds_case_and_knows_lines),
        cmocka_unit_test(test_building),
        cmocka_unit_test(test_a_large_object_agrees_with_an_array_through_every_change),
        cmocka_unit_test(test_a_duplicate_is_found_in_an_object_of_any_size),
        cmocka_unit_test(test_a_tree_with_a_lost_value_never_prints),
    };
    return RUN_TABLE(test_round_trip, round_trips) + RUN_TABLE(test_refusal, refusals) +
           RUN_TABLE(test_limit, limits) + RUN_TABLE(test_equality, equalities) +
           cmocka_run_group_tests(others, NULL, NULL);
}
