#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "cmd/hatchway/help.h"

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
