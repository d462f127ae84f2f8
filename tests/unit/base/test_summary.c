#include <string.h>

#include "base/json/summary.h"
#include "unit.h"

static const struct shape_case {
    const char *name, *json, *want;
} shapes[] = {
    { "rows", "[{\"a\":1,\"b c\":[]},{\"a\":\"]\",\"b c\":{}}]",
      "a table of 2 rows and 2 columns (a, \"b c\")" },
    { "a row with one more key", "[{\"a\":1},{\"a\":1,\"b\":2}]", "a list of 2 items" },
    { "a row with one less", "[{\"a\":1,\"b\":2},{\"a\":1}]", "a list of 2 items" },
    { "one that is no row", "[{\"a\":1},[\"a\"]]", "a list of 2 items" },
    { "nothing", " [ ] ", "a list of 0 items" },
    { "an object", "{ \"a\" : \"\\\\\" , \"\\\"\" : 2 }", "an object of 2 members" },
    { "text", "\"é\\n\\u0001\\\\n\"", "text of 5 characters in 2 lines" },
    { "base64", "\"aGk=\"", "base64 of 2 bytes" },
    { "no text", "\"\"", "text of 0 characters" },
};

static void test_shape(void **state)
{
    const struct shape_case *c = *state;
    HW_AUTO_BUF hw_buf shape = { 0 };
    hw_summary_add_shape(&shape, c->json);
    assert_string_equal(hw_buf_text(&shape), c->want);
}

/* The arguments are head, `count` times piece, and tail. */
static const struct summary_case {
    const char *name;
    const char *head, *piece;
    size_t count;
    const char *tail;
    const char *want; /* among its lines; NULL if it is to be shown whole */
} summaries[] = {
    { "at the limit", "{\"a\":\"", "x", HW_LARGE_ARGUMENT - 2, "\"}", NULL },
    { "past it", "{\"a\":\"", "x", HW_LARGE_ARGUMENT - 1, "\"}", "\na: 7,633 bytes NOT SHOWN\n" },
    { "a small member beside a large one", "{\"m\":{\"a\":1,\"b\":2,\"c\":3,\"body\":\"", "x", 9000,
      "\",\"bcc\":\"eve\",\"x\":1,\"y\":2}}", "\nm.bcc = \"eve\"\n" },
    { "a small item beside a large one", "{\"m\":[1,2,3,[\"", "x", 9000, "\",\"eve\"],5,6]}",
      "\nm[3][1] = \"eve\"\n" },
    { "a long list", "{\"a b\":[", "0,", 9000, "7]}",
      "\n\"a b\": 8,996 items NOT SHOWN\n\"a b\"[8999] = 0\n\"a b\"[9000] = 7\n" },
    { "a cut between characters", "{\"a\":\"", "é", 9000, "\"}", "é...\n" },
};

static void test_summary(void **state)
{
    const struct summary_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, c->head);
    for (size_t i = 0; i < c->count; i++)
        hw_buf_add_text(&text, c->piece);
    hw_buf_add_text(&text, c->tail);
    HW_AUTO(hw_json) *arguments = parse_json(text.data);
    HW_AUTO(hw_json) *entries = hw_summaries_of(arguments);
    assert_int_equal(hw_json_count(entries), c->want != NULL);
    HW_AUTO_BUF hw_buf lines = { 0 };
    HW_JSON_EACH (line, hw_json_get(hw_json_first(entries), "lines")) {
        hw_summary_add_line(&lines, line);
        hw_buf_add_char(&lines, '\n');
    }
    assert_contains(hw_buf_text(&lines), c->want ?: "");
}

int main(void)
{
    return RUN_TABLE(test_shape, shapes) + RUN_TABLE(test_summary, summaries);
}
