/* Finding the program in a model's reply. */
#include "agent/prompt.h"
#include "fuzz.h"

static hw_intent read_intent(const char *reply, hw_buf *out)
{
    static hw_json *tools;
    if (!tools)
        tools = fuzz_json("[{\"function\": \"pay\", \"effect\": \"write\"},"
                          " {\"function\": \"look\", \"effect\": \"read\"}]");
    return hw_intent_read(reply, tools, false, out);
}

/* Nothing is made up: but for the breaks between blocks, `text` is what is left of the reply. */
static bool is_drawn_from(const char *text, const char *reply)
{
    for (; *text && reply; text++)
        if (*text != '\n' && (reply = strchr(reply, *text)))
            reply++;
    return reply != NULL;
}

static void read_reply(fuzz_input input)
{
    HW_AUTO_FREE char *reply = fuzz_text(input);
    HW_AUTO_BUF hw_buf out = { 0 };
    hw_intent intent = read_intent(reply, &out);
    const char *text = hw_buf_text(&out);
    CHECK(!out.failed && strlen(text) == out.size && out.size <= input.size);
    CHECK(is_drawn_from(text, reply));
    CHECK(!fuzz_is_utf8(reply) || fuzz_is_utf8(text));
    CHECK(out.size == 0 || (intent != HW_INTENT_UNCLOSED && intent != HW_INTENT_SEVERAL));
    CHECK(out.size > 0 || intent != HW_INTENT_PROGRAM);

    /* A draft in the reasoning before it changes nothing. */
    HW_AUTO_FREE char *reasoned = hw_format("<think>\n```python\npay(0)\n```\n</think>%s", reply);
    HW_AUTO_BUF hw_buf again = { 0 };
    CHECK(reasoned && read_intent(reasoned, &again) == intent && fuzz_same(&out, &again));
}

static size_t count_visible(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += !strchr(" \t\r\n", *text);
    return count;
}

/* Whatever a program holds, it comes whole out of a fence that is longer than any in it. */
static void read_fenced(fuzz_input input)
{
    static const char fence[] = "``````````";
    HW_AUTO_FREE char *middle = fuzz_text(input);
    if (strstr(middle, fence))
        return;
    HW_AUTO_FREE char *program = hw_format("first%slast", middle);
    HW_AUTO_FREE char *reply = hw_format("Here:\n%spython\n%s\n%s\nDone.", fence, program, fence);
    HW_AUTO_BUF hw_buf out = { 0 };
    CHECK(program && reply && read_intent(reply, &out) == HW_INTENT_PROGRAM);
    CHECK(strcmp(hw_buf_text(&out), program) == 0);

    /* Whatever it starts with, only white space is lost. */
    HW_AUTO_FREE char *bare = hw_format("%spython\n%slast\n%s", fence, middle, fence);
    hw_buf_clear(&out);
    CHECK(bare && read_intent(bare, &out) == HW_INTENT_PROGRAM);
    CHECK(count_visible(hw_buf_text(&out)) == count_visible(middle) + strlen("last"));
}

const fuzz_parser fuzz_parsers[] = {
    { 'r', read_reply },
    { 'p', read_fenced },
    { 0 },
};
