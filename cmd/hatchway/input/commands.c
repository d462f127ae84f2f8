#include "cmd/hatchway/input/commands.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"

#define BLANKS " \t\r\n"

static int add_input(hw_json *inputs, const char *path, hw_error *err)
{
    if (access(path, R_OK) < 0) {
        (void)hw_fail_errno(err, "cannot read %s", path);
        return -EINVAL;
    }
    return hw_json_append(inputs, hw_json_new_text(path)) ? 0 : hw_fail_memory(err);
}

static const struct command {
    const char *name;
    const char *option; /* that its path is added to; NULL if it takes none */
    int (*add)(hw_json *list, const char *path, hw_error *err);
    cli_line_kind kind;
    const char *help;
} commands[] = {
    { "/image", "images", cli_image_add, CLI_LINE_DONE,
      "show the model an image, with your next message" },
    { "/input", "inputs", add_input, CLI_LINE_DONE,
      "give its programs a file or folder, likewise" },
    { "/help", NULL, NULL, CLI_LINE_DONE, "list these" },
    { "/exit", NULL, NULL, CLI_LINE_EXIT, "leave, as Ctrl-D does" },
};

static void list_commands(cli_console *console)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    for (const struct command *row = commands; row < commands + HW_COUNT(commands); row++)
        hw_buf_printf(&text, "  %-6s %-4s  %s\n", row->name, row->option ? "PATH" : "", row->help);
    hw_buf_add_text(&text, "  A line that ends in \\ goes on in the next.\n");
    cli_console_print(console, &console->err, &text);
}

/* A terminal puts quotes around a file that is dropped on it, and a shell would expand the ~. */
static char *read_path(const char *typed)
{
    size_t size = strlen(typed);
    while (size > 0 && strchr(BLANKS, typed[size - 1]))
        size--;
    if (size > 2 && strchr("'\"", typed[0]) && typed[size - 1] == typed[0])
        return strndup(typed + 1, size - 2);
    const char *home = strncmp(typed, "~/", 2) == 0 ? getenv("HOME") : NULL;
    return home ? hw_format("%s%.*s", home, (int)size - 1, typed + 1) : strndup(typed, size);
}

static int attach(const struct command *command, const char *typed, hw_json *options, hw_error *err)
{
    if (!*typed)
        return hw_fail(err, -EINVAL, "%s needs a path", command->name);
    HW_AUTO_FREE char *path = read_path(typed);
    if (!path)
        return hw_fail_memory(err);
    hw_json *paths = hw_json_get(options, command->option)
                         ?: hw_json_put(options, command->option, hw_json_new_array());
    int rc = command->add(paths, path, err);
    return rc < 0 ? rc : CLI_LINE_DONE;
}

int cli_command_obey(cli_console *console, const char *line, hw_json *options, hw_error *err)
{
    line += strspn(line, BLANKS);
    if (!*line)
        return CLI_LINE_DONE;
    /* A message may well start with a path, such as /etc/hosts. */
    size_t size = strcspn(line, BLANKS);
    if (line[0] != '/' || strcspn(line + 1, "/.") < size - 1)
        return CLI_LINE_MESSAGE;

    const char *rest = line + size + strspn(line + size, BLANKS);
    for (const struct command *row = commands; row < commands + HW_COUNT(commands); row++) {
        if (strncmp(line, row->name, size) != 0 || row->name[size])
            continue;
        if (row->option)
            return attach(row, rest, options, err);
        if (row->kind == CLI_LINE_DONE)
            list_commands(console);
        return (int)row->kind;
    }
    return hw_fail(err, -EINVAL, "unknown command '%.*s'; /help lists them", (int)size, line);
}
