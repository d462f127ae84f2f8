/* The reviewer is whoever sits at /dev/tty, wherever the standard streams lead. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "gate/review/review.h"

#define LONGEST_ANSWER 1024

/*
 * Output that reached the terminal through a pipe was not escaped. This ends any sequence that it
 * left open, and restores attributes, character set, wrapping and the scrolling region.
 */
#define RESET                                                                                      \
    "\x18\x1b\\\x1b[0m\x1b(B\x0f\x1b[?7h\x1b"                                                      \
    "7\x1b[r\x1b"                                                                                  \
    "8"

static int open_terminal(void)
{
    HW_AUTO_FD int fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && tcgetpgrp(fd) == getpgrp() ? hw_fd_take(&fd) : -1;
}

bool hw_terminal_is_available(void)
{
    HW_AUTO_FD int fd = open_terminal();
    return fd >= 0;
}

static int show(int tty, const char *text, size_t size, hw_deadline deadline)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(tty, text + done, size - done);
        if (put < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        int rc = put < 0 ? hw_poll_one(tty, POLLOUT, deadline) : 0;
        if (rc < 0)
            return rc;
        done += put > 0 ? (size_t)put : 0;
    }
    return 0;
}

static int read_answer(int tty, hw_deadline deadline, hw_buf *line)
{
    hw_buf_resize(line, 0);
    for (;;) {
        int rc = hw_poll_one(tty, POLLIN, deadline);
        char c = 0;
        ssize_t got = rc < 0 ? 0 : read(tty, &c, 1);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (got <= 0)
            return rc < 0 ? rc : -EPIPE;
        if (c == '\n' || c == '\r')
            return 0;
        if (line->size < LONGEST_ANSWER && (c != ' ' || line->size > 0))
            hw_buf_add_char(line, c);
    }
}

static size_t count_lines(const hw_buf *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->size; i++)
        lines += text->data[i] == '\n';
    return lines;
}

/* What a reviewer may ask to see before the request. */
typedef void detail_fn(hw_buf *out, const hw_json *request, size_t columns);

static detail_fn *detail_for(const char *answer, const hw_json *request)
{
    if (strcmp(answer, "v") == 0 && hw_prompt_is_summarised(request))
        return hw_prompt_show_values;
    return strcmp(answer, "p") == 0 ? hw_prompt_show_program : NULL;
}

static int prompt(int tty, const hw_review *review, detail_fn *detail, hw_buf *line)
{
    struct winsize size = { 0 };
    if (ioctl(tty, TIOCGWINSZ, &size) < 0 || size.ws_col < 20 || size.ws_row == 0)
        size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, RESET "\n");
    if (detail)
        detail(&text, review->request, size.ws_col);
    size_t lines_before = count_lines(&text);
    hw_prompt_describe(&text, review->request, size.ws_col);
    size_t lines = count_lines(&text) - lines_before;
    if (lines + 3 > size.ws_row)
        hw_buf_printf(&text, "  This request takes %zu lines: scroll up and read them all.\n",
                      lines);
    if (hw_prompt_is_summarised(review->request))
        hw_buf_add_text(&text, "  Parts of the arguments are not shown: v shows them whole.\n");
    hw_buf_add_text(&text, "  (p shows the program; a reason may follow n)\nApprove? [y/N] ");
    if (text.failed)
        return -ENOMEM;

    /* Whatever was typed before the request could be read is no answer to it. */
    int rc =
        tcflush(tty, TCIFLUSH) < 0 ? -errno : show(tty, text.data, text.size, review->deadline);
    return rc < 0 ? rc : read_answer(tty, review->deadline, line);
}

static hw_json *decision_of(const char *line)
{
    static const char *const yes[] = { "y", "Y", "yes", "Yes", "YES" };
    size_t word = strcspn(line, " ");
    const char *rest = line + word + strspn(line + word, " ");
    bool approved = false;
    for (size_t i = 0; i < HW_COUNT(yes); i++)
        approved |= strlen(yes[i]) == word && strncmp(line, yes[i], word) == 0;

    char reviewer[32];
    (void)snprintf(reviewer, sizeof reviewer, "terminal:uid %u", getuid());
    hw_json *decision = hw_json_new_object();
    hw_json_put_bool(decision, "approved", approved);
    hw_json_put_text(decision, "reviewer_id", reviewer);
    hw_json_put_text(decision, "reason", *rest ? rest : NULL);
    return decision;
}

static int converse(int tty, hw_review *review)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    int rc = prompt(tty, review, NULL, &line);
    for (detail_fn *detail; rc == 0 && (detail = detail_for(hw_buf_text(&line), review->request));)
        rc = prompt(tty, review, detail, &line);
    if (rc < 0) {
        static const char withdrawn[] = "\nhatchway: the request is withdrawn\n";
        (void)show(tty, withdrawn, strlen(withdrawn), hw_deadline_in(100, -1));
        return hw_fail(review->why, rc, "the terminal gave no answer");
    }
    review->answer = decision_of(hw_buf_text(&line));
    return 0;
}

int hw_handler_terminal(hw_review *review)
{
    HW_AUTO_FD int tty = open_terminal();
    if (tty < 0)
        return hw_fail(review->why, -ENOTTY,
                       "approval is needed, and there is no terminal to ask on; set "
                       "approval.handler to queue, or allow the call with a rule");

    /* A run that ends must not hang behind another run's prompt. */
    hw_long_lock *lock = review->gate->shared->terminal;
    if (hw_long_lock_take(lock, review->deadline) < 0)
        return hw_fail(review->why, -EBUSY, "the terminal was busy");
    hw_events_hold(review->gate->scope.events);
    int rc = converse(tty, review);
    hw_events_release(review->gate->scope.events);
    hw_long_lock_release(lock);
    return rc;
}
