/* This goes by words and lines, and does not parse Python. */
#include "agent/pieces.h"

#include <string.h>

#include "base/os/c_locale.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define BLANKS " \t"
/* Every name is looked for in every piece. */
#define LONGEST_IN_ALL 16384

typedef struct word {
    const char *start;
    size_t size;
} word;

static word word_of(const char *text)
{
    return (word){ text, strlen(text) };
}

static const char *next_line(const char *at)
{
    const char *end = strchrnul(at, '\n');
    return *end ? end + 1 : end;
}

/* Skips comments and attributes. Past the last, `start` is NULL. */
static word next_word(const char *code, const char *at)
{
    while (*at) {
        size_t size = strspn(at, LETTERS);
        bool follows = at > code && at[-1] == '.';
        if (size > 0 && !follows && (*at < '0' || *at > '9'))
            return (word){ at, size };
        at = *at == '#' ? next_line(at) : at + (size ? size : 1);
    }
    return (word){ 0 };
}

#define EACH_WORD(w, code)                                                                         \
    for (word w = next_word(code, code); (w).start; (w) = next_word(code, (w).start + (w).size))

static word find(const char *code, word name)
{
    EACH_WORD(w, code)
    if (w.size == name.size && memcmp(w.start, name.start, w.size) == 0)
        return w;
    return (word){ 0 };
}

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether the line that has this word gives it a value. */
static bool is_bound(const char *code, word w)
{
    const char *line = memrchr(code, '\n', (size_t)(w.start - code));
    line = line ? line + 1 : code;
    line += strspn(line, BLANKS);
    if (starts(line, "import ") || starts(line, "from "))
        return w.start > line && !starts(w.start, "import ") && !starts(w.start, "as ");
    if (starts(line, "def ") || starts(line, "class "))
        return w.start == strchr(line, ' ') + 1;
    const char *end = line + strspn(line, LETTERS BLANKS ",");
    return w.start < end && *end == '=' && end[1] != '=' && !starts(line, "if ");
}

/* Whether `later` uses a name that `earlier` sets, without first setting it itself. */
static bool builds_on(const char *later, const char *earlier)
{
    EACH_WORD(w, earlier)
    {
        word use = is_bound(earlier, w) ? find(later, w) : (word){ 0 };
        if (use.start && !is_bound(later, use))
            return true;
    }
    return false;
}

/* Not indented, so that it is no early exit. */
static bool always_answers(const char *code)
{
    return starts(code, "final_answer(") || strstr(code, "\nfinal_answer(");
}

static bool is_repeated_in(const char *code, const char *other)
{
    for (const char *line = code; *line; line = next_line(line)) {
        line += strspn(line, BLANKS);
        if (*line != '#' && !memmem(other, strlen(other), line, strcspn(line, "\r\n")))
            return false;
    }
    return true;
}

static bool last_stands_alone(const hw_piece *pieces, int count)
{
    const char *last = pieces[count - 1].code;
    bool repeats_all = true;
    for (int i = 0; i < count - 1; i++) {
        if (builds_on(last, pieces[i].code))
            return false;
        repeats_all &= is_repeated_in(pieces[i].code, last);
    }
    return repeats_all ||
           (always_answers(pieces[count - 2].code) && find(last, word_of("final_answer")).start);
}

static bool may_change_something(const char *code, const hw_json *tools)
{
    HW_JSON_EACH (tool, tools)
        if (strcmp(hw_json_get_text(tool, "effect", ""), "read") != 0 &&
            find(code, word_of(hw_json_get_text(tool, "function", ""))).start)
            return true;
    return find(code, word_of("call_tool")).start;
}

static bool is_linked(const hw_piece *pieces, int count, int which)
{
    for (int i = 0; i < count; i++)
        if (i < which ? builds_on(pieces[which].code, pieces[i].code)
                      : i > which && builds_on(pieces[i].code, pieces[which].code))
            return true;
    return false;
}

static bool fit_together(const hw_piece *pieces, int count, const hw_json *tools)
{
    int changing = 0;
    for (int i = 0; i < count; i++) {
        if (pieces[i].lead != HW_LEAD_PLAIN || !is_linked(pieces, count, i) ||
            (i < count - 1 && always_answers(pieces[i].code)))
            return false;
        changing += may_change_something(pieces[i].code, tools);
    }
    return changing <= 1;
}

int hw_pieces_choose(const hw_piece *pieces, int count, const hw_json *tools)
{
    if (count == 1)
        return 0;
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += strlen(pieces[i].code);
    if (size > LONGEST_IN_ALL || pieces[count - 1].lead == HW_LEAD_ASIDE)
        return -1;
    if (last_stands_alone(pieces, count))
        return count - 1;
    return fit_together(pieces, count, tools) ? 0 : -1;
}

static bool has_any(const char *prose, const char *const *signs)
{
    while (*signs && !hw_strcasestr(prose, *signs))
        signs++;
    return *signs;
}

hw_lead hw_lead_of(const char *prose)
{
    static const char *const asides[] = { "alternat",  "if you",  "example", "optional",
                                          "you could", "you can", NULL };
    static const char *const corrections[] = { "wait",  "instead", "actually", "correct", "mistake",
                                               "sorry", "better",  "wrong",    NULL };
    if (has_any(prose, asides))
        return HW_LEAD_ASIDE;
    return has_any(prose, corrections) ? HW_LEAD_CORRECTION : HW_LEAD_PLAIN;
}
