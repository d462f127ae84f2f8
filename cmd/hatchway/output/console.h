/* The terminal: what is written to it, and how. */
#pragma once

#include <stdbool.h>

#include "base/json/json.h"
#include "hatchway.h"

/*
 * Our lines start with "hatchway:". Where a program's bytes go to the same place, that word gets a
 * mark wherever it stands, since padding or a carriage return could move it to a line's start.
 */

/* How much of the word the bytes so far end in. Start from { 0 }. */
typedef struct cli_forgery_watch {
    /* For 0, 1 and more true letters: a bit for each length that the match may have by now. */
    unsigned seen[3];
    bool in_escape;
} cli_forgery_watch;

/* Appends `data`, with the marks. */
void cli_forgery_mark(cli_forgery_watch *watch, hw_buf *out, const char *data, size_t size);

/*
 * Standard output and error, which the program's bytes share with Hatchway's own words. Everything
 * is written through here, unbuffered and by one thread at a time.
 */

typedef enum cli_style {
    CLI_PLAIN,
    CLI_BOLD,
    CLI_DIM,
    CLI_GOOD,
    CLI_NOTICE,
    CLI_BAD,
} cli_style;

typedef struct cli_stream {
    int fd;
    bool is_terminal;
    bool is_styled; /* takes colour */
    size_t columns; /* SIZE_MAX where lines do not wrap */
    int failure;    /* the errno that ended writing, or 0 */
    hw_buf held;    /* the program's last bytes, whose meaning depends on its next */
} cli_stream;

typedef struct cli_console {
    cli_stream out, err;
    bool is_merged;            /* both streams lead to the same place */
    bool can_erase;            /* stderr is a terminal that can take a line back */
    bool is_mid_line;          /* where stderr leads, the program has left a line unfinished */
    bool shows_progress;       /* there, a progress line waits to be erased */
    cli_forgery_watch forgery; /* on the program's bytes that go there */
} cli_console;

void cli_console_init(cli_console *console);
/* Returns `exit_code`, or a failure's if output was lost. */
int cli_console_close(cli_console *console, int exit_code);

/* The program's bytes: exact to a pipe or file, escaped to a terminal. */
void cli_console_relay(cli_console *console, cli_stream *stream, const char *data, size_t size);
/* The program has ended: writes what was held back, and erases any progress line. */
void cli_console_flush(cli_console *console);

/* Whole lines of our own, in which anything untrusted is already escaped. */
void cli_console_print(cli_console *console, cli_stream *stream, const hw_buf *text);
/* A JSON document, on stdout. */
void cli_console_print_json(cli_console *console, const char *json);
/* "hatchway: label text" on stderr. `text` must already be escaped. */
void cli_console_say(cli_console *console, cli_style style, const char *label, const char *text);
/* The same, for any text. */
void cli_console_say_escaped(cli_console *console, cli_style style, const char *label,
                             const char *text);
/* A line on a terminal only, which whatever is written next replaces. */
void cli_console_progress(cli_console *console, const char *message);
/* Reports a failure, and returns the exit code for the negative errno `rc`. */
int cli_console_fail(cli_console *console, int rc, const hw_error *err);

/* Appends `text`, in colour if `stream` takes it. */
void cli_add_styled(hw_buf *out, const cli_stream *stream, cli_style style, const char *text);
/* Appends one line of JSON text: exact for a pipe or file, escaped for a terminal. */
void cli_add_json(hw_buf *out, const cli_stream *stream, const char *json);
/* Appends at most `limit` bytes of a JSON string's contents, escaped to one line. */
void cli_add_clipped(hw_buf *out, const char *text, size_t limit);
/* Appends "1 tool" or "2 tools". */
void cli_add_count(hw_buf *out, int64_t count, const char *noun);

/* Turns SIGINT, SIGTERM and SIGHUP into a cancellation. A second Ctrl-C kills. */

/* The switch is not the caller's to free, because a signal may come at any time. */
int cli_interrupt_watch(hw_cancel **out, hw_error *err);
/* The same, as a descriptor that becomes readable. */
int cli_interrupt_watch_fd(int *out, hw_error *err);
/* The same, and replaces the switch and the descriptor, so that an earlier Ctrl-C is forgotten. */
int cli_interrupt_renew(int *out, hw_error *err);
/* SIGTERM or SIGHUP has come, which no renewal forgets. */
bool cli_interrupt_is_final(void);
/* Before any of these: SIGHUP only raises this flag, even under nohup. */
int cli_reload_watch_fd(int *out, hw_error *err);
/* The switch, once either has been called. */
hw_cancel *cli_interrupt_switch(void);
/* Cancels as a signal would. */
void cli_interrupt_raise(void);
bool cli_interrupt_is_raised(void);
/* Until it is given -1, SIGTERM and SIGHUP only raise this flag. */
void cli_interrupt_divert(int fd);

/*
 * Lays out calls for somebody who must judge them. Everything is escaped and nothing is cut. Long
 * lines are wrapped here, under a margin, so that no value can pose as a line of ours.
 */

/* Appends `safe`, which is already escaped, as one line or several. */
void cli_add_wrapped(hw_buf *out, const cli_stream *stream, const hw_buf *safe);

/* Appends a string's contents, or any other value as JSON. */
void cli_add_plain(hw_buf *out, const hw_json *value);
/* Appends `a=1, b="x"`. */
void cli_add_arguments(hw_buf *out, const hw_json *arguments);
/* Appends what a request or verdict is about: "refund (irreversible)", or "a plan". */
void cli_add_subject(hw_buf *out, const hw_json *request);
/* Appends `text` as one word of a shell command. */
void cli_add_word(hw_buf *out, const char *text);

/* Appends the line "  label: value", unless the value is absent or empty. */
void cli_add_fact(hw_buf *out, const cli_stream *stream, const char *label, const hw_json *value);
/* Appends a line for each argument. */
void cli_add_argument_lines(hw_buf *out, const cli_stream *stream, const hw_json *arguments);
/* Appends a heading and a row for each {tool, effect, arguments, state}. */
void cli_add_call_table(hw_buf *out, const cli_stream *stream, const hw_json *calls);

/* Absent, null, "", [] or {}. */
bool cli_is_empty(const hw_json *value);
