/* Frames among a program's own output, however the stream is cut into reads. */
#include <sys/param.h>

#include "sandbox/transport/channel.h"
#include "unit.h"

#define MARK "0123456789abcdef"
#define LEAD "\377"
#define HEAD LEAD MARK "C"
/* Each is followed by the low byte of the size, and then the payload. */
#define WHOLE HEAD "\3\0"
#define FIRST HEAD "\1\0"
#define MIDDLE HEAD "\0\0"
#define LAST HEAD "\2\0"
#define BYTES(text) text, sizeof(text) - 1
#define UNCHANGED(text) BYTES(text), BYTES(text)
#define MAX_MESSAGE 8
#define LARGEST_PAYLOAD (4096 - sizeof(WHOLE))

/* `want` is the output, with each message in its place as <text>, or <!> if it was too large. */
static const struct stream_case {
    const char *name;
    const char *stream;
    size_t size;
    const char *want;
    size_t want_size;
} streams[] = {
    { "plain output", UNCHANGED("a\0b\n") },
    { "a message", BYTES(WHOLE "\2hi"), BYTES("<hi>") },
    { "an empty message", BYTES(WHOLE "\0"), BYTES("<>") },
    { "output around messages", BYTES("a" WHOLE "\1x" WHOLE "\1yz"), BYTES("a<x><y>z") },
    { "output between parts", BYTES(FIRST "\1xo" MIDDLE "\1yp" LAST "\1z"), BYTES("op<xyz>") },
    { "an abandoned message", BYTES(FIRST "\1x" FIRST "\1y" LAST "\1z"), BYTES("<yz>") },
    { "a short message amid a long one", BYTES(FIRST "\1x" WHOLE "\1y" LAST "\1z"),
      BYTES("<y><xz>") },
    { "a lead byte in a payload", BYTES(WHOLE "\2" LEAD "0"), BYTES("<" LEAD "0>") },
    { "lone lead bytes", UNCHANGED(LEAD "x" LEAD LEAD "y") },
    { "a lead byte at the end", UNCHANGED("x" LEAD) },
    { "a lead byte before a frame", BYTES(LEAD WHOLE "\1x"), BYTES(LEAD "<x>") },
    { "half a mark before a frame", BYTES(LEAD "0123" WHOLE "\1x"), BYTES(LEAD "0123<x>") },
    { "another mark", UNCHANGED(LEAD "0123456789abcdeXC\3\0\1x") },
    { "another kind", UNCHANGED(LEAD MARK "B\3\0\1x") },
    { "a size that no frame has", BYTES(HEAD "\3\20\0" WHOLE "\1x"), BYTES(HEAD "\3\20\0<x>") },
    { "a frame cut short", UNCHANGED(WHOLE "\5xy") },
    { "a message at the limit", BYTES(FIRST "\4stuv" LAST "\4wxyz"), BYTES("<stuvwxyz>") },
    { "a message past the limit", BYTES(FIRST "\4stuv" LAST "\5wxyz."), BYTES("<!>") },
    { "a part that would fit again", BYTES(FIRST "\11stuvwxyz." LAST "\1x"), BYTES("<!>") },
    { "a message after a large one", BYTES(WHOLE "\11stuvwxyz." WHOLE "\1x"), BYTES("<!><x>") },
};

static void on_output(void *seen, const char *data, size_t size)
{
    hw_buf_add(seen, data, size);
}

static void on_message(void *seen, const char *text, size_t size)
{
    hw_buf_add_char(seen, '<');
    hw_buf_add(seen, text ? text : "!", text ? size : 1);
    hw_buf_add_char(seen, '>');
}

static hw_channel_reader new_reader(size_t max_message, hw_buf *seen)
{
    return (hw_channel_reader){
        .mark = { MARK },
        .max_message = max_message,
        .on_output = on_output,
        .on_message = on_message,
        .context = seen,
    };
}

static void read_in_pieces(const struct stream_case *c, size_t first, size_t others)
{
    HW_AUTO_BUF hw_buf seen = { 0 };
    hw_channel_reader reader = new_reader(MAX_MESSAGE, &seen);
    hw_channel_reader_feed(&reader, c->stream, first);
    for (size_t at = first; at < c->size; at += others)
        hw_channel_reader_feed(&reader, c->stream + at, MIN(others, c->size - at));
    hw_channel_reader_finish(&reader);
    hw_channel_reader_clear(&reader);
    if (seen.size != c->want_size || memcmp(hw_buf_text(&seen), c->want, seen.size) != 0)
        fail_msg("%zu bytes, then %zu at a time: \"%s\"", first, others, hw_buf_text(&seen));
}

static void test_every_split(void **state)
{
    const struct stream_case *c = *state;
    for (size_t first = 0; first <= c->size; first++)
        for (size_t others = 1; others <= c->size; others++)
            read_in_pieces(c, first, others);
}

static const struct flood_case {
    const char *name;
    size_t frames;
    size_t want_size;
} floods[] = {
    { "the largest frames make a message", 2, 2 * LARGEST_PAYLOAD + 2 },
    { "a flood is not kept", 1000, sizeof "<!>" - 1 },
};

static void test_full_frames(void **state)
{
    const struct flood_case *c = *state;
    HW_AUTO_BUF hw_buf seen = { 0 };
    hw_channel_reader reader = new_reader(2 * LARGEST_PAYLOAD, &seen);
    unsigned char frame[4096] = HEAD;
    frame[sizeof HEAD] = LARGEST_PAYLOAD >> 8;
    frame[sizeof HEAD + 1] = LARGEST_PAYLOAD & 0xFF;
    for (size_t i = 0; i < c->frames; i++) {
        frame[sizeof HEAD - 1] = (i == 0 ? 1 : 0) | (i == c->frames - 1 ? 2 : 0);
        hw_channel_reader_feed(&reader, (const char *)frame, sizeof frame);
        assert_true(reader.message.text.size <= reader.max_message);
        assert_int_equal(reader.held.size, 0);
    }
    hw_channel_reader_clear(&reader);
    assert_int_equal(seen.size, c->want_size);
}

int main(void)
{
    return RUN_TABLE(test_every_split, streams) + RUN_TABLE(test_full_frames, floods);
}
