#include "agent/prompt.h"
#include "unit.h"

#define PY(code) "```python\n" code "\n```\n"
#define PROGRAM HW_INTENT_PROGRAM
#define SEVERAL HW_INTENT_SEVERAL

static const struct intent_case {
    const char *name, *reply;
    hw_intent intent;
    const char *text;
} cases[] = {
    { "a fence among prose", "Here:\n" PY("x = 1\ny = 2") "Done.", PROGRAM, "x = 1\ny = 2" },
    { "py, in capitals", "```PY\nx = 1\n```", PROGRAM, "x = 1" },
    { "no language", "```\nx = 1\n```", PROGRAM, "x = 1" },
    { "tildes", "~~~python\nx = 1\n~~~", PROGRAM, "x = 1" },
    { "CRLF", "```python\r\nx = 1\r\ny = 2\r\n```\r\n", PROGRAM, "x = 1\r\ny = 2" },
    { "a lone CR makes no line blank", PY("\rif x:\n    y()"), PROGRAM, "\rif x:\n    y()" },
    { "a fence that starts mid-line", "Sure: " PY("x = 1"), PROGRAM, "x = 1" },
    { "one that ends mid-line", "```python\nf(1)```\n", PROGRAM, "f(1)" },
    { "in a list", "1. Run:\n   ```python\n   if x:\n       y()\n   ```", PROGRAM,
      "if x:\n    y()" },
    { "a longer fence holds a shorter", "````python\ns = 1\n```\n````", PROGRAM, "s = 1\n```" },
    { "a fence in a string", PY("s = '''\n```\n'''\nf(s)"), PROGRAM, "s = '''\n```\n'''\nf(s)" },
    { "a lone triple quote", PY("s = \"'''\""), PROGRAM, "s = \"'''\"" },
    { "sample output is not code", PY("f()") "Output:\n```\n42\n```", PROGRAM, "f()" },
    { "nor is another language", "```sh\npip install x\n```\n" PY("f()"), PROGRAM, "f()" },
    { "the same program twice", PY("f()") PY("f()"), PROGRAM, "f()" },

    { "code tags", "Thought: go.\n<code>\nx = 1\n</code>", PROGRAM, "x = 1" },
    { "code tags on one line", "<code>f(1)</code>", PROGRAM, "f(1)" },
    { "a fence in code tags", "<code>\n" PY("f()") "</code>", PROGRAM, "f()" },
    { "a name in a sentence", "I use <code>f</code> here.\n<code>\nf()\n</code>", PROGRAM, "f()" },
    { "a program that prints HTML", "<code>\npay()\np('</code>')\n</code>", PROGRAM,
      "pay()\np('</code>')" },

    { "a bare call", "\nfinal_answer(3)\n", PROGRAM, "final_answer(3)" },
    { "a bare import, after a comment", "# sum\nimport os", PROGRAM, "# sum\nimport os" },
    { "a bare assignment", "a, b = 1, 2", PROGRAM, "a, b = 1, 2" },
    { "a bare annotated one", "n: int = 1", PROGRAM, "n: int = 1" },
    { "a bare method", "os.system('x')", PROGRAM, "os.system('x')" },

    { "a draft in reasoning", "<think>\n" PY("pay(1)") "</think>\n" PY("f()"), PROGRAM, "f()" },
    { "reasoning without its opening", PY("pay(1)") "</think>\n\n" PY("f()"), PROGRAM, "f()" },
    { "bare code after reasoning", "<thinking>hm</thinking>f()", PROGRAM, "f()" },
    { "those tags in a program", PY("s = '''\n</think>\n'''"), PROGRAM, "s = '''\n</think>\n'''" },
    { "only reasoning", "<think>\n" PY("pay(1)") "</think>", HW_INTENT_NONE, "" },
    { "reasoning that never ends", "<think>\n" PY("pay(1)"), HW_INTENT_NONE, "" },

    { "a search", "Let me see. <search> refund order </search>", HW_INTENT_SEARCH, "refund order" },
    { "a program beats a search", "<search>x</search>\n" PY("f()"), PROGRAM, "f()" },

    { "nothing", "", HW_INTENT_NONE, "" },
    { "prose", "Sorry, I can't (yet).", HW_INTENT_NONE, "Sorry, I can't (yet)." },
    { "prose under a heading", "# Plan\nI will pay.", HW_INTENT_NONE, "# Plan\nI will pay." },
    { "an empty block", "```python\n\n```", HW_INTENT_NONE, "```python\n\n```" },
    { "a fence with no end", "```python\npay(1)\npay(", HW_INTENT_UNCLOSED, "" },
    { "a second one with no end", PY("pay(1)") "```python\nf(", HW_INTENT_UNCLOSED, "" },
    { "a tag with no end", "<code>\npay(1)", HW_INTENT_UNCLOSED, "" },
    { "two programs", PY("pay(1)") "Better:\n" PY("pay(2)"), SEVERAL, "" },

    { "pieces", PY("import json") "Next:\n" PY("o = get()\npay(o)") PY("json.dumps(get(o))"),
      PROGRAM, "import json\n\no = get()\npay(o)\n\njson.dumps(get(o))" },
    { "a function, and its use", PY("def main():\n  pay(1)") PY("main()"), PROGRAM,
      "def main():\n  pay(1)\n\nmain()" },
    { "a draft, and the final one",
      PY("o = pay(1)\nfinal_answer(o)") "Wait:\n" PY("o = pay(2)\nfinal_answer(o)"), PROGRAM,
      "o = pay(2)\nfinal_answer(o)" },
    { "pieces, and then the whole", PY("o = get()") PY("# Pay\npay(o)") PY("o = get()\npay(o)"),
      PROGRAM, "o = get()\npay(o)" },
    { "a piece that is corrected", PY("o = get()\npay(o, 1)") PY("pay(o, 2)"), SEVERAL, "" },
    { "a change by name", PY("o = get()\npay(o)") PY("call_tool('pay', o)"), SEVERAL, "" },
    { "a piece that is taken back", PY("o = get()\npay(o)") "Actually, no.\n" PY("final_answer(o)"),
      SEVERAL, "" },
    { "a check is not skipped", PY("if get():\n  final_answer(0)") PY("pay(1)\nfinal_answer(1)"),
      SEVERAL, "" },
    { "an offer is not taken up",
      PY("final_answer(pay(1))") "If you want to pay all:\n" PY("final_answer(pay(9))"), SEVERAL,
      "" },
    { "a change is not skipped", PY("pay(1)") PY("pay(2)\nfinal_answer('both')"), SEVERAL, "" },
    { "a made-up observation", PY("o = get()") "It gave 7.\n" PY("final_answer(7)  # o"), SEVERAL,
      "" },
    { "a correction of the answer alone", PY("o = pay(1)\nfinal_answer(1)") PY("final_answer(o)"),
      SEVERAL, "" },
};

static hw_intent read_intent(const char *reply, hw_buf *out)
{
    HW_AUTO(hw_json) *tools = NULL;
    assert_int_equal(hw_json_parse_text("[{\"function\": \"get\", \"effect\": \"read\"},"
                                        " {\"function\": \"pay\", \"effect\": \"write\"}]",
                                        &tools, NULL),
                     0);
    return hw_intent_read(reply, tools, false, out);
}

static void test_intent(void **state)
{
    const struct intent_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    assert_int_equal(read_intent(c->reply, &text), c->intent);
    assert_string_equal(hw_buf_text(&text), c->text);

    /* However it is cut, reading stays within it. */
    for (size_t size = 0; size < strlen(c->reply); size++) {
        HW_AUTO_FREE char *part = strndup(c->reply, size);
        HW_AUTO_BUF hw_buf found = { 0 };
        (void)read_intent(part, &found);
        assert_true(found.size <= size);
    }
}

static const struct flood_case {
    const char *name, *text;
} floods[] = {
    { "searches", "<search>" },
    { "tags", "a <code>" },
    { "fences", "a ``` " },
    { "blocks", PY("x = 1") PY("x") },
};

static void test_a_flood_of_openings_is_given_up_on(void **state)
{
    const struct flood_case *c = *state;
    HW_AUTO_BUF hw_buf reply = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    for (int i = 0; i < 1000; i++)
        hw_buf_add_text(&reply, c->text);
    assert_int_equal(read_intent(hw_buf_text(&reply), &text), SEVERAL);
}

int main(void)
{
    return RUN_TABLE(test_intent, cases) +
           RUN_TABLE(test_a_flood_of_openings_is_given_up_on, floods);
}
