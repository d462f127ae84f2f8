/* What is kept of an output stream, and what is passed on, however it arrives. */
#include <sys/param.h>

#include "sandbox/sandbox.h"
#include "unit.h"

#define REPLACEMENT "\357\277\275"
#define TEN "0123456789"
#define HUNDRED TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN

static const struct output_case {
    const char *name;
    size_t limit;
    const char *written;
    const char *kept;
    const char *passed_on; /* NULL: what is kept */
} outputs[] = {
    { "nothing", 8, "", "", NULL },
    { "within the head", 8, "abc", "abc", NULL },
    { "exactly the limit", 8, "abcdefgh", "abcdefgh", NULL },
    { "exactly an odd limit", 7, "abcdefg", "abcdefg", NULL },
    { "one byte past the limit", 8, "abcdefghi", "abcdfghi", NULL },
    { "far past the limit", 8, "head" HUNDRED "tail", "headtail", NULL },
    { "a limit of one", 1, "abc", "c", NULL },
    { "a note marks the cut", 200, HUNDRED HUNDRED "tail",
      HUNDRED "\n[... 100 bytes left out; sandbox.max_output keeps more ...]\ntail", NULL },
    { "a character across the halves", 8, "abc€d", "abc€d", NULL },
    { "the tail starts with a whole character", 8, "head" TEN "€yz", "headyz", NULL },
    { "the head ends with a whole character", 8, "abc€" TEN, "abc6789", "abc\3426789" },
    { "bytes that are not text", 8, "a\377z", "a" REPLACEMENT "z", "a\377z" },
};

static void on_event(const char *type, const char *data, size_t size, void *seen)
{
    if (strcmp(type, "stdout") == 0)
        hw_buf_add(seen, data, size);
}

static void capture_in_pieces(const struct output_case *c, size_t piece)
{
    HW_AUTO_BUF hw_buf seen = { 0 };
    hw_capture capture = { .name = "stdout", .limit = c->limit };
    assert_int_equal(hw_events_new(&(hw_hooks){ .on_event = on_event, .user_data = &seen }, NULL,
                                   NULL, &capture.events, NULL),
                     0);
    size_t size = strlen(c->written);
    size_t most_held = 0;
    for (size_t at = 0; at < size; at += piece) {
        hw_capture_add(&capture, c->written + at, MIN(piece, size - at));
        most_held = MAX(most_held, capture.kept.size);
    }
    HW_AUTO(hw_json) *kept = hw_capture_finish(&capture);
    bool truncated = hw_capture_is_truncated(&capture);
    hw_events_free(capture.events);
    hw_capture_clear(&capture);

    assert_true(most_held <= 2 * c->limit);
    assert_int_equal(truncated, size > c->limit);
    assert_string_equal(hw_json_text(kept), c->kept);
    assert_string_equal(hw_buf_text(&seen), c->passed_on ? c->passed_on : c->kept);
}

static void test_output(void **state)
{
    static const size_t pieces[] = { 1, 2, 3, 5, 64, 1000 };
    for (size_t i = 0; i < HW_COUNT(pieces); i++)
        capture_in_pieces(*state, pieces[i]);
}

int main(void)
{
    return RUN_TABLE(test_output, outputs);
}
