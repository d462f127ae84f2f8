#include "base/http/sse.h"

#include "unit.h"

static const struct stream_case {
    const char *name;
    const char *stream;
    const char *events;
    int rc;
} streams[] = {
    { "one event", "data: a\n\n", "message=a;", 0 },
    { "named, with two lines", "event: x\ndata: a\ndata:b\n\ndata: c\n\n", "x=a\nb;message=c;", 0 },
    { "every line ending", "data: a\r\n\r\ndata: b\r\rdata: c\n\n",
      "message=a;message=b;message=c;", 0 },
    { "a byte order mark", "\357\273\277data: a\n\n", "message=a;", 0 },
    { "comments and unknown fields", ": hi\nfoo: 1\n\ndata:  a\n\n", "message= a;", 0 },
    { "empty data", "data\n\n", "message=;", 0 },
    { "cut short", "data: a\n", "", 0 },
    { "a line past the limit", "data: 0123456789012345678901234567890", "", -EFBIG },
    { "lines past the limit", "data: 0123456789\ndata: 0123456789\ndata: 0123456789\n\n", "",
      -EFBIG },
};

static int note(void *context, const hw_sse_event *event, hw_error *err)
{
    (void)err;
    assert_int_equal(strlen(event->data), event->size);
    hw_buf_printf(context, "%s=%s;", event->name, event->data);
    return 0;
}

static void test_pieces_of_every_size(void **state)
{
    const struct stream_case *c = *state;
    size_t size = strlen(c->stream);
    for (size_t piece = 1; piece <= size; piece++) {
        HW_AUTO_BUF hw_buf seen = { 0 };
        HW_AUTO_SSE hw_sse sse = { .limit = 32, .on_event = note, .context = &seen };
        int rc = 0;
        for (size_t at = 0; rc == 0 && at < size; at += piece)
            rc = hw_sse_feed(&sse, c->stream + at, at + piece < size ? piece : size - at, NULL);
        assert_int_equal(rc, c->rc);
        assert_string_equal(hw_buf_text(&seen), c->events);
    }
}

static void test_the_id_is_that_of_the_last_whole_event(void **state)
{
    (void)state;
    const char *stream = "id: 1\nretry: 250\n\nid: 2\nretry: soon\n";
    HW_AUTO_SSE hw_sse sse = { .limit = 32, .on_event = note };
    assert_int_equal(hw_sse_feed(&sse, stream, strlen(stream), NULL), 0);
    assert_string_equal(hw_buf_text(&sse.last_id), "1");
    assert_int_equal(sse.retry_ms, 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_id_is_that_of_the_last_whole_event),
    };
    return RUN_TABLE(test_pieces_of_every_size, streams) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
