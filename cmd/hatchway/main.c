#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "cmd/hatchway/common/verb.h"

/* ---- Help text, composed from the tables of verbs and options ---- */

#define VERB_COLUMN 18
#define OPTION_COLUMN 22

/* "  first second   text", with `text` at a fixed column. */
static void add_row(hw_buf *out, int column, const char *first, const char *second,
                    const char *text)
{
    int room = column - (int)strlen(first) - 1;
    hw_buf_printf(out, "  %s %-*s %s\n", first, room, second ? second : "", text);
}

static void cli_help_overview(hw_buf *out)
{
    hw_buf_add_text(out, "usage: hatchway VERB [OPTION...]\n\n"
                         "Runs an untrusted Python program in a sealed container. Its only way "
                         "out is to\ncall your tools, and each call passes a gate on the host.\n\n"
                         "Verbs:\n");
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        add_row(out, VERB_COLUMN, (*verb)->name, (*verb)->subverb, (*verb)->summary);
    hw_buf_add_text(out, "\nTo begin:  hatchway init && hatchway run example.py\n"
                         "See also:  hatchway VERB --help, hatchway --version\n");
}

/* The verbs whose first word is `name`. */
static void cli_help_family(hw_buf *out, const char *name)
{
    hw_buf_printf(out, "usage: hatchway %s VERB [OPTION...]\n\nVerbs:\n", name);
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        if (strcmp(name, (*verb)->name) == 0)
            add_row(out, VERB_COLUMN, (*verb)->name, (*verb)->subverb, (*verb)->summary);
    hw_buf_printf(out, "\nSee also:  hatchway %s VERB --help\n", name);
}

/* One line, without its break. */
static void cli_help_usage(hw_buf *out, const cli_verb *verb)
{
    hw_buf_printf(out, "usage: hatchway %s", cli_verb_title(verb).text);
    if (verb->operand)
        hw_buf_printf(out, verb->needs_operand ? " %s" : " [%s]", verb->operand);
    if (verb->options)
        hw_buf_add_text(out, " [OPTION...]");
}

static void cli_help_verb(hw_buf *out, const cli_verb *verb)
{
    cli_help_usage(out, verb);
    hw_buf_printf(out, "\n\n%s\n\nOptions:\n", verb->details);
    for (const cli_option *option = cli_options; option->name; option++)
        if (cli_option_applies(option, verb))
            add_row(out, OPTION_COLUMN, option->name, option->value, option->help);
    if (verb->options & CLI_OPTIONS_IDLE_CONFIG)
        hw_buf_add_text(out, "\nNo configuration is read. The state folder is $HATCHWAY_STATE_DIR, "
                             "else\n$XDG_STATE_HOME/hatchway.\n");
}

/* ---- The process ---- */

/* A closed standard descriptor would go to the next file or socket, and our output with it. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int show_help(cli_console *console, const char *topic, const char *next)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    const cli_verb *verb = NULL;
    hw_error err;
    if (!topic || is_help(topic))
        cli_help_overview(&text);
    else if (cli_verb_is_family(topic) && (!next || is_help(next)))
        cli_help_family(&text, topic);
    else if (cli_verb_find(topic, next, &verb, &err) == 0)
        cli_help_verb(&text, verb);
    else
        return cli_console_fail(console, -EINVAL, &err);
    cli_console_print(console, &console->out, &text);
    return CLI_EXIT_OK;
}

static int start_verb(cli_console *console, const cli_verb *verb, char *const *words)
{
    __attribute__((cleanup(cli_arguments_clear))) cli_arguments arguments = { 0 };
    hw_error err;
    int rc = cli_arguments_parse(&arguments, verb, words, &err);
    if (rc < 0) {
        int code = cli_console_fail(console, rc, &err);
        HW_AUTO_BUF hw_buf usage = { 0 };
        cli_help_usage(&usage, verb);
        hw_buf_printf(&usage, "\nSee hatchway %s --help.\n", cli_verb_title(verb).text);
        cli_console_print(console, &console->err, &usage);
        return code;
    }
    if (arguments.values[CLI_OPTION_HELP])
        return show_help(console, verb->name, verb->subverb);
    return verb->main(console, &arguments);
}

static int dispatch(cli_console *console, int argc, char *const *argv)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    if (argc < 2) {
        cli_help_overview(&text);
        cli_console_print(console, &console->err, &text);
        return CLI_EXIT_USAGE;
    }
    if (is_help(argv[1]))
        return show_help(console, argv[2], argc > 2 ? argv[3] : NULL);
    if (argc > 2 && cli_verb_is_family(argv[1]) && is_help(argv[2]))
        return show_help(console, argv[1], NULL);
    if (strcmp(argv[1], "--version") == 0) {
        hw_buf_printf(&text, "hatchway %s\n", hw_version());
        cli_console_print(console, &console->out, &text);
        return CLI_EXIT_OK;
    }

    const cli_verb *verb = NULL;
    hw_error err;
    int rc = cli_verb_find(argv[1], argv[2], &verb, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return start_verb(console, verb, argv + (verb->subverb ? 3 : 2));
}

int main(int argc, char **argv)
{
    if (!fill_standard_descriptors())
        return CLI_EXIT_FAILED;
    /* A reader that leaves must not end us before the sandbox is removed. */
    (void)signal(SIGPIPE, SIG_IGN);
    /* If our parent ignored it, the kernel would discard the exit status of every tool. */
    (void)signal(SIGCHLD, SIG_DFL);

    cli_console console;
    cli_console_init(&console);
    return cli_console_close(&console, dispatch(&console, argc, argv));
}
