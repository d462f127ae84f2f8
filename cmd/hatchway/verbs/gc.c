#include "cmd/hatchway/common/runtime.h"

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    (void)stream;
    hw_buf_add_text(out, "removed ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "containers"), 0), "container");
    hw_buf_add_text(out, " and ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "workspaces"), 0), "workspace");
    hw_buf_add_char(out, '\n');
}

static int gc(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { .ask = hw_runtime_gc, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_gc = {
    .name = "gc",
    .options = CLI_OPTIONS_COMMON,
    .summary = "remove what killed runs left behind",
    .details = "Removes the containers and workspaces of Hatchway processes that have died.\n"
               "Also removes stored runs that have expired. Runs in progress are left alone.",
    .main = gc,
};
