#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/output/events.h"

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *image)
{
    (void)stream;
    hw_text_escape_line(out, hw_json_get_text(image, "image", ""));
    hw_buf_add_char(out, '\n');
}

static int export(cli_console *console, const cli_arguments *arguments, const char *path)
{
    HW_AUTO(hw_runtime) *runtime = NULL;
    HW_AUTO(cli_reply) *json = NULL;
    cli_events events = { .console = console };
    hw_hooks hooks;
    hw_error err;
    int rc = cli_runtime_open(arguments, &runtime, &err);
    if (rc == 0)
        rc = cli_events_hooks(&events, &hooks, &err);
    if (rc == 0)
        rc = hw_runtime_export_image(runtime, path, &hooks, &json, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, json, describe, NULL);
}

static int build(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { .ask = hw_runtime_build_image, .describe = describe };
    const char *path = arguments->values[CLI_OPTION_EXPORT];
    return path ? export(console, arguments, path) : cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_image_build = {
    .name = "image",
    .subverb = "build",
    .options = CLI_OPTIONS_COMMON | CLI_OPTIONS_EXPORT,
    .summary = "prepare the sandbox image ahead of the first run",
    .details = "Builds the sandbox image from this machine's python3, or pulls sandbox.image if\n"
               "that is set, and prints its name. An image that is already there is kept.\n"
               "The first run would do the same by itself.\n"
               "\n"
               "--export always builds from this machine's python3, and needs no engine.",
    .main = build,
};
