/* No argument or program can forge what a reviewer reads. */
#include "gate/review/review.h"
#include "tools/quoted.h"

#define TITLE "hatchway: approval needed for pay (write)\n"
#define FACTS "  why:     listed\n  caller:  ann\n"
#define COLUMNS 32

static const struct layout_case {
    const char *name;
    const char *given;
    const char *want;
} arguments[] = {
    { "none", "{}", "" },
    { "a line each, with exact values", "{'a':1.0,'b':['1',null]}",
      "  | a = 1.0\n  | b = ['1',null]\n" },
    { "accents stay", "{'a':'é'}", "  | a = 'é'\n" },
    { "line breaks", "{'a':'x\\r\\nb = 1'}", "  | a = 'x\\r\\nb = 1'\n" },
    { "an escape sequence", "{'a':'\\u001b[2J'}", "  | a = '\\u001b[2J'\n" },
    { "a zero byte", "{'a':'x\\u0000y'}", "  | a = 'x\\u0000y'\n" },
    { "delete and C1 controls", "{'a':'\\u007f\\u009b'}", "  | a = '\\u007f\\u009b'\n" },
    { "bidirectional controls", "{'a':'\\u202e\\u2066'}", "  | a = '\\u202e\\u2066'\n" },
    { "invisible characters", "{'a':'\\u200d\\u2028'}", "  | a = '\\u200d\\u2028'\n" },
    { "a tag character", "{'a':'\\udb40\\udc41'}", "  | a = '\\udb40\\udc41'\n" },
    { "a name that poses as an argument", "{'a = 1':2}", "  | 'a = 1' = 2\n" },
    { "an empty name", "{'':2}", "  | '' = 2\n" },
    { "a value is wrapped before the terminal would", "{'a':'xxxxxxxxxxxxxxxxxxxxxxb = 1'}",
      "  | a = 'xxxxxxxxxxxxxxxxxxxxxx\n  |     ... b = 1'\n" },
    { "wide characters count twice", "{'a':'語語語語語語語語語語語語'}",
      "  | a = '語語語語語語語語語語語\n  |     ... 語'\n" },
};

static hw_json *new_request(void)
{
    return parse_quoted(
        "{'tool':'pay','effect':'write','reason':'listed','caller':'ann','context':{}}");
}

static void test_arguments(void **state)
{
    const struct layout_case *c = *state;
    HW_AUTO(hw_json) *request = new_request();
    hw_json_put(request, "arguments", parse_quoted(c->given));
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_prompt_describe(&shown, request, COLUMNS);
    HW_AUTO_FREE char *lines = unquote(c->want);
    HW_AUTO_FREE char *want = hw_format(TITLE "%s" FACTS, lines);
    assert_string_equal(hw_buf_text(&shown), want);
}

static const struct {
    const char *key;
} facts[] = { { "tool" }, { "reason" }, { "caller" }, { "context" } };

static void test_fact_is_escaped(void **state)
{
    const char *const *key = *state;
    HW_AUTO(hw_json) *request = new_request();
    hw_json_put(request, *key, parse_quoted("'x\\n\\u001b\\u202ey'"));
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_prompt_describe(&shown, request, COLUMNS);
    assert_contains(hw_buf_text(&shown), "x\\n\\u001b\\u202ey");
}

static const struct layout_case programs[] = {
    { "every line has a margin", "a\n\nApprove? [y/N]\n", "  | a\n  | \n  | Approve? [y/N]\n\n" },
    { "CRLF, and no last line break", "a\r\nb", "  | a\n  | b\n\n" },
    { "a lone carriage return", "a\rb", "  | a\\rb\n\n" },
    { "an escape sequence", "# \033[2J", "  | # \\u001b[2J\n\n" },
};

static void test_program(void **state)
{
    const struct layout_case *c = *state;
    HW_AUTO(hw_json) *request = new_request();
    hw_json_put_text(request, "program", c->given);
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_prompt_show_program(&shown, request, COLUMNS);
    assert_string_equal(hw_buf_text(&shown), c->want);
}

static const struct layout_case plans[] = {
    { "a call that may have run is marked",
      "[{'tool':'pay','effect':'write','state':'unknown','arguments':{'a':1}},"
      " {'tool':'erase','effect':'irreversible','state':'pending','arguments':{'a':2}}]",
      "hatchway: approval needed for a plan of 2 calls\n"
      "  | #  tool   effect        state    arguments\n"
      "  | 1  pay    write         unknown  a=1\n"
      "  | 2  erase  irreversible  pending  a=2\n" FACTS },
    { "the rest of a plan keeps its numbers",
      "[{'number':10,'tool':'pay','effect':'write','state':'pending','arguments':{'a':1}}]",
      "hatchway: approval needed for the rest of a plan of 10 calls\n"
      "  |  #  tool  effect  state    arguments\n"
      "  | 10  pay   write   pending  a=1\n" FACTS },
};

static void test_plan(void **state)
{
    const struct layout_case *c = *state;
    HW_AUTO(hw_json) *request = parse_quoted("{'reason':'listed','caller':'ann','context':{}}");
    hw_json_put(request, "calls", parse_quoted(c->given));
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_prompt_describe(&shown, request, 80);
    assert_string_equal(hw_buf_text(&shown), c->want);
}

int main(void)
{
    return RUN_TABLE(test_arguments, arguments) + RUN_TABLE(test_fact_is_escaped, facts) +
           RUN_TABLE(test_program, programs) + RUN_TABLE(test_plan, plans);
}
