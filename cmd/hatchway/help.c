#include "cmd/hatchway/help.h"

#include <string.h>

#define VERB_COLUMN 18
#define OPTION_COLUMN 22

/* "  first second   text", with `text` at a fixed column. */
static void add_row(hw_buf *out, int column, const char *first, const char *second,
                    const char *text)
{
    int room = column - (int)strlen(first) - 1;
    hw_buf_printf(out, "  %s %-*s %s\n", first, room, second ? second : "", text);
}

void cli_help_overview(hw_buf *out)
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

void cli_help_family(hw_buf *out, const char *name)
{
    hw_buf_printf(out, "usage: hatchway %s VERB [OPTION...]\n\nVerbs:\n", name);
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        if (strcmp(name, (*verb)->name) == 0)
            add_row(out, VERB_COLUMN, (*verb)->name, (*verb)->subverb, (*verb)->summary);
    hw_buf_printf(out, "\nSee also:  hatchway %s VERB --help\n", name);
}

void cli_help_usage(hw_buf *out, const cli_verb *verb)
{
    hw_buf_printf(out, "usage: hatchway %s", cli_verb_title(verb).text);
    if (verb->operand)
        hw_buf_printf(out, verb->needs_operand ? " %s" : " [%s]", verb->operand);
    if (verb->options)
        hw_buf_add_text(out, " [OPTION...]");
}

void cli_help_verb(hw_buf *out, const cli_verb *verb)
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
