/* A container's output, as an engine frames it and as a cluster does. */
#include "backends/engine/client.h"
#include "backends/kubernetes/exec.h"
#include "fuzz.h"

/* Each byte with its stream, so that the log does not show where the pieces ended. */
static void log_output(void *log, hw_stream stream, const char *data, size_t size)
{
    CHECK(size > 0 && (stream == HW_STDOUT || stream == HW_STDERR));
    char *room = hw_buf_reserve(log, 2 * size);
    CHECK(room);
    for (size_t i = 0; i < size; i++) {
        room[2 * i] = (char)stream;
        room[2 * i + 1] = data[i];
    }
    hw_buf_resize(log, ((hw_buf *)log)->size + 2 * size);
}

/* ---- The engine ---- */

static void split(fuzz_stream *stream, hw_buf *log)
{
    hw_attach_splitter splitter = { 0 };
    int rc = 0;
    while (rc == 0 && fuzz_stream_next(stream))
        rc = hw_attach_split(&splitter, stream->piece, stream->size, log_output, log);
    hw_buf_printf(log, "<%d>", rc);
}

/* The format, read in the plainest way. */
static void split_plainly(fuzz_input input, hw_buf *log)
{
    const unsigned char *data = (const unsigned char *)input.data;
    size_t at = 0;
    while (at + 8 <= input.size && data[at] >= 1 && data[at] <= 3) {
        hw_stream stream = data[at] == 1 ? HW_STDOUT : HW_STDERR;
        size_t size = 0;
        for (size_t i = 4; i < 8; i++)
            size = size << 8 | data[at + i];
        for (at += 8; size > 0 && at < input.size; size--)
            log_output(log, stream, input.data + at++, 1);
    }
    hw_buf_printf(log, "<%d>", at + 8 <= input.size ? -EPROTO : 0);
}

static void read_attach(fuzz_input input)
{
    fuzz_check_cuts(input, split);
    HW_AUTO_BUF hw_buf got = { 0 };
    HW_AUTO_BUF hw_buf wanted = { 0 };
    fuzz_stream stream = { .rest = input };
    split(&stream, &got);
    fuzz_stream_clear(&stream);
    split_plainly(input, &wanted);
    CHECK(fuzz_same(&got, &wanted));
}

/* ---- The cluster ---- */

static void unpack(fuzz_stream *stream, hw_buf *log)
{
    size_t total = stream->rest.size;
    hw_frames frames = { 0 };
    int rc = 0;
    while (rc == 0 && fuzz_stream_next(stream))
        rc = hw_frames_feed(&frames, stream->piece, stream->size, log_output, log);
    CHECK(rc == 0 || rc == -EPIPE || rc == -EPROTO);
    CHECK(log->size <= 2 * total && frames.has_output == (log->size > 0));
    CHECK(frames.status.size <= 4096 && frames.ping.size <= 125);
    hw_buf_printf(log, "<%d>", rc);
    hw_buf_add(log, frames.status.data, frames.status.size);
    hw_buf_add_text(log, frames.owes_pong ? "<ping>" : "");
    hw_buf_add(log, frames.ping.data, frames.owes_pong ? frames.ping.size : 0);
    hw_frames_clear(&frames);
}

static void read_exec(fuzz_input input)
{
    fuzz_check_cuts(input, unpack);
}

const fuzz_parser fuzz_parsers[] = {
    { 'a', read_attach },
    { 'k', read_exec },
    { 0 },
};
