#include "sandbox/capture.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

/* Enough for the note that marks the cut. */
#define NOTE_SIZE 96

void hw_capture_add(hw_capture *capture, const char *data, size_t size)
{
    size_t for_head = MIN(size, capture->limit / 2 - capture->head.size);
    capture->total += size;
    for (size_t i = 0; i < size; i++)
        capture->escaped += (unsigned char)data[i] < ' ' && data[i] != '\n';
    if (for_head > 0) {
        hw_buf_add(&capture->head, data, for_head);
        hw_events_post(capture->events, capture->name, data, for_head);
    }
    hw_buf_add(&capture->tail, data + for_head, size - for_head);
    /* Letting it grow to twice what is kept makes the copying linear. */
    size_t kept = capture->limit - capture->limit / 2;
    if (capture->tail.size > 2 * kept)
        hw_buf_drop_front(&capture->tail, capture->tail.size - kept);
}

static void cut(hw_capture *capture, hw_buf *rest)
{
    hw_buf *head = &capture->head;
    hw_buf *tail = &capture->tail;
    size_t room = capture->limit - head->size;
    bool noted = room >= NOTE_SIZE;
    size_t start = tail->size - MIN(tail->size, noted ? room - NOTE_SIZE : room);
    for (int i = 0; i < 3 && start < tail->size && (tail->data[start] & 0xC0) == 0x80; i++)
        start++;
    hw_buf_resize(head, hw_utf8_whole_size(hw_buf_text(head), head->size));
    if (noted)
        hw_buf_printf(rest,
                      "\n[... %" PRIu64 " bytes left out; sandbox.max_output keeps more ...]\n",
                      capture->total - head->size - (tail->size - start));
    hw_buf_add(rest, hw_buf_text(tail) + start, tail->size - start);
}

hw_json *hw_capture_finish(hw_capture *capture)
{
    HW_AUTO_BUF hw_buf rest = { 0 };
    if (hw_capture_is_truncated(capture))
        cut(capture, &rest);
    else
        hw_buf_add(&rest, capture->tail.data, capture->tail.size);
    if (rest.size > 0)
        hw_events_post(capture->events, capture->name, rest.data, rest.size);
    hw_buf_add(&capture->head, rest.data, rest.size);
    if (capture->head.failed || capture->tail.failed || rest.failed)
        return NULL;
    return hw_json_new_bytes(capture->head.data, capture->head.size);
}

size_t hw_capture_cost(const hw_capture *capture)
{
    return MIN(capture->total, capture->limit) +
           strlen("u0000") * MIN(capture->escaped, capture->limit);
}

void hw_capture_clear(hw_capture *capture)
{
    hw_buf_clear(&capture->head);
    hw_buf_clear(&capture->tail);
}
