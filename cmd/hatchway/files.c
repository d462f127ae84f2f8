#include "cmd/hatchway/files.h"

#include <string.h>

#include "base/text.h"

#define MAX_NAMED 10
#define MAX_PATH_SHOWN 200

static hw_json *member(hw_json *options, const char *key, hw_json *(*make)(void))
{
    hw_json *found = hw_json_get(options, key);
    return found ? found : hw_json_put(options, key, make());
}

static int put_variable(hw_json *vars, const char *word, hw_error *err)
{
    const char *equals = strchr(word, '=');
    if (!equals)
        return hw_fail(err, -EINVAL, "--var needs NAME=JSON, such as limit=10, not '%s'", word);
    HW_AUTO_FREE char *name = strndup(word, (size_t)(equals - word));
    if (!name)
        return hw_fail_memory(err);
    if (hw_json_get(vars, name))
        return hw_fail(err, -EINVAL, "--var %s is given twice; keep one", name);
    hw_json *value = NULL;
    if (hw_json_parse_text(equals + 1, &value, err) < 0)
        return hw_wrap(err, -EINVAL, "--var %s must be JSON, where text has quotes: %s='\"text\"'",
                       name, name);
    hw_json_add(vars, name, value);
    return 0;
}

/* JSON would carry it as another path. */
static int check_path(const char *option, const char *path, hw_error *err)
{
    size_t size = path ? strlen(path) : 0;
    if (size > 0 && hw_utf8_valid_size(path, size) < size)
        return hw_fail(err, -EINVAL, "the path after %s is not UTF-8; rename it", option);
    return 0;
}

int cli_files_put(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    const char *output = arguments->values[CLI_OPTION_OUTPUT];
    int rc = check_path("--output", output, err);
    for (size_t i = 0; rc == 0 && i < arguments->file_option_count; i++) {
        const cli_override *given = &arguments->file_options[i];
        if (given->option->id == CLI_OPTION_VAR) {
            rc = put_variable(member(options, "vars", hw_json_new_object), given->value, err);
        } else {
            rc = check_path("--input", given->value, err);
            hw_json_append(member(options, "inputs", hw_json_new_array),
                           hw_json_new_text(given->value));
        }
    }
    cli_arguments_put(arguments, CLI_OPTION_OUTPUT, options, "output");
    if (rc < 0 || !arguments->values[CLI_OPTION_OVERWRITE])
        return rc;
    hw_json_put_bool(options, "overwrite", true);
    return output ? 0 : hw_fail(err, -EINVAL, "--overwrite needs --output");
}

static void report_files(cli_console *console, const char *output, const hw_json *files)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    size_t named = 0;
    for (const hw_json *file = hw_json_first(files); file && named < MAX_NAMED;
         file = hw_json_next(file)) {
        hw_buf_add_text(&text, named++ ? ", " : "");
        cli_add_clipped(&text, hw_json_get_text(file, "path", ""), MAX_PATH_SHOWN);
    }
    if (hw_json_count(files) > named)
        hw_buf_printf(&text, " and %zu more", hw_json_count(files) - named);
    hw_buf_add_text(&text, output ? " (in " : " (not kept; --output DIR keeps them");
    cli_add_clipped(&text, output ? output : "", MAX_PATH_SHOWN);
    hw_buf_add_char(&text, ')');
    cli_console_say(console, CLI_BOLD, "files:", hw_buf_text(&text));
}

static void report_left_out(cli_console *console, const hw_json *left_out)
{
    size_t named = 0;
    HW_JSON_EACH (row, left_out) {
        if (named++ == MAX_NAMED) {
            cli_console_say(console, CLI_NOTICE, "left out:", "more, which --json lists");
            return;
        }
        HW_AUTO_BUF hw_buf text = { 0 };
        const char *path = hw_json_get_text(row, "path", ".");
        cli_add_clipped(&text, strcmp(path, ".") == 0 ? "any other files" : path, MAX_PATH_SHOWN);
        hw_buf_add_text(&text, ": ");
        cli_add_clipped(&text, hw_json_get_text(row, "reason", ""), SIZE_MAX);
        cli_console_say(console, CLI_NOTICE, "left out:", hw_buf_text(&text));
    }
}

void cli_files_report(cli_console *console, const hw_json *result)
{
    const hw_json *files = hw_json_get(result, "files");
    if (hw_json_first(files))
        report_files(console, hw_json_get_text(result, "output", NULL), files);
    report_left_out(console, hw_json_get(result, "files_left_out"));
}
