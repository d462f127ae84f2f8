#include "cmd/hatchway/common/runtime.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/output/console.h"

#define MAX_NAMED 10
#define MAX_PATH_SHOWN 200

#define MAX_PLAN_SIZE (256 << 20)
#define MAX_IMAGE_SIZE (15 << 20)

static int read_json(const char *path, hw_buf *text, hw_json **out, hw_error *err)
{
    int rc = hw_file_read(path, MAX_PLAN_SIZE, text, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : -EINVAL;
    rc = hw_text_decode(text, err);
    if (rc < 0)
        return hw_wrap(err, rc, "%s", path);
    if (hw_json_parse_document(hw_buf_text(text), text->size, HW_JSON_FOREIGN, out, err) < 0)
        return hw_wrap(err, -EINVAL, "%s is not a plan from `hatchway run --plan`", path);
    return 0;
}

static bool holds_a_plan(const char *path)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO(hw_json) *plan = NULL;
    return read_json(path, &text, &plan, NULL) == 0 && hw_json_get(plan, "mac") &&
           hw_json_get(plan, "calls");
}

/* The plan is renamed into place, which would replace a link or a device, and not write to it. */
static int check_replaceable(const char *path, hw_error *err)
{
    struct stat file;
    if (lstat(path, &file) < 0)
        return errno == ENOENT ? 0 : hw_fail_errno(err, "cannot write %s", path);
    if (!S_ISREG(file.st_mode))
        return hw_fail(err, -EINVAL, "%s is not a regular file; name another", path);
    if (file.st_size > 0 && !holds_a_plan(path))
        return hw_fail(err, -EINVAL, "%s exists and is not a plan; name another file", path);
    return 0;
}

static int check_creatable(const char *path, hw_error *err)
{
    HW_AUTO_FREE char *trial = hw_format("%s.XXXXXX", path);
    if (!trial)
        return hw_fail_memory(err);
    HW_AUTO_FD int fd = mkostemp(trial, O_CLOEXEC);
    return fd < 0 || unlink(trial) < 0 ? hw_fail_errno(err, "cannot write %s", path) : 0;
}

static int check_file(const cli_arguments *arguments, hw_error *err)
{
    const char *path = arguments->values[CLI_OPTION_PLAN];
    if (strcmp(path, "-") == 0)
        return hw_fail(err, -EINVAL, "--plan needs a file; --json puts the plan on stdout too");
    if (check_replaceable(path, err) < 0 || check_creatable(path, err) < 0)
        return hw_wrap(err, -EINVAL, "--plan");
    return 0;
}

static void add_option(hw_buf *out, const char *name, const char *value)
{
    if (!value)
        return;
    hw_buf_printf(out, " %s ", name);
    cli_add_word(out, value);
}

static void offer_apply(cli_console *console, const cli_arguments *arguments, const char *path)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "nothing has changed yet; to make the planned calls");
    /* Not spelt out: a setting may be a secret, and stderr is often logged. */
    if (arguments->override_count > 0)
        hw_buf_add_text(&text, ", add your settings to");
    hw_buf_printf(&text, ": hatchway apply %s", path[0] == '-' ? "./" : "");
    cli_add_word(&text, path);
    add_option(&text, "--config", arguments->values[CLI_OPTION_CONFIG]);
    add_option(&text, "--server", arguments->values[CLI_OPTION_SERVER]);
    add_option(&text, "--server-ca", arguments->values[CLI_OPTION_SERVER_CA]);
    add_option(&text, "--caller", arguments->values[CLI_OPTION_CALLER]);
    cli_console_say(console, CLI_BOLD, "next:", hw_buf_text(&text));
}

int cli_plan_file_save(cli_console *console, const cli_arguments *arguments, const hw_json *plan,
                       hw_error *err)
{
    const char *path = arguments->values[CLI_OPTION_PLAN];
    if (!hw_json_is(plan, HW_JSON_OBJECT))
        return hw_fail(err, -EIO, "the run's result has no plan, so %s was not written", path);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, plan);
    hw_buf_add_char(&text, '\n');
    /* Again, because the run itself may have made that file: as its output, or as the journal. */
    int rc = text.failed ? hw_fail_memory(err) : check_replaceable(path, err);
    if (rc == 0)
        rc = hw_file_replace(path, text.data, text.size, err);
    if (rc == 0)
        offer_apply(console, arguments, path);
    return rc;
}

void cli_plan_file_warn_unwritten(cli_console *console, const cli_arguments *arguments)
{
    const char *path = arguments->values[CLI_OPTION_PLAN];
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "no plan was written, because the run did not end ok");
    if (access(path, F_OK) == 0)
        hw_buf_printf(&text, "; %s is an older file", path);
    cli_console_say_escaped(console, CLI_NOTICE, "warning:", hw_buf_text(&text));
}

int cli_plan_file_read(const char *path, hw_buf *plan, hw_error *err)
{
    /* Parsed here as well, since --server sends it within other JSON. */
    HW_AUTO(hw_json) *parsed = NULL;
    return read_json(path, plan, &parsed, err);
}

int cli_plan_or_resume(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    cli_arguments_put(arguments, CLI_OPTION_RESUME, options, "resume");
    if (!arguments->values[CLI_OPTION_PLAN])
        return 0;
    hw_json_put_bool(options, "plan", true);
    return check_file(arguments, err);
}

int cli_task_options(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    cli_arguments_put(arguments, CLI_OPTION_CONTINUE, options, "continue");
    /* As a setting, it would give way to the earlier task's. */
    for (size_t i = 0; i < arguments->override_count; i++)
        if (hw_json_get(options, "continue") &&
            strcmp(arguments->overrides[i].option->name, "--pattern") == 0)
            hw_json_put_text(options, "pattern", arguments->overrides[i].value);
    return cli_plan_or_resume(arguments, options, err);
}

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

int cli_image_add(hw_json *images, const char *path, hw_error *err)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    if (hw_file_read(path, MAX_IMAGE_SIZE, &bytes, err) < 0)
        return hw_wrap(err, -EINVAL, "--image");
    hw_base64_encode(&text, hw_buf_text(&bytes), bytes.size);
    hw_json *image = hw_json_append(images, hw_json_new_object());
    return hw_json_put(image, "base64", hw_json_adopt_bytes(&text)) ? 0 : hw_fail_memory(err);
}

int cli_files_put(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    const char *output = arguments->values[CLI_OPTION_OUTPUT];
    int rc = check_path("--output", output, err);
    for (size_t i = 0; rc == 0 && i < arguments->file_option_count; i++) {
        const cli_override *given = &arguments->file_options[i];
        if (given->option->id == CLI_OPTION_VAR) {
            rc = put_variable(member(options, "vars", hw_json_new_object), given->value, err);
        } else if (given->option->id == CLI_OPTION_IMAGE) {
            rc = cli_image_add(member(options, "images", hw_json_new_array), given->value, err);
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

static void report_files(cli_console *console, const hw_json *result, bool is_remote)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    const hw_json *files = hw_json_get(result, "files");
    const char *output = hw_json_get_text(result, "output", NULL);
    size_t named = 0;
    for (const hw_json *file = hw_json_first(files); file && named < MAX_NAMED;
         file = hw_json_next(file)) {
        hw_buf_add_text(&text, named++ ? ", " : "");
        cli_add_clipped(&text, hw_json_get_text(file, "path", ""), MAX_PATH_SHOWN);
    }
    if (hw_json_count(files) > named)
        hw_buf_printf(&text, " and %zu more", hw_json_count(files) - named);
    const char *place = output      ? " (in "
                        : is_remote ? " (on the service, under /v1/runs/"
                                    : " (to fetch them: hatchway runs files ";
    hw_buf_add_text(&text, place);
    cli_add_clipped(&text, output ?: hw_json_get_text(result, "run_id", ""), MAX_PATH_SHOWN);
    hw_buf_add_text(&text, output || is_remote ? "" : " --output DIR");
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
    const hw_json *first = hw_json_first(hw_json_get(result, "files"));
    if (first)
        report_files(console, result, hw_json_get(first, "url"));
    report_left_out(console, hw_json_get(result, "files_left_out"));
}
