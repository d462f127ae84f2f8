#include "mcp/lines.h"

#include <string.h>

#define CHUNK_SIZE ((size_t)65536)

void hw_mcp_lines_clear(hw_mcp_lines *lines)
{
    hw_buf_clear(&lines->held);
    *lines = (hw_mcp_lines){ .limit = lines->limit };
}

ssize_t hw_mcp_lines_fill(hw_mcp_lines *lines, int fd)
{
    if (lines->start > 0)
        hw_buf_drop_front(&lines->held, lines->start);
    lines->scanned -= lines->start;
    lines->start = 0;

    char *room = hw_buf_reserve(&lines->held, CHUNK_SIZE);
    if (!room)
        return -ENOMEM;
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, CHUNK_SIZE));
    if (got < 0)
        return -errno;
    hw_buf_resize(&lines->held, lines->held.size + (size_t)got);
    return got;
}

int hw_mcp_lines_next(hw_mcp_lines *lines, const char **line, size_t *size)
{
    const hw_buf *held = &lines->held;
    while (lines->scanned < held->size) {
        const char *first = held->data + lines->start;
        const char *end = memchr(held->data + lines->scanned, '\n', held->size - lines->scanned);
        size_t length = end ? (size_t)(end - first) : held->size - lines->start;
        bool skipped = lines->skipping;
        bool too_long = length > lines->limit;

        lines->scanned = lines->start + length + (end != NULL);
        lines->skipping = !end && (skipped || too_long);
        if (end || lines->skipping)
            lines->start = lines->scanned;
        if (too_long && !skipped)
            return -EFBIG;
        if (end && !skipped && strspn(first, " \t\r") < length) {
            *line = first;
            *size = length;
            return 1;
        }
    }
    return 0;
}

int hw_mcp_lines_write(int fd, const hw_json *message, hw_deadline deadline, bool *torn)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, message);
    hw_buf_add_char(&text, '\n');
    int rc = text.failed ? -ENOMEM : 0;
    size_t written = 0;
    while (rc == 0 && written < text.size) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, text.data + written, text.size - written));
        if (put >= 0)
            written += (size_t)put;
        else
            rc = errno == EAGAIN ? hw_poll_one(fd, POLLOUT, deadline) : -errno;
    }
    if (torn && rc < 0 && written > 0)
        *torn = true;
    return rc;
}
