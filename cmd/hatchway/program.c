#include "cmd/hatchway/program.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/os/file.h"
#include "base/text.h"

#define MAX_PROGRAM_SIZE (64 << 20)

typedef struct encoding {
    char name[48];
} encoding;

/* Python's names that iconv lacks. Each may carry a suffix, as in "utf-8-unix". */
static const struct {
    const char *python, *iconv;
} aliases[] = {
    { "utf-8", "utf8" },         { "latin-1", "latin1" }, { "iso-8859-1", "latin1" },
    { "iso-latin-1", "latin1" }, { "latin-2", "latin2" }, { "mac-roman", "macintosh" },
    { "macroman", "macintosh" },
};

static const char *iconv_name(const char *name)
{
    for (size_t i = 0; i < HW_COUNT(aliases); i++) {
        size_t size = strlen(aliases[i].python);
        if (strncmp(name, aliases[i].python, size) == 0 && (!name[size] || name[size] == '-'))
            return aliases[i].iconv;
    }
    return name;
}

static bool read_name(const char *text, encoding *out)
{
    size_t size = 0;
    for (text += strspn(text, " \t"); size < sizeof out->name - 1; text++) {
        unsigned char c = *text == '_' ? '-' : (unsigned char)*text;
        if (!isalnum(c) && c != '-' && c != '.')
            break;
        out->name[size++] = (char)tolower(c);
    }
    out->name[size] = '\0';
    return size > 0;
}

/* PEP 263: "coding: NAME" in a comment on the first or second line, with no code before it. */
static bool find_cookie(const char *line, encoding *out)
{
    for (int number = 1; number <= 2; number++) {
        line += strspn(line, " \t\f");
        const char *end = line + strcspn(line, "\r\n");
        if (line != end && *line != '#')
            return false;
        for (const char *at = line; at < end; at++)
            if ((strncmp(at, "coding:", 7) == 0 || strncmp(at, "coding=", 7) == 0) &&
                read_name(at + 7, out))
                return true;
        line = end + (*end == '\r');
        line += *line == '\n';
    }
    return false;
}

static int decode(hw_buf *code, hw_error *err)
{
    /* A byte order mark is what the editor did; a cookie is only what somebody once typed. */
    uint32_t first = 0;
    const char *text = hw_buf_text(code);
    encoding declared;
    if (hw_utf8_decode(text, code->size, &first) == 0 || first == 0xFEFF)
        return hw_text_strip_mark(code, err);
    if (!find_cookie(text, &declared))
        return 0;
    const char *name = iconv_name(declared.name);
    return strcmp(name, "utf8") == 0 ? 0 : hw_text_convert(code, name, err);
}

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return line;
}

static int validate(const hw_buf *code, hw_error *err)
{
    const char *text = hw_buf_text(code);
    size_t size = strlen(text);
    if (size < code->size)
        return hw_fail(err, -EINVAL,
                       "line %zu has a NUL byte; a program must be Python source, saved as UTF-8",
                       line_at(text, size));
    size_t valid = hw_utf8_valid_size(text, size);
    if (valid < size)
        return hw_fail(err, -EINVAL,
                       "line %zu is not valid UTF-8; save the file as UTF-8, or name its encoding "
                       "on the first line, as in '# coding: latin-1'",
                       line_at(text, valid));
    return 0;
}

const char *cli_program_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

int cli_program_read(const char *path, hw_buf *code, hw_error *err)
{
    int rc = strcmp(path, "-") == 0
                 ? hw_fd_read_all(STDIN_FILENO, "standard input", MAX_PROGRAM_SIZE, code, err)
                 : hw_file_read(path, MAX_PROGRAM_SIZE, code, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : -EINVAL;
    rc = decode(code, err);
    if (rc == 0)
        rc = validate(code, err);
    return rc < 0 ? hw_wrap(err, rc, "%s", cli_program_name(path)) : 0;
}
