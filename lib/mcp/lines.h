/* The framing of the stdio transport: one message a line. */
#pragma once

#include <sys/types.h>

#include "base/json/json.h"
#include "base/os/deadline.h"

/* Start from { .limit = the bytes that one line may have }. */
typedef struct hw_mcp_lines {
    size_t limit;
    hw_buf held;
    size_t start;   /* of the line under way */
    size_t scanned; /* there is no newline between `start` and here */
    bool skipping;  /* the rest of a line that was too long */
} hw_mcp_lines;

void hw_mcp_lines_clear(hw_mcp_lines *lines);

/* Reads once. The number of bytes, 0 at the end, or a negative errno, such as -EAGAIN. */
ssize_t hw_mcp_lines_fill(hw_mcp_lines *lines, int fd);

/*
 * 1 and a line that is not blank, valid until the next fill; 0 when it needs a fill; -EFBIG, once,
 * for a line past the limit, which is then skipped.
 */
int hw_mcp_lines_next(hw_mcp_lines *lines, const char **line, size_t *size);

/*
 * Writes a message and its newline; the deadline holds if `fd` does not block. Writers must take
 * turns. `*torn` (optional) is set if a failure leaves part of the line written.
 */
int hw_mcp_lines_write(int fd, const hw_json *message, hw_deadline deadline, bool *torn);
