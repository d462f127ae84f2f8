#include <string.h>

#include "cmd/manual/manual.h"

/* What roff would obey, or turn into a character that cannot be pasted into a shell. */
static const char *const escapes[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
    ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha",
};

/* `Quoted` words turn bold. `bold` carries a quotation over the end of a line. */
static void add_span(hw_buf *out, const char *text, size_t size, bool *bold)
{
    if (text[0] == '.')
        hw_buf_add_text(out, "\\&");
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c == '`') {
            *bold = !*bold;
            hw_buf_add_text(out, *bold ? "\\fB" : "\\fR");
        } else if (c < HW_COUNT(escapes) && escapes[c]) {
            hw_buf_add_text(out, escapes[c]);
        } else {
            hw_buf_add_char(out, text[i]);
        }
    }
}

static void add(hw_buf *out, const char *before, const char *text, const char *after)
{
    hw_buf_add_text(out, before);
    add_span(out, text, strlen(text), &(bool){ false });
    hw_buf_add_text(out, after);
}

/* An indented line of the help is laid out by hand, and stays as it is. */
static void add_details(hw_buf *out, const char *text)
{
    bool bold = false;
    while (*text) {
        size_t size = strcspn(text, "\n");
        bool verbatim = text[0] == ' ';
        hw_buf_add_text(out, size == 0 ? ".PP" : verbatim ? ".nf\n" : "");
        add_span(out, text, size, &bold);
        hw_buf_add_text(out, verbatim ? "\n.fi\n" : "\n");
        text += size + (text[size] == '\n');
    }
}

void manual_page_name(hw_buf *out, const cli_verb *verb)
{
    hw_buf_printf(out, "hatchway-%s", verb->name);
    if (verb->subverb)
        hw_buf_printf(out, "-%s", verb->subverb);
}

static void add_heading(hw_buf *out, const char *name, const char *summary)
{
    add(out, ".TH ", name, " 1 \"\" ");
    hw_buf_printf(out, "\"Hatchway %s\" \"Hatchway Manual\"\n.nh\n.ad l\n", hw_version());
    add(out, ".SH NAME\n", name, " \\- ");
    add(out, "", summary, "\n");
}

static void add_synopsis(hw_buf *out, const cli_verb *verb)
{
    add(out, ".SH SYNOPSIS\n\\fBhatchway ", cli_verb_title(verb).text, "\\fR");
    if (verb->operand && verb->needs_operand)
        add(out, " \\fI", verb->operand, "\\fR");
    else if (verb->operand)
        add(out, " [\\fI", verb->operand, "\\fR]");
    hw_buf_add_text(out, " [\\fIOPTION\\fR...]\n");
}

void manual_page(hw_buf *out, const cli_verb *verb)
{
    HW_AUTO_BUF hw_buf name = { 0 };
    manual_page_name(&name, verb);
    add_heading(out, hw_buf_text(&name), verb->summary);
    add_synopsis(out, verb);
    hw_buf_add_text(out, ".SH DESCRIPTION\n");
    add_details(out, verb->details);
    hw_buf_add_text(out, ".SH OPTIONS\n");
    for (const cli_option *option = cli_options; option->name; option++) {
        if (!cli_option_applies(option, verb))
            continue;
        add(out, ".TP\n\\fB", option->name, "\\fR");
        if (option->value)
            add(out, " \\fI", option->value, "\\fR");
        add(out, "\n", option->help, "\n");
    }
    hw_buf_add_text(out, ".SH SEE ALSO\n.BR hatchway (1)\n");
}

static void add_verbs(hw_buf *out)
{
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++) {
        HW_AUTO_BUF hw_buf name = { 0 };
        manual_page_name(&name, *verb);
        add(out, ".TP\n\\fB", cli_verb_title(*verb).text, "\\fR\n");
        add(out, "", (*verb)->summary, "; see\n");
        add(out, ".BR ", hw_buf_text(&name), " (1)\n");
    }
}

void manual_overview(hw_buf *out)
{
    add_heading(out, "hatchway", "run an untrusted Python program, with its tool calls gated");
    manual_fill(out, "hatchway.1", add_verbs);
}
