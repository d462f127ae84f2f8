#include "backends/kubernetes/exec.h"
#include "unit.h"

#include <sys/param.h>

#define BYTES(text) text, sizeof(text) - 1

static void collect(void *context, hw_stream stream, const char *data, size_t size)
{
    hw_buf_add(&((hw_buf *)context)[stream], data, size);
}

static const struct stream_case {
    const char *name, *data;
    size_t size;
    const char *out, *err, *status;
    int rc;
} streams[] = {
    { "each channel", BYTES("\x82\3\1hi\x82\3\2no\x82\3\3{}"), "hi", "no", "{}", 0 },
    { "the empty greeting", BYTES("\x82\1\1\x82\0\x82\2\2x"), "", "x", "", 0 },
    { "fragments share a channel", BYTES("\x02\2\1x\x80\2\2y\x82\2\2z"), "x\2y", "z", "", 0 },
    { "an empty first fragment", BYTES("\x02\0\x80\2\2x"), "", "x", "", 0 },
    { "a ping among fragments", BYTES("\x02\2\1x\x89\1p\x80\1y"), "xy", "", "", 0 },
    { "a pong", BYTES("\x8a\2\1x"), "", "", "", 0 },
    { "other channels", BYTES("\x82\2\4x\x82\2\xff\0\x82\2\1y"), "y", "", "", 0 },
    { "nothing after a close", BYTES("\x82\2\1x\x88\0\x82\2\1y"), "x", "", "", -EPIPE },
    { "text", BYTES("\x81\2\1x"), "", "", "", -EPROTO },
    { "compression", BYTES("\xc2\2\1x"), "", "", "", -EPROTO },
    { "an endless ping", BYTES("\x89\x7e\1\0"), "", "", "", -EPROTO },
    { "a huge frame is not held", BYTES("\x82\x7f\1\0\0\0\0\0\0\0\1x"), "x", "", "", 0 },
};

static void test_stream_in_pieces_of_any_size(void **state)
{
    const struct stream_case *c = *state;
    for (size_t piece = 1; piece <= c->size; piece++) {
        hw_frames frames = { 0 };
        hw_buf got[HW_STREAM_COUNT] = { 0 };
        int rc = 0;
        for (size_t at = 0; rc == 0 && at < c->size; at += piece)
            rc = hw_frames_feed(&frames, c->data + at, MIN(piece, c->size - at), collect, got);
        assert_int_equal(rc, c->rc);
        assert_string_equal(hw_buf_text(&got[HW_STDOUT]), c->out);
        assert_string_equal(hw_buf_text(&got[HW_STDERR]), c->err);
        assert_string_equal(hw_buf_text(&frames.status), c->status);
        hw_frames_clear(&frames);
        hw_buf_clear(&got[HW_STDOUT]);
        hw_buf_clear(&got[HW_STDERR]);
    }
}

static void test_status_is_bounded(void **state)
{
    (void)state;
    hw_frames frames = { 0 };
    for (int i = 0; i < 10000; i++)
        assert_int_equal(hw_frames_feed(&frames, BYTES("\x82\4\3xyz"), collect, NULL), 0);
    assert_int_equal(frames.status.size, 4096);
    hw_frames_clear(&frames);
}

/* Appends the payload of the whole, masked frame at `at`, and returns the frame's size. */
static size_t unmask(const unsigned char *at, unsigned char opcode, hw_buf *out)
{
    assert_int_equal(at[0], 0x80 | opcode);
    assert_true(at[1] & 0x80);
    size_t size = at[1] & 0x7f;
    size_t extra = size < 126 ? 0 : 2 + 6 * (size - 126);
    for (size_t i = 0; i < extra; i++)
        size = (i ? size << 8 : 0) | at[2 + i];
    const unsigned char *mask = at + 2 + extra;
    for (size_t i = 0; i < size; i++)
        hw_buf_add_char(out, (char)(mask[4 + i] ^ mask[i % 4]));
    return 6 + extra + size;
}

static void test_ping_gets_its_payload_back(void **state)
{
    (void)state;
    hw_frames frames = { 0 };
    HW_AUTO_BUF hw_buf pong = { 0 };
    HW_AUTO_BUF hw_buf payload = { 0 };
    assert_int_equal(hw_frames_feed(&frames, BYTES("\x89\3old\x89\3n"), collect, NULL), 0);
    assert_false(frames.owes_pong);
    assert_int_equal(hw_frames_feed(&frames, BYTES("ew"), collect, NULL), 0);
    assert_true(frames.owes_pong);
    assert_int_equal(hw_frames_pack_pong(&pong, &frames.ping), 0);
    assert_int_equal(unmask((unsigned char *)pong.data, 0xa, &payload), pong.size);
    assert_string_equal(payload.data, "new");
    hw_frames_clear(&frames);
}

static const struct input_case {
    const char *name;
    size_t size, messages;
} inputs[] = {
    { "nothing", 0, 0 },        { "a short length", 124, 1 },  { "a medium one", 125, 1 },
    { "a long one", 65536, 1 }, { "one byte more", 65537, 2 }, { "a mebibyte", 1 << 20, 16 },
};

static void test_input(void **state)
{
    const struct input_case *c = *state;
    HW_AUTO_BUF hw_buf data = { 0 };
    HW_AUTO_BUF hw_buf wire = { 0 };
    for (size_t i = 0; i < c->size; i++)
        hw_buf_add_char(&data, (char)(i % 251));
    assert_int_equal(hw_frames_pack_input(&wire, data.data, data.size), 0);
    size_t done = 0;
    size_t messages = 0;
    for (size_t at = 0; at < wire.size; messages++) {
        HW_AUTO_BUF hw_buf message = { 0 };
        at += unmask((unsigned char *)wire.data + at, 2, &message);
        assert_int_equal(hw_buf_text(&message)[0], 0);
        assert_memory_equal(message.data + 1, data.data + done, message.size - 1);
        done += message.size - 1;
    }
    assert_int_equal(done, c->size);
    assert_int_equal(messages, c->messages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_status_is_bounded),
        cmocka_unit_test(test_ping_gets_its_payload_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) |
           RUN_TABLE(test_stream_in_pieces_of_any_size, streams) | RUN_TABLE(test_input, inputs);
}
