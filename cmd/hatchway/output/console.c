#include "cmd/hatchway/output/console.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/c_locale.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/hatchway/common/verb.h"

#define STALL_MS 250
#define DEFAULT_COLUMNS 80
#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased, so the terminal is told to cut it instead. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

#define WORD "hatchway"
#define WHOLE (1U << (sizeof WORD - 1))
#define MARK " (the program's words)"

static unsigned places_of(char letter)
{
    unsigned places = 0;
    for (size_t i = 0; WORD[i]; i++)
        places |= (unsigned)(WORD[i] == hw_ascii_lower(letter)) << i;
    return places;
}

/* A character beyond ASCII may be invisible, or look like any letter. */
static void see_foreign(cli_forgery_watch *w)
{
    w->seen[0] |= 1;
    for (size_t i = 0; i < HW_COUNT(w->seen); i++)
        w->seen[i] = (w->seen[i] | w->seen[i] << 1) & (2 * WHOLE - 1);
}

static void see_ascii(cli_forgery_watch *w, char c)
{
    unsigned places = places_of(c);
    w->seen[2] = ((w->seen[2] | w->seen[1]) & places) << 1;
    w->seen[1] = ((w->seen[0] | 1) & places) << 1;
    w->seen[0] = 0;
}

static void see(cli_forgery_watch *w, unsigned char c)
{
    if (c != '\n' && (w->in_escape || c == '\033')) {
        w->in_escape = c < '@' || c == '[';
    } else if (c >= 0xC0) {
        see_foreign(w);
    } else if ((c >= ' ' && c < 0x7F) || c == '\n') {
        w->in_escape = false;
        see_ascii(w, (char)c);
    }
}

void cli_forgery_mark(cli_forgery_watch *watch, hw_buf *out, const char *data, size_t size)
{
    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        /* With fewer than two true letters, it is rather text in another script. */
        if (data[i] == ':' && (watch->seen[2] & WHOLE)) {
            hw_buf_add(out, data + copied, i - copied);
            hw_buf_add_text(out, MARK);
            copied = i;
        }
        see(watch, (unsigned char)data[i]);
    }
    hw_buf_add(out, data + copied, size - copied);
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static size_t columns_of(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

static cli_stream stream_of(int fd, bool wants_style)
{
    bool terminal = isatty(fd);
    return (cli_stream){
        .fd = fd,
        .is_terminal = terminal,
        .is_styled = terminal && wants_style,
        .columns = terminal ? columns_of(fd) : SIZE_MAX,
    };
}

void cli_console_init(cli_console *console)
{
    const char *term = getenv("TERM");
    const char *no_color = getenv("NO_COLOR");
    bool capable = term && *term && strcmp(term, "dumb") != 0;
    bool wants_style = capable && !(no_color && *no_color);

    *console = (cli_console){
        .out = stream_of(STDOUT_FILENO, wants_style),
        .err = stream_of(STDERR_FILENO, wants_style),
    };
    console->can_erase = capable && console->err.is_terminal;
    console->is_merged = (console->out.is_terminal && console->err.is_terminal) ||
                         is_same_file(STDOUT_FILENO, STDERR_FILENO);
}

/* Waits for a slow reader, but not once we are told to stop: it would hold up the clean-up. */
static void put(cli_stream *stream, const char *data, size_t size)
{
    while (size > 0 && !stream->failure) {
        struct pollfd wait = { .fd = stream->fd, .events = POLLOUT };
        int ready = poll(&wait, 1, STALL_MS);
        if (ready == 0 && cli_interrupt_is_raised())
            stream->failure = ECANCELED;
        if (ready == 0)
            continue;

        /* A pipe that polls as writable takes this much without blocking. */
        ssize_t done = ready < 0 ? -1 : write(stream->fd, data, MIN(size, PIPE_BUF));
        if (done >= 0) {
            data += done;
            size -= (size_t)done;
        } else if (errno != EINTR && errno != EAGAIN) {
            stream->failure = errno;
        }
    }
}

static void erase_progress(cli_console *console)
{
    if (console->shows_progress)
        put(&console->err, ERASE_LINE, strlen(ERASE_LINE));
    console->shows_progress = false;
}

static void emit(cli_console *console, cli_stream *stream, const char *data, size_t size)
{
    if (size == 0)
        return;
    erase_progress(console);
    put(stream, data, size);
    if (stream == &console->err || console->is_merged)
        console->is_mid_line = data[size - 1] != '\n';
}

static void emit_untrusted(cli_console *console, cli_stream *stream, const char *data, size_t size)
{
    if (stream != &console->err && !console->is_merged) {
        emit(console, stream, data, size);
        return;
    }
    HW_AUTO_BUF hw_buf marked = { 0 };
    cli_forgery_mark(&console->forgery, &marked, data, size);
    if (marked.failed)
        stream->failure = ENOMEM;
    emit(console, stream, marked.data, marked.size);
}

static void release_held(cli_console *console, cli_stream *stream, size_t size)
{
    if (size == 0)
        return;
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape(&safe, stream->held.data, size, HW_ESCAPE_OUTPUT);
    hw_buf_drop_front(&stream->held, size);
    emit_untrusted(console, stream, safe.data, safe.size);
}

void cli_console_relay(cli_console *console, cli_stream *stream, const char *data, size_t size)
{
    if (!stream->is_terminal) {
        emit_untrusted(console, stream, data, size);
        return;
    }
    hw_buf_add(&stream->held, data, size);
    const char *held = hw_buf_text(&stream->held);
    size_t whole = hw_utf8_whole_size(held, stream->held.size);
    /* A carriage return is harmless only if a line feed follows. */
    release_held(console, stream, whole - (whole > 0 && held[whole - 1] == '\r'));
}

void cli_console_flush(cli_console *console)
{
    release_held(console, &console->out, console->out.held.size);
    release_held(console, &console->err, console->err.held.size);
    erase_progress(console);
}

void cli_console_print(cli_console *console, cli_stream *stream, const hw_buf *text)
{
    if (text->failed)
        stream->failure = ENOMEM;
    if (stream == &console->err && console->is_mid_line)
        emit(console, stream, "\n", 1);
    emit(console, stream, text->data, text->size);
}

void cli_console_print_json(cli_console *console, const char *json)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    if (console->out.is_terminal)
        hw_text_escape_line(&text, json);
    else
        emit(console, &console->out, json, strlen(json));
    hw_buf_add_char(&text, '\n');
    cli_console_print(console, &console->out, &text);
}

void cli_console_say(cli_console *console, cli_style style, const char *label, const char *text)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    cli_add_styled(&line, &console->err, CLI_DIM, "hatchway: ");
    cli_add_styled(&line, &console->err, style, label);
    hw_buf_printf(&line, " %s\n", text);
    cli_console_print(console, &console->err, &line);
}

void cli_console_say_escaped(cli_console *console, cli_style style, const char *label,
                             const char *text)
{
    HW_AUTO_BUF hw_buf safe = { 0 };
    cli_add_clipped(&safe, text, SIZE_MAX);
    cli_console_say(console, style, label, hw_buf_text(&safe));
}

void cli_console_progress(cli_console *console, const char *message)
{
    if (!console->can_erase || console->is_mid_line)
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_buf_add_text(&line, ERASE_LINE WRAP_OFF "hatchway: ");
    hw_text_escape_line(&line, message);
    hw_buf_add_text(&line, WRAP_ON);
    put(&console->err, line.data, line.size);
    console->shows_progress = true;
}

int cli_console_fail(cli_console *console, int rc, const hw_error *err)
{
    cli_console_say_escaped(console, CLI_BAD, "error:", err->message);
    if (rc == -ECANCELED)
        return CLI_EXIT_CANCELLED;
    return rc == -EINVAL ? CLI_EXIT_USAGE : CLI_EXIT_FAILED;
}

int cli_console_close(cli_console *console, int exit_code)
{
    cli_console_flush(console);
    hw_buf_clear(&console->out.held);
    hw_buf_clear(&console->err.held);

    /* A reader that has seen enough, as `head` has, is no failure. A full disk is. */
    int failure = console->out.failure;
    if (failure == 0 || failure == EPIPE || failure == ECANCELED)
        return exit_code;
    hw_error err;
    hw_error_set(&err, "cannot write to standard output: %s", strerrordesc_np(failure));
    return cli_console_fail(console, -EIO, &err);
}

void cli_add_styled(hw_buf *out, const cli_stream *stream, cli_style style, const char *text)
{
    static const char *const codes[] = {
        [CLI_BOLD] = "1", [CLI_DIM] = "2", [CLI_GOOD] = "32", [CLI_NOTICE] = "33", [CLI_BAD] = "31",
    };
    if (stream->is_styled && style != CLI_PLAIN)
        hw_buf_printf(out, "\033[%sm%s\033[0m", codes[style], text);
    else
        hw_buf_add_text(out, text);
}

void cli_add_json(hw_buf *out, const cli_stream *stream, const char *json)
{
    if (stream->is_terminal)
        hw_text_escape_line(out, json);
    else
        hw_buf_add_text(out, json);
}

void cli_add_clipped(hw_buf *out, const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    bool fits = bytes.size <= limit;
    size_t size = fits ? bytes.size : hw_utf8_whole_size(bytes.data, limit);
    hw_text_escape(out, hw_buf_text(&bytes), size, HW_ESCAPE_LINE);
    if (!fits)
        hw_buf_add_text(out, "...");
}

void cli_add_count(hw_buf *out, int64_t count, const char *noun)
{
    hw_buf_printf(out, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}
