#include "base/text.h"
#include "cmd/hatchway/runtime.h"

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *image)
{
    (void)stream;
    hw_text_escape_line(out, hw_json_get_text(image, "image", ""));
    hw_buf_add_char(out, '\n');
}

static int build(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { .ask = hw_runtime_build_image, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_image_build = {
    .name = "image",
    .subverb = "build",
    .options = CLI_OPTIONS_COMMON,
    .summary = "prepare the sandbox image ahead of the first run",
    .details = "Builds the sandbox image from this machine's python3, or pulls sandbox.image if\n"
               "that is set, and prints its name. An image that the engine already has is kept.\n"
               "The first run would do the same by itself.",
    .main = build,
};
