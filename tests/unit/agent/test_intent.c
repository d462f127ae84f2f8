#include "agent/intent.h"
#include "unit.h"

#define PY(code) "```python\n" code "\n```\n"
#define PROGRAM HW_INTENT_PROGRAM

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
    { "a fence that starts mid-line", "Sure: " PY("x = 1"), PROGRAM, "x = 1" },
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
    { "two programs", PY("pay(1)") "Better:\n" PY("pay(2)"), HW_INTENT_SEVERAL, "" },
};

static void test_intent(void **state)
{
    const struct intent_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    assert_int_equal(hw_intent_read(c->reply, &text), c->intent);
    assert_string_equal(hw_buf_text(&text), c->text);

    /* However it is cut, reading stays within it. */
    for (size_t size = 0; size < strlen(c->reply); size++) {
        HW_AUTO_FREE char *part = strndup(c->reply, size);
        HW_AUTO_BUF hw_buf found = { 0 };
        (void)hw_intent_read(part, &found);
        assert_true(found.size <= size);
    }
}

int main(void)
{
    return RUN_TABLE(test_intent, cases);
}
