/* Reads a program as an editor saved it, and yields the UTF-8 that the library takes. */
#pragma once

#include "base/buf.h"

/* The name to show for `path`, which is "-" for standard input. */
const char *cli_program_name(const char *path);
/* Any fault of the file is -EINVAL. */
int cli_program_read(const char *path, hw_buf *code, hw_error *err);
