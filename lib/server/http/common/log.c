#include "server/http/common/log.h"

#include <string.h>

#include "base/os/deadline.h"
#include "base/os/file.h"
#include "base/text.h"

static _Atomic int64_t dropped;

hw_json *http_log_entry(const char *level, const char *event)
{
    hw_json *entry = hw_json_new_object();
    hw_json_put_text(entry, "time", hw_timestamp_of(hw_wall_ms()).text);
    hw_json_put_text(entry, "level", level);
    hw_json_put_text(entry, "event", event);
    return entry;
}

/* Logs are read on terminals, and JSON's own escapes stop at U+001F. */
static void add_as_ascii(hw_buf *line, const char *text)
{
    for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
        uint32_t c = 0xFFFD;
        size = hw_utf8_decode(text, left, &c) ?: 1;
        if (c < 0x7F)
            hw_buf_add_char(line, (char)c);
        else if (c <= 0xFFFF)
            hw_buf_printf(line, "\\u%04x", c);
        else
            hw_buf_printf(line, "\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
    }
}

void http_log_write(hw_json *entry)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    HW_AUTO_FREE char *text = hw_json_print(entry);
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_json_free(entry);
    add_as_ascii(&line, text ? text : "");
    hw_buf_add_char(&line, '\n');

    HW_LOCK(&turn);
    struct pollfd log = { .fd = STDERR_FILENO, .events = POLLOUT };
    if (!text || line.failed || poll(&log, 1, 0) != 1 ||
        hw_fd_write_all(log.fd, line.data, line.size) < 0)
        dropped++;
}

void http_log_say(const char *level, const char *event, const char *message)
{
    hw_json *entry = http_log_entry(level, event);
    hw_json_put_text(entry, "message", message);
    http_log_write(entry);
}

int64_t http_log_dropped(void)
{
    return dropped;
}
