#include "base/text.h"
#include "unit.h"

static const struct utf8_case {
    const char *name;
    const char *text;
    size_t valid, whole;
} encodings[] = {
    { "every length", "aé€😀", 10, 10 },        { "cut short", "a\xF0\x9F\x98", 1, 1 },
    { "a stray continuation", "a\x80", 1, 2 }, { "overlong", "\xE0\x80\xAF", 0, 3 },
    { "a surrogate", "\xED\xA0\x80", 0, 3 },   { "past U+10FFFF", "\xF4\x90\x80\x80", 0, 4 },
};

static void test_encoding(void **state)
{
    const struct utf8_case *c = *state;
    assert_int_equal(hw_utf8_valid_size(c->text, strlen(c->text)), c->valid);
    assert_int_equal(hw_utf8_whole_size(c->text, strlen(c->text)), c->whole);
}

/* The input is given as code points, so that this file holds no invisible ones. */
static const struct escape_case {
    const char *name;
    uint32_t text[5];
    const char *as_output; /* NULL: unchanged */
    const char *as_line;
} escapes[] = {
    { "letters", { 'a', 0xE9, 0x5D0, 0x1F600 }, NULL, "aé\u05D0😀" },
    { "a terminal sequence", { 0x1B, '[', '2', 'J' }, "\\u001b[2J", "\\u001b[2J" },
    { "other controls", { 8, 0x7F, 0x9B }, "\\u0008\\u007f\\u009b", "\\u0008\\u007f\\u009b" },
    { "a line ending", { '\t', '\r', '\n' }, NULL, "\\u0009\\r\\n" },
    { "a lone carriage return", { 'a', '\r', 'b' }, "a\\rb", "a\\rb" },
    { "an override", { 0x202E }, "\\u202e", "\\u202e" },
    { "an isolate and marks",
      { 0x2066, 0x200F, 0x61C },
      "\\u2066\\u200f\\u061c",
      "\\u2066\\u200f\\u061c" },
    { "a line separator", { 0x2028 }, "\\u2028", "\\u2028" },
    { "a joiner", { 0x200D }, NULL, "\\u200d" },
    { "a tag character", { 0xE0041 }, NULL, "\\udb40\\udc41" },
};

static void expect_escaped(const hw_buf *text, hw_escape mode, const char *want)
{
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_text_escape(&shown, text->data, text->size, mode);
    assert_string_equal(hw_buf_text(&shown), want);
}

static void test_escape(void **state)
{
    const struct escape_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    for (const uint32_t *point = c->text; *point; point++)
        hw_utf8_encode(&text, *point);
    expect_escaped(&text, HW_ESCAPE_OUTPUT, c->as_output ? c->as_output : hw_buf_text(&text));
    expect_escaped(&text, HW_ESCAPE_LINE, c->as_line);
}

static void test_raw_bytes_are_spelt_out(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add(&text, "\0\x9B\xC3", 3);
    expect_escaped(&text, HW_ESCAPE_OUTPUT, "\\u0000\\x9b\\xc3");
}

static const struct mark_case {
    const char *name;
    const char *bytes;
    size_t size;
    const char *want; /* NULL: refused */
} marks[] = {
    { "none", "é", 2, "é" },
    { "UTF-8", "\xEF\xBB\xBFé", 5, "é" },
    { "only a mark", "\xEF\xBB\xBF", 3, "" },
    { "little-endian UTF-16", "\xFF\xFE\xE9\0", 4, NULL },
    { "UTF-16 without a mark", "a\0", 2, NULL },
    { "Latin-1", "caf\xE9", 4, NULL },
};

static void test_mark(void **state)
{
    const struct mark_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add(&text, c->bytes, c->size);
    assert_int_equal(hw_text_decode(&text, NULL), c->want ? 0 : -EINVAL);
    if (c->want)
        assert_string_equal(hw_buf_text(&text), c->want);
}

static void test_nearest_ignores_case(void **state)
{
    (void)state;
    hw_nearest nearest = { .word = "MEMROY" };
    hw_nearest_offer(&nearest, "network");
    hw_nearest_offer(&nearest, "memory");
    hw_nearest_offer(&nearest, "MEMBERSHIP");
    assert_string_equal(nearest.best, "memory");
}

int main(void)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_raw_bytes_are_spelt_out),
        cmocka_unit_test(test_nearest_ignores_case),
    };
    return RUN_TABLE(test_encoding, encodings) + RUN_TABLE(test_escape, escapes) +
           RUN_TABLE(test_mark, marks) + cmocka_run_group_tests(others, NULL, NULL);
}
