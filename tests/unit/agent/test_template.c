#include "agent/prompt.h"
#include "unit.h"

static const struct fill_case {
    const char *name, *text, *want;
} fills[] = {
    { "text and numbers", "{{word}} {{n}}.", "hi 0." },
    { "what is filled in stays text", "{{trap}}\n", "{{word}}\n{{?no}}x\n" },
    { "kept lines", "{{?word}}a\n{{?n}}b\n{{!no}}c\n{{!absent}}d\n", "a\nb\nc\nd\n" },
    { "dropped lines", "{{?no}}a\n{{?empty}}b\n{{?absent}}c\n{{!word}}d\ne", "e" },
    { "every condition must hold", "{{?word}}{{?no}}a\n{{?word}}{{!no}}b\n", "b\n" },
};

static void test_fill(void **state)
{
    const struct fill_case *c = *state;
    HW_AUTO(hw_json) *values = parse_json("{\"word\": \"hi\", \"n\": 0, \"no\": false, "
                                          "\"empty\": \"\", \"trap\": \"{{word}}\\n{{?no}}x\"}");
    HW_AUTO_BUF hw_buf out = { 0 };
    hw_template_expand(&out, c->text, values);
    assert_string_equal(hw_buf_text(&out), c->want);
}

static const struct trim_case {
    const char *name, *text;
    size_t limit;
    const char *want;
} trims[] = {
    { "what fits is whole", "abcdef\n", 6, "abcdef" },
    { "the head and the tail are kept", "abcdefgh", 4, "ab\n[4 bytes left out]\ngh" },
    { "no character is split", "aé123éz", 4, "a\n[5 bytes left out]\néz" },
};

static void test_trim(void **state)
{
    const struct trim_case *c = *state;
    HW_AUTO(hw_json) *values = hw_json_new_object();
    hw_template_put(values, "text", c->text, c->limit);
    assert_string_equal(hw_json_get_text(values, "text", ""), c->want);
}

int main(void)
{
    return RUN_TABLE(test_fill, fills) | RUN_TABLE(test_trim, trims);
}
