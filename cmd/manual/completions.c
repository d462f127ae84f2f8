/* Only tables are written here. The code that reads them is in templates/. */
#include <string.h>

#include "cmd/manual/manual.h"

static bool is_path(const char *placeholder)
{
    static const char *const words[] = { "FILE", "FOLDER", "DIR", "PATH", "PROGRAM" };
    for (size_t i = 0; placeholder && i < HW_COUNT(words); i++)
        if (strstr(placeholder, words[i]))
            return true;
    return false;
}

/* One word in double quotes, which the three shells read alike. Backticks are only markup. */
static void add_quoted(hw_buf *out, const char *text)
{
    hw_buf_add_text(out, " \"");
    for (; *text; text++)
        if (*text != '`')
            hw_buf_printf(out, "%s%c", strchr("\\\"$", *text) ? "\\" : "", *text);
    hw_buf_add_char(out, '"');
}

/* `words` ends with NULL. */
static void add_row(hw_buf *out, const char *function, const char *const *words)
{
    hw_buf_add_text(out, function);
    for (; *words; words++)
        add_quoted(out, *words);
    hw_buf_add_char(out, '\n');
}
#define ADD_ROW(out, function, ...) add_row(out, function, (const char *[]){ __VA_ARGS__, NULL })

static const char *kind_of(const char *placeholder)
{
    return !placeholder ? "none" : is_path(placeholder) ? "path" : "text";
}

static bool starts_family(const cli_verb *const *verb)
{
    for (const cli_verb *const *earlier = cli_verbs; earlier < verb; earlier++)
        if (strcmp((*earlier)->name, (*verb)->name) == 0)
            return false;
    return (*verb)->subverb;
}

static void add_family(hw_buf *out, const char *name)
{
    HW_AUTO_BUF hw_buf members = { 0 };
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        if (strcmp(name, (*verb)->name) == 0)
            hw_buf_printf(&members, "%s%s", members.size ? ", " : "", (*verb)->subverb);
    ADD_ROW(out, "_hatchway_word", "", name, hw_buf_text(&members));
}

static void add_verb(hw_buf *out, const cli_verb *verb)
{
    cli_title title = cli_verb_title(verb);
    if (verb->subverb)
        ADD_ROW(out, "_hatchway_word", verb->name, verb->subverb, verb->summary);
    else
        ADD_ROW(out, "_hatchway_word", "", verb->name, verb->summary);
    if (verb->operand)
        ADD_ROW(out, "_hatchway_operand", title.text, kind_of(verb->operand), verb->operand);
    for (const cli_option *option = cli_options; option->name; option++)
        if (cli_option_applies(option, verb))
            ADD_ROW(out, "_hatchway_option", title.text, option->name, kind_of(option->value),
                    option->value ? option->value : "", option->help);
}

/*
 * Each row calls a function that the template defines. Its first word is what has been typed after
 * the command's name, and KIND is none, path or text.
 *   _hatchway_word    TYPED WORD SUMMARY
 *   _hatchway_operand TYPED KIND PLACEHOLDER
 *   _hatchway_option  TYPED NAME KIND PLACEHOLDER HELP
 */
void manual_completion_rows(hw_buf *out)
{
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++) {
        if (starts_family(verb))
            add_family(out, (*verb)->name);
        add_verb(out, *verb);
    }
    ADD_ROW(out, "_hatchway_option", "", "--help", "none", "", "list the verbs");
    ADD_ROW(out, "_hatchway_option", "", "--version", "none", "", "print the version");
}
