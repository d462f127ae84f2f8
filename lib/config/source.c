#include "config/source.h"

#include <string.h>

#include "base/os/file.h"
#include "base/text.h"
#include "config/expand.h"
#include "config/jsonc.h"
#include "config/units.h"
#include "config/yaml_errors.h"
#include "config/yaml_reader.h"

#define MAX_FILE_BYTES (4 * HW_MIB)
#define MAX_VALUES 250000
#define SPACE " \t\r\n"

static const hw_json_limits json_limits = { .depth = HW_JSON_MAX_DEPTH, .values = MAX_VALUES };

/* Whatever is wrong with a source, short of memory, is the caller's mistake. */
static int as_invalid(int rc)
{
    return rc == -ENOMEM ? rc : -EINVAL;
}

/* Removes the "line N: " that the parsers put first, and returns N, or 0. */
static long take_line(hw_error *err)
{
    if (!err || strncmp(err->message, "line ", 5) != 0)
        return 0;
    char *end = NULL;
    long line = strtol(err->message + 5, &end, 10);
    hw_error_set(err, "%s", end + strspn(end, ": "));
    return line;
}

static void forget_lines(hw_json *value)
{
    hw_json_set_line(value, 0);
    HW_JSON_EACH (item, value)
        forget_lines(item);
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, SPACE);
}

static int check_encoding(const char *text, size_t size, hw_error *err)
{
    /* A zero byte ends the valid part too: it is the sign of UTF-16 without a mark. */
    size_t valid = hw_utf8_valid_size(text, strnlen(text, size));
    if (valid < size)
        return hw_fail(err, -EINVAL, "line %d: the text is not valid UTF-8; save it as UTF-8",
                       hw_line_at(text, valid));
    return 0;
}

static bool is_named_json(const char *file)
{
    const char *extension = file ? strrchr(file, '.') : NULL;
    return extension && strcmp(extension, ".json") == 0;
}

/* libyaml refuses some valid JSON, such as tabs and surrogate pairs, so JSON is tried first. */
static int parse(const char *text, size_t size, const char *key, const char *file, hw_json **out,
                 hw_error *err)
{
    bool json_only = is_named_json(file);
    const char *start = skip_space(text);
    if (!*start)
        return hw_yaml_parse("", 0, key, file, out, err);
    if (!json_only && *start != '{')
        return hw_yaml_parse(text, size, key, file, out, err);

    HW_AUTO(hw_json) *tree = NULL;
    int rc = hw_json_parse(text, size, &json_limits, &tree, err);
    if (rc == -EINVAL && !json_only) {
        /* If neither can read it, text that starts like JSON gets JSON's complaint. */
        bool like_json = *skip_space(start + 1) == '"';
        return hw_yaml_parse(text, size, key, file, out, like_json ? NULL : err);
    }
    if (rc == 0)
        rc = hw_expand_tree(tree, key, file, err);
    if (rc == 0)
        *out = HW_TAKE(tree);
    return rc;
}

static int parse_file(hw_buf *text, const char *path, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *tree = NULL;
    int rc = hw_text_strip_mark(text, err);
    if (rc == 0)
        rc = check_encoding(hw_buf_text(text), text->size, err);
    if (rc == 0 && text->size > 0)
        hw_jsonc_blank(text->data, is_named_json(path));
    if (rc == 0)
        rc = parse(hw_buf_text(text), text->size, "", path, &tree, err);
    if (rc < 0)
        return rc;

    if (!hw_json_is(tree, HW_JSON_OBJECT) && !hw_json_is(tree, HW_JSON_NULL))
        return hw_fail(err, -EINVAL, "line %d: expected settings as 'key: value', not %s",
                       hw_json_line(tree), hw_json_type_name(hw_json_type_of(tree)));
    *out = hw_json_is(tree, HW_JSON_NULL) ? hw_json_new_object() : HW_TAKE(tree);
    return *out ? 0 : hw_fail_memory(err);
}

int hw_source_file(const char *path, hw_json **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_file_read(path, MAX_FILE_BYTES, &text, err);
    if (rc < 0)
        return as_invalid(rc);
    rc = parse_file(&text, path, out, err);
    if (rc == 0)
        return 0;
    long line = take_line(err);
    return line ? hw_wrap(err, as_invalid(rc), "%s:%ld", path, line)
                : hw_wrap(err, as_invalid(rc), "%s", path);
}

int hw_source_value(const char *key, const char *text, hw_json **out, hw_error *err)
{
    /* More often an unset shell variable than a wish to drop the setting. */
    if (!*skip_space(text) || *skip_space(text) == '#')
        return hw_fail(err, -EINVAL,
                       "the value is missing; write null for the default, or \"\" for empty text");
    int rc = check_encoding(text, strlen(text), err);
    if (rc == 0)
        rc = parse(text, strlen(text), key, NULL, out, err);
    if (rc < 0) {
        (void)take_line(err);
        return as_invalid(rc);
    }
    forget_lines(*out);
    return 0;
}

int hw_source_json(const char *text, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *tree = NULL;
    int rc = hw_json_parse(text, strlen(text), &json_limits, &tree, err);
    if (rc < 0)
        return as_invalid(rc);
    if (!hw_json_is(tree, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "expected a JSON object, not %s",
                       hw_json_type_name(hw_json_type_of(tree)));
    forget_lines(tree);
    *out = HW_TAKE(tree);
    return 0;
}
