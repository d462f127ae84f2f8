/* The engine's frames, however the connection is cut into reads. */
#include <sys/param.h>

#include "backends/engine/client.h"
#include "unit.h"

/* Each is followed by the low byte of the size, and then the payload. */
#define OUT "\1\0\0\0\0\0\0"
#define ERR "\2\0\0\0\0\0\0"
#define BYTES(text) text, sizeof(text) - 1

static const struct frames_case {
    const char *name;
    const char *bytes;
    size_t size;
    const char *out, *err;
    int rc;
} frames[] = {
    { "output", BYTES(OUT "\2hi"), "hi", "", 0 },
    { "both streams", BYTES(OUT "\1x" ERR "\2no" OUT "\1y"), "xy", "no", 0 },
    { "an empty frame", BYTES(ERR "\0" OUT "\1x"), "x", "", 0 },
    { "the engine's own error", BYTES("\3\0\0\0\0\0\0\2no"), "", "no", 0 },
    { "a payload like a header", BYTES(OUT "\11\2\1\1\1\1\1\1\1x"), "\2\1\1\1\1\1\1\1x", "", 0 },
    { "the largest size", BYTES("\1\0\0\0\377\377\377\377xy"), "xy", "", 0 },
    { "a size is big-endian", BYTES("\1\0\0\0\1\0\0\0xy"), "xy", "", 0 },
    { "half a header", BYTES(OUT "\1x\2\0\0"), "x", "", 0 },
    { "a frame of input", BYTES("\0\0\0\0\0\0\0\1x"), "", "", -EPROTO },
    { "an unknown stream", BYTES(OUT "\1x\4\0\0\0\0\0\0\1y"), "x", "", -EPROTO },
    { "no frames at all", BYTES("HTTP/1.1 500"), "", "", -EPROTO },
};

static void collect(void *context, hw_stream stream, const char *data, size_t size)
{
    hw_buf *seen = context;
    hw_buf_add(&seen[stream], data, size);
}

static void split_in_pieces(const struct frames_case *c, size_t first, size_t others)
{
    hw_buf seen[HW_STREAM_COUNT] = { 0 };
    hw_attach_splitter splitter = { 0 };
    int rc = hw_attach_split(&splitter, c->bytes, first, collect, seen);
    for (size_t at = first; rc == 0 && at < c->size; at += others)
        rc = hw_attach_split(&splitter, c->bytes + at, MIN(others, c->size - at), collect, seen);
    assert_int_equal(rc, c->rc);
    assert_string_equal(hw_buf_text(&seen[HW_STDOUT]), c->out);
    assert_string_equal(hw_buf_text(&seen[HW_STDERR]), c->err);
    assert_int_equal(seen[HW_STDOUT].size + seen[HW_STDERR].size, strlen(c->out) + strlen(c->err));
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_buf_clear(&seen[i]);
}

static void test_every_split(void **state)
{
    const struct frames_case *c = *state;
    for (size_t first = 0; first <= c->size; first++)
        for (size_t others = 1; others <= c->size; others++)
            split_in_pieces(c, first, others);
}

int main(void)
{
    return RUN_TABLE(test_every_split, frames);
}
