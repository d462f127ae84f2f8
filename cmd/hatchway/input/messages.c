#include "cmd/hatchway/input/messages.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/deadline.h"
#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/input/editor.h"

struct cli_messages {
    cli_editor *editor; /* or NULL */
    hw_buf input;
    size_t used;
    bool has_ended;
};

/* A file is decoded as a whole, since an editor may have saved it as UTF-16. */
static int read_file(cli_messages *messages, hw_error *err)
{
    messages->has_ended = true;
    if (hw_fd_read_all(STDIN_FILENO, "standard input", CLI_MAX_MESSAGE_SIZE, &messages->input,
                       err) < 0)
        return -EINVAL;
    return hw_text_decode(&messages->input, err) < 0 ? hw_wrap(err, -EINVAL, "standard input") : 0;
}

int cli_messages_new(cli_messages **out, hw_error *err)
{
    HW_AUTO(cli_messages) *messages = calloc(1, sizeof *messages);
    if (!messages)
        return hw_fail_memory(err);
    struct stat status;
    int rc = 0;
    if (isatty(STDIN_FILENO) && isatty(STDERR_FILENO))
        rc = cli_editor_new(&messages->editor, err);
    else if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        rc = read_file(messages, err);
    if (rc == 0)
        *out = HW_TAKE(messages);
    return rc;
}

void cli_messages_free(cli_messages *messages)
{
    if (!messages)
        return;
    cli_editor_free(messages->editor);
    hw_buf_clear(&messages->input);
    free(messages);
}

bool cli_messages_are_typed(const cli_messages *messages)
{
    return messages->editor;
}

/* A byte at a time, so that nothing is taken that was meant for a reviewer's prompt. */
static int read_line(cli_messages *messages, int cancel_fd, hw_buf *text, hw_error *err)
{
    while (text->size <= CLI_MAX_MESSAGE_SIZE) {
        char byte = 0;
        int rc = hw_poll_one(STDIN_FILENO, POLLIN, hw_deadline_never(cancel_fd));
        if (rc < 0)
            return hw_fail(err, rc, "interrupted");
        ssize_t got = read(STDIN_FILENO, &byte, 1);
        if (got < 0)
            return hw_fail_errno(err, "cannot read standard input");
        messages->has_ended = got == 0;
        if (got == 0 || byte == '\n')
            return hw_text_decode(text, err) < 0 ? hw_wrap(err, -EINVAL, "standard input") : 1;
        hw_buf_add_char(text, byte);
        if (text->failed)
            return hw_fail_memory(err);
    }
    return hw_fail(err, -EINVAL, "a line of standard input is longer than %d bytes",
                   CLI_MAX_MESSAGE_SIZE);
}

int cli_messages_next(cli_messages *messages, int cancel_fd, hw_buf *text, hw_error *err)
{
    if (messages->editor)
        return cli_editor_read(messages->editor, cancel_fd, text, err);
    if (!messages->has_ended)
        return read_line(messages, cancel_fd, text, err);
    if (messages->used >= messages->input.size)
        return 0;
    const char *line = messages->input.data + messages->used;
    size_t size = strcspn(line, "\r\n");
    messages->used += size + 1;
    hw_buf_add(text, line, size);
    return text->failed ? hw_fail_memory(err) : 1;
}
