#include "agent/intent.h"

#include <string.h>
#include <sys/param.h>

#include "agent/pieces.h"
#include "base/cleanup.h"
#include "base/os/c_locale.h"

#define BLANKS " \t"
#define SPACE " \t\r\n"
/* Each opening may cost a look at all the rest of the reply. */
#define MAX_OPENINGS 200

/* The first kind that a reply has is the one that counts. */
typedef enum kind {
    PYTHON_FENCE,
    CODE_TAG,
    PLAIN_FENCE,
    SEARCH_TAG,
    KIND_COUNT,
    OTHER_FENCE = KIND_COUNT,
} kind;

typedef struct span {
    const char *start, *end;
} span;

typedef struct findings {
    span blocks[KIND_COUNT][HW_MAX_PIECES];
    int counts[KIND_COUNT]; /* of more blocks, perhaps, than are kept */
    bool unclosed;
    const char *prose; /* what follows the last reasoning */
    const char *prose_end;
} findings;

static const struct {
    const char *open, *close;
} reasoning_tags[] = {
    { "<think>", "</think>" },
    { "<thinking>", "</thinking>" },
    { "<reasoning>", "</reasoning>" },
    { "[THINK]", "[/THINK]" },
};

static bool starts(const char *text, const char *prefix)
{
    return hw_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static const char *next_line(const char *at)
{
    const char *end = strchrnul(at, '\n');
    return *end ? end + 1 : end;
}

/* As for next_line(), a carriage return alone ends none: what follows it would be dropped. */
static bool ends_line(const char *at)
{
    at += strspn(at, BLANKS "\r");
    return *at == '\n' || *at == '\0';
}

static void note(findings *f, kind k, span body)
{
    if (k == OTHER_FENCE || body.start + strspn(body.start, SPACE) >= body.end)
        return;
    const span *first = f->blocks[k];
    if (first->start && f->counts[k] == 1 && first->end - first->start == body.end - body.start &&
        memcmp(first->start, body.start, (size_t)(body.end - body.start)) == 0)
        return;
    if (f->counts[k] < HW_MAX_PIECES)
        f->blocks[k][f->counts[k]] = body;
    f->counts[k]++;
}

static kind kind_of_fence(const char *info)
{
    static const char *const languages[] = { "python", "python3", "py", "py3", "tool_code" };
    info += strspn(info, BLANKS);
    size_t size = strcspn(info, SPACE ":{");
    for (size_t i = 0; i < HW_COUNT(languages); i++)
        if (size == strlen(languages[i]) && starts(info, languages[i]))
            return PYTHON_FENCE;
    return ends_line(info) ? PLAIN_FENCE : OTHER_FENCE;
}

/* Gives the triple quote that is open after this line, or 0. */
static char track_string(const char *line, char open)
{
    for (const char *at = line; *at && *at != '\n'; at++) {
        bool quote = open ? *at == open : *at == '"' || *at == '\'';
        if (quote && at[1] == *at && at[2] == *at) {
            open = (char)(open ? 0 : *at);
            at += 2;
        }
    }
    return open;
}

/* Some models end the reply with a fence on the program's last line. */
static const char *find_last_fence(const char *body, const char *marks, size_t size)
{
    const char *end = strchr(body, '\0');
    while (end > body && strchr(SPACE, end[-1]))
        end--;
    return (size_t)(end - body) > size && strspn(end - size, marks) == size ? end - size : NULL;
}

/* A program's own string may hold a fence. If no other follows, the quotes were misjudged. */
static const char *find_closing_fence(const char *body, const char *marks, size_t size)
{
    const char *quoted = NULL;
    char open = 0;
    for (const char *line = body; *line; line = next_line(line)) {
        const char *at = line + strspn(line, BLANKS);
        size_t run = strspn(at, marks);
        if (run >= size && (ends_line(at + run) || starts(at + run, "</code>"))) {
            if (!open)
                return line;
            quoted = line;
        }
        open = track_string(line, open);
    }
    return quoted ? quoted : find_last_fence(body, marks, size);
}

/* Each of these takes what starts at `at`, and gives where it ends; or NULL if it is not there. */

static const char *take_fence(findings *f, const char *at, bool line_start)
{
    const char *marks = *at == '~' ? "~" : "`";
    size_t size = strspn(at, marks);
    if (size < 3)
        return NULL;
    const char *body = next_line(at);
    kind k = kind_of_fence(at + size);
    if (memchr(at + size, *marks, (size_t)(body - at) - size) || (!line_start && k != PYTHON_FENCE))
        return at + size;
    const char *end = find_closing_fence(body, marks, size);
    f->unclosed |= !end && k != OTHER_FENCE && body[strspn(body, SPACE)];
    if (!end)
        return strchr(body, '\0');
    note(f, k, (span){ body, end });
    return next_line(end);
}

/* In the middle of a sentence, <code> only marks a name. */
static const char *take_code_tag(findings *f, const char *at, bool line_start)
{
    if (!starts(at, "<code>"))
        return NULL;
    const char *body = at + strlen("<code>");
    if (starts(body + strspn(body, SPACE), "```"))
        return body;
    const char *end = hw_strcasestr(body, "</code>");
    /* The program may print HTML: a block that opens on a line of its own closes on one. */
    const char *own_line = ends_line(body) ? hw_strcasestr(body, "\n</code>") : NULL;
    end = own_line ? own_line + 1 : end;
    if (!end) {
        f->unclosed |= line_start || ends_line(body);
        return f->unclosed ? strchr(body, '\0') : body;
    }
    const char *after = end + strlen("</code>");
    if (line_start || ends_line(body) || ends_line(after))
        note(f, CODE_TAG, (span){ body, end });
    return after;
}

static const char *take_search_tag(findings *f, const char *at, bool line_start)
{
    (void)line_start;
    const char *end = starts(at, "<search>") ? hw_strcasestr(at, "</search>") : NULL;
    if (end)
        note(f, SEARCH_TAG, (span){ at + strlen("<search>"), end });
    return end;
}

/* Some chat templates write the opening tag themselves, so that only the closing one comes. */
static const char *take_reasoning(findings *f, const char *at, bool line_start)
{
    for (size_t i = 0; i < HW_COUNT(reasoning_tags); i++) {
        const char *close = reasoning_tags[i].close;
        if (line_start && starts(at, reasoning_tags[i].open)) {
            const char *end = hw_strcasestr(at, close);
            if (end)
                return f->prose = end + strlen(close);
            f->prose_end = at;
            return strchr(at, '\0');
        }
        if (starts(at, close) && (line_start || ends_line(at + strlen(close)))) {
            *f = (findings){ .prose = at + strlen(close), .prose_end = f->prose_end };
            return f->prose;
        }
    }
    return NULL;
}

static bool is_opening(const char *at)
{
    return starts(at, "```") || starts(at, "~~~") || starts(at, "<code>") || starts(at, "<search>");
}

/* Returns false if it gave up. */
static bool scan(findings *f, const char *reply)
{
    static const char *(*const takers[])(findings *, const char *, bool) = {
        take_reasoning,
        take_fence,
        take_code_tag,
        take_search_tag,
    };
    bool line_start = true;
    int openings = 0;
    for (const char *at = reply; *at;) {
        if (strchr("<`~", *at) && is_opening(at) && ++openings > MAX_OPENINGS)
            return false;
        const char *end = NULL;
        for (size_t i = 0; !end && strchr("<[`~", *at) && i < HW_COUNT(takers); i++)
            end = takers[i](f, at, line_start);
        line_start = end || *at == '\n' || (line_start && strchr(BLANKS, *at));
        at = end ? end : at + 1;
    }
    return true;
}

/* A block inside a list is indented as a whole. */
static void add_dedented(hw_buf *out, span body)
{
    while (body.start < body.end && ends_line(body.start))
        body.start = next_line(body.start);
    while (body.end > body.start && strchr(SPACE, body.end[-1]))
        body.end--;
    size_t margin = strspn(body.start, BLANKS);
    for (const char *line = body.start; line < body.end; line = next_line(line)) {
        const char *from = line + MIN(margin, strspn(line, BLANKS));
        hw_buf_add(out, from, (size_t)(MIN(next_line(line), body.end) - from));
    }
}

static size_t name_size(const char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t size = strspn(text, letters);
    while (size > 0 && text[size] == '.' && text[size + 1] >= 'a' && text[size + 1] <= 'z')
        size += 1 + strspn(text + size + 1, letters);
    return size;
}

/* Judged by its first line that is no comment, which could as well be a heading. */
static bool looks_like_python(const char *text)
{
    static const char *const openings[] = { "import ", "from ",  "def ",  "class ", "for ",
                                            "if ",     "while ", "with ", "try:",   "async ",
                                            "@",       "\"\"\"", "[",     "assert " };
    while (*text == '#' || (*text && ends_line(text)))
        text = next_line(text);
    for (size_t i = 0; i < HW_COUNT(openings); i++)
        if (strncmp(text, openings[i], strlen(openings[i])) == 0)
            return true;
    const char *at = text + name_size(text);
    if (at == text || *at == '(' || *at == '[')
        return at > text;
    while (*at == ',' || *at == ':') {
        at += 1 + strspn(at + 1, BLANKS);
        at += name_size(at);
    }
    return at[strspn(at, BLANKS)] == '=';
}

static int choose(const span *blocks, int count, const hw_json *tools)
{
    hw_buf texts[HW_MAX_PIECES] = { 0 };
    hw_piece pieces[HW_MAX_PIECES] = { 0 };
    bool failed = false;
    for (int i = 0; i < count; i++) {
        const char *from = i > 0 ? blocks[i - 1].end : blocks[i].start;
        HW_AUTO_FREE char *prose = strndup(from, (size_t)(blocks[i].start - from));
        add_dedented(&texts[i], blocks[i]);
        pieces[i] = (hw_piece){ hw_buf_text(&texts[i]), hw_lead_of(prose ? prose : "") };
        failed |= texts[i].failed || !prose;
    }
    int first = failed ? -1 : hw_pieces_choose(pieces, count, tools);
    for (int i = 0; i < count; i++)
        hw_buf_clear(&texts[i]);
    return first;
}

static hw_intent assemble(const span *blocks, int count, const hw_json *tools, hw_buf *out)
{
    int first = count <= HW_MAX_PIECES ? choose(blocks, count, tools) : -1;
    if (first < 0)
        return HW_INTENT_SEVERAL;
    for (int i = first; i < count; i++) {
        hw_buf_add_text(out, i > first ? "\n\n" : "");
        add_dedented(out, blocks[i]);
    }
    return HW_INTENT_PROGRAM;
}

hw_intent hw_intent_read(const char *reply, const hw_json *tools, hw_buf *out)
{
    findings f = { .prose = reply, .prose_end = strchr(reply, '\0') };
    if (!scan(&f, reply))
        return HW_INTENT_SEVERAL;
    if (f.unclosed)
        return HW_INTENT_UNCLOSED;
    for (kind k = 0; k < SEARCH_TAG; k++)
        if (f.counts[k] > 0)
            return assemble(f.blocks[k], f.counts[k], tools, out);
    if (f.counts[SEARCH_TAG] > 0) {
        add_dedented(out, f.blocks[SEARCH_TAG][0]);
        return HW_INTENT_SEARCH;
    }
    add_dedented(out, (span){ f.prose, f.prose_end });
    return looks_like_python(hw_buf_text(out)) ? HW_INTENT_PROGRAM : HW_INTENT_NONE;
}
