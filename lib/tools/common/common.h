/* What the kinds of tool share. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "tools/tool.h"

/* ---- What the way a call ended proves. Every kind of tool is judged here ---- */

/* For a command's exit status, an HTTP status, and the code of a JSON-RPC error. */
hw_tool_ending hw_ending_of_command(int status, const char *errors);
hw_tool_ending hw_ending_of_http(long status);
hw_tool_ending hw_ending_of_rpc(int64_t code);
/* For the reading of a result, which gave 0 or a negative errno. */
hw_tool_ending hw_ending_of_reading(int rc);

/* ---- The environment of a tool's process, which inherits little of ours ---- */

/* Start from { 0 }. A failed allocation sticks in `failed`. */
typedef struct hw_environment {
    char **entries; /* NULL-terminated */
    size_t count;
    bool failed;
} hw_environment;

/* The few variables that any program needs, and then `own`, a list of "NAME=value". */
void hw_environment_init(hw_environment *env, const char *const *own);
/* Takes `assignment`, which replaces an earlier one of the same name. */
void hw_environment_set(hw_environment *env, char *assignment);
void hw_environment_clear(hw_environment *env);
#define HW_AUTO_ENVIRONMENT __attribute__((cleanup(hw_environment_clear)))

/* ---- A tool's result. A large one is checked, and stays text: see hw_json_printed() ---- */

/* A smaller result is parsed, since the gate looks into it, and its tree costs little. */
#define HW_LARGE_RESULT ((size_t)4096)

/* For JSON. -EINVAL if it is not, and -E2BIG past a limit. */
int hw_tool_result_parse(const char *text, size_t size, hw_json **out, hw_error *why);

/*
 * For output that may be JSON or plain text, as the tool's `returns` decides where it can. May take
 * `text`. -EINVAL if it should be JSON and is not; -ENOMSG, with `text` as it was, if it is plain.
 */
int hw_tool_result_read(const hw_tool *tool, hw_buf *text, hw_json **out, hw_error *why);
