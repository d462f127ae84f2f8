#include "config/env_file.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/os/file.h"
#include "base/text.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)
#define SPACE " \t\r"

/* Drops the quotes, or else a comment and trailing space. NULL if a quote is not closed. */
static char *cut_value(char *value)
{
    value += strspn(value, SPACE);
    if (*value == '"' || *value == '\'') {
        char *end = strchr(value + 1, *value);
        if (!end || end[-1] == '\\')
            return NULL;
        *end = '\0';
        return value + 1;
    }
    char *comment = strstr(value, " #");
    size_t size = comment ? (size_t)(comment - value) : strlen(value);
    while (size > 0 && strchr(SPACE, value[size - 1]))
        size--;
    value[size] = '\0';
    return value;
}

static int read_line(char *line, hw_arena **arena, const char **out, hw_error *err)
{
    if (strncmp(line, "export ", strlen("export ")) == 0)
        line += strlen("export") + strspn(line + strlen("export"), SPACE);
    size_t name_size = strcspn(line, "=" SPACE);
    char *sign = line + name_size + strspn(line + name_size, SPACE);
    const char *value = name_size > 0 && *sign == '=' ? cut_value(sign + 1) : NULL;
    if (!value)
        return hw_fail(err, -EINVAL, "expected NAME=value on one line, with no escaped quote");
    HW_AUTO_FREE char *entry = hw_format("%.*s=%s", (int)name_size, line, value);
    *out = hw_arena_text(arena, entry);
    return *out ? 0 : hw_fail_memory(err);
}

int hw_env_file_read(const char *path, hw_arena **arena, const char *const **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_file_read(path, MAX_FILE_BYTES, &text, err);
    if (rc == 0)
        rc = hw_text_strip_mark(&text, err);
    if (rc < 0)
        return rc;
    size_t lines = 1;
    for (size_t at = 0; at < text.size; at++)
        lines += text.data[at] == '\n';
    const char **entries = hw_arena_alloc(arena, lines + 1, sizeof *entries);
    if (!entries)
        return hw_fail_memory(err);

    size_t count = 0;
    char *rest = text.data;
    for (size_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, SPACE);
        rc = *line && *line != '#' ? read_line(line, arena, &entries[count++], err) : 0;
        if (rc < 0)
            return hw_wrap(err, rc, "%s:%zu", path, number);
    }
    *out = entries;
    return 0;
}
