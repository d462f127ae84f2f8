/* What the user says next: edited at a terminal, or a line of a pipe or file. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "hatchway.h"

#define CLI_MAX_MESSAGE_SIZE (2 << 20)

typedef struct cli_messages cli_messages;

/* Before any thread is started. */
int cli_messages_new(cli_messages **out, hw_error *err);
void cli_messages_free(cli_messages *messages);
HW_DEFINE_CLEANUP(cli_messages, cli_messages_free)

bool cli_messages_are_typed(const cli_messages *messages);

/* Gives 1 and UTF-8 text, which may be empty; 0 at the end; -ECANCELED once `cancel_fd` is raised.
 */
int cli_messages_next(cli_messages *messages, int cancel_fd, hw_buf *text, hw_error *err);
