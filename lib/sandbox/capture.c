#include "sandbox/sandbox.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

/* Enough for the note that marks the cut. */
#define NOTE_SIZE 96
#define PIECE_SIZE ((size_t)256 << 10)

/* In pieces, since each event is copied on its way. */
static void post(const hw_capture *capture, size_t from, size_t to)
{
    for (from = MAX(from, capture->shown); from < to; from += PIECE_SIZE)
        hw_events_post(capture->events, capture->name, capture->kept.data + from,
                       MIN(PIECE_SIZE, to - from));
}

/* Removes what lies between those two places. */
static void remove_range(hw_buf *kept, size_t from, size_t to)
{
    memmove(kept->data + from, kept->data + to, kept->size - to);
    hw_buf_resize(kept, kept->size - (to - from));
}

void hw_capture_add(hw_capture *capture, const char *data, size_t size)
{
    hw_buf *kept = &capture->kept;
    size_t head_size = capture->limit / 2;
    size_t before = kept->size;
    capture->total += size;
    for (size_t i = 0; i < size; i++)
        capture->escaped += (unsigned char)data[i] < ' ' && data[i] != '\n';
    hw_buf_add(kept, data, size);
    post(capture, before, MIN(kept->size, head_size));
    /* Letting the tail grow by a part of itself makes the copying linear. */
    if (kept->size > capture->limit + capture->limit / 8)
        remove_range(kept, head_size, head_size + (kept->size - capture->limit));
}

/* Puts the note in place of the middle. Returns where it starts. */
static size_t cut(hw_capture *capture)
{
    hw_buf *kept = &capture->kept;
    size_t room = capture->limit - capture->limit / 2;
    bool noted = room >= NOTE_SIZE;
    size_t head_size = hw_utf8_whole_size(kept->data, capture->limit / 2);
    size_t start = kept->size - (noted ? room - NOTE_SIZE : room);
    for (int i = 0; i < 3 && start < kept->size && (kept->data[start] & 0xC0) == 0x80; i++)
        start++;
    int note_size = 0;
    if (noted)
        note_size =
            snprintf(kept->data + head_size, NOTE_SIZE,
                     "\n[... %" PRIu64 " bytes left out; sandbox.max_output keeps more ...]\n",
                     capture->total - head_size - (kept->size - start));
    remove_range(kept, head_size + (size_t)note_size, start);
    return head_size;
}

hw_json *hw_capture_finish(hw_capture *capture)
{
    if (capture->kept.failed)
        return NULL;
    size_t posted = hw_capture_is_truncated(capture) ? cut(capture) : capture->limit / 2;
    post(capture, posted, capture->kept.size);
    return hw_json_adopt_bytes(&capture->kept);
}

size_t hw_capture_suspend(hw_capture *capture)
{
    capture->events = NULL;
    return MAX(capture->shown, MIN(capture->total, capture->limit / 2));
}

size_t hw_capture_cost(const hw_capture *capture)
{
    return MIN(capture->total, capture->limit) +
           strlen("u0000") * MIN(capture->escaped, capture->limit);
}

void hw_capture_clear(hw_capture *capture)
{
    hw_buf_clear(&capture->kept);
}
