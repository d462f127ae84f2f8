#include <string.h>

#include "base/text.h"
#include "catalog/catalog.h"
#include "cmd/hatchway/common/runtime.h"

static int ask(hw_runtime *runtime, const hw_hooks *hooks, char **json, hw_error *err)
{
    int rc = hw_runtime_connect(runtime, hooks, err);
    return rc < 0 ? rc : hw_runtime_tools(runtime, json, err);
}

static void add_policy(hw_buf *out, const cli_stream *stream, const hw_json *tool)
{
    const char *name = hw_json_get_text(tool, "name", "");
    HW_AUTO_BUF hw_buf comment = { 0 };
    hw_buf_printf(&comment, "# effect: %s; approval: %s", hw_json_get_text(tool, "effect", ""),
                  hw_json_get_text(tool, "approval", ""));
    if (strcmp(name, hw_json_get_text(tool, "function", "")) != 0) {
        hw_buf_add_text(&comment, "; tool: ");
        hw_text_escape_line(&comment, name);
    }
    cli_add_styled(out, stream, CLI_DIM, hw_buf_text(&comment));
}

static void add_tool(hw_buf *out, const cli_stream *stream, const hw_json *tool)
{
    add_policy(out, stream, tool);
    hw_buf_add_text(out, "\ndef ");
    cli_add_styled(out, stream, CLI_BOLD, hw_json_get_text(tool, "function", ""));
    hw_text_escape_line(out, hw_json_get_text(tool, "signature", "()"));
    hw_buf_add_text(out, ":\n");

    const char *doc = hw_json_get_text(tool, "doc", "");
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape(&safe, doc, strlen(doc), HW_ESCAPE_OUTPUT);
    hw_catalog_add_body(out, hw_buf_text(&safe));
    out->failed |= safe.failed;
}

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *list)
{
    if (!hw_json_first(list))
        hw_buf_add_text(out, "# No tools are configured; `hatchway init` writes an example.\n");
    HW_JSON_EACH (tool, list) {
        add_tool(out, stream, tool);
        if (hw_json_next(tool))
            hw_buf_add_char(out, '\n');
    }
}

static int tools(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { .ask = ask, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_tools = {
    .name = "tools",
    .options = CLI_OPTIONS_COMMON,
    .summary = "show the tools as a program sees them",
    .details = "Prints each tool as the Python function that a program can call, with its effect\n"
               "and how its calls are approved. The text can go straight into a model's prompt.",
    .main = tools,
};
