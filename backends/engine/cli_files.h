/* The Docker CLI's own files, in $DOCKER_CONFIG or else ~/.docker. */
#pragma once

#include "base/json/json.h"

/* The path of `name` there, or of the folder itself for "". NULL when out of memory. */
char *hw_cli_file_path(const char *name);

/* -ENOENT if there is none, or it is empty. No message quotes the file: it may hold passwords. */
int hw_cli_file_read(const char *name, hw_json **out, hw_error *err);

/* To the CLI an empty variable is an unset one: NULL for both. */
const char *hw_cli_variable(const char *name);
