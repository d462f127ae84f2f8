/* The lines of a chat that are for Hatchway and not for the model, such as "/image chart.png". */
#pragma once

#include "cmd/hatchway/output/console.h"

typedef enum cli_line_kind {
    CLI_LINE_MESSAGE,
    CLI_LINE_DONE, /* it was blank, or a command that has been carried out */
    CLI_LINE_EXIT,
} cli_line_kind;

/* Returns the line's kind, or -EINVAL. Files for the next message are added to `options`. */
int cli_command_obey(cli_console *console, const char *line, hw_json *options, hw_error *err);
