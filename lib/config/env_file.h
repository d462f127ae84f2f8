/* A file of NAME=value lines, as editors read for an MCP server's `envFile`. */
#pragma once

#include "base/error.h"
#include "config/arena.h"

/* Gives a NULL-terminated list of "NAME=value". Nothing in a value is expanded. */
int hw_env_file_read(const char *path, hw_arena **arena, const char *const **out, hw_error *err);
