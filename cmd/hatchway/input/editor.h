/* Line editing at a terminal, by libedit. */
#pragma once

#include "base/buf.h"
#include "hatchway.h"

typedef struct cli_editor cli_editor;

/* It sets the process's locale for characters, so no thread may be running. */
int cli_editor_new(cli_editor **out, hw_error *err);
void cli_editor_free(cli_editor *editor);

/* As cli_messages_next(). Pasted lines are one text, and so are those that end in a backslash. */
int cli_editor_read(cli_editor *editor, int cancel_fd, hw_buf *text, hw_error *err);
