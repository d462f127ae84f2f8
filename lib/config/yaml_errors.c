#include "config/yaml_errors.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/* By a part of libyaml's own words for the problem or its context. The first match counts. */
static const struct {
    const char *symptom;
    const char *cure;
} cures[] = {
    { "scanning an alias", "put a value that starts with * in quotes" },
    { "cannot start any token", "put the value in quotes" },
    { "mapping values are not", "check the indentation, and quote a value that holds ': '" },
    { "unknown escape", "use single quotes around text with backslashes" },
    { "quoted scalar", "close the quotes" },
    { "parsing a flow", "close the bracket, and quote a value that holds any of , [ ] { }" },
    { "simple key", "write 'key: value', with a space after the colon" },
    { "parsing a block", "check the indentation" },
};

int hw_line_at(const char *text, size_t offset)
{
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static const char *find_line(const char *text, size_t index)
{
    for (; index > 0 && strchr(text, '\n'); index--)
        text = strchr(text, '\n') + 1;
    return text;
}

static bool is_indented_with_tab(const char *line)
{
    return line[strspn(line, " ")] == '\t';
}

static const char *find_cure(const char *problem, const char *context, const char *line)
{
    if (strncmp(line, "```", 3) == 0)
        return "remove this fence of Markdown, and its closing one";
    if (memmem(line, strcspn(line, "\n"), "\xC2\xA0", 2))
        return "this line has a no-break space, as text from a web page may; retype its spaces";
    if (strstr(context, "flow") && memmem(line, strcspn(line, "\n"), "${", 2))
        return "inside [ ] or { }, put \"${NAME}\" in quotes";
    for (size_t i = 0; i < sizeof cures / sizeof *cures; i++)
        if (strstr(problem, cures[i].symptom) || strstr(context, cures[i].symptom))
            return cures[i].cure;
    return "check the YAML syntax";
}

int hw_yaml_explain(const yaml_parser_t *parser, const char *text, hw_error *err)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return hw_fail_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return hw_fail(err, -EINVAL, "line %d: %s; remove it, or escape it in double quotes",
                       hw_line_at(text, parser->problem_offset), parser->problem);

    size_t index = parser->problem_mark.line;
    const char *line = find_line(text, index);
    if (parser->error == YAML_SCANNER_ERROR && is_indented_with_tab(line))
        return hw_fail(err, -EINVAL, "line %zu: YAML cannot be indented with a tab; use spaces",
                       index + 1);

    const char *context = parser->context ? parser->context : "";
    if (strstr(context, "simple key")) /* which is noticed only on a later line */
        line = find_line(text, parser->context_mark.line);
    const char *cure = find_cure(parser->problem, context, line);
    /* The end of the text counts as a line of its own, even when no line break comes before it. */
    index = MIN(index, (size_t)hw_line_at(text, strlen(text)) - 1);
    if (*context && parser->context_mark.line < index)
        return hw_fail(err, -EINVAL, "line %zu: %s %s that starts on line %zu; %s", index + 1,
                       parser->problem, context, parser->context_mark.line + 1, cure);
    return hw_fail(err, -EINVAL, "line %zu: %s; %s", index + 1, parser->problem, cure);
}
