/* The library answers in JSON. A verb prints that as it is, or in words. */
#pragma once

#include "cmd/hatchway/common/verb.h"

/* Text that the library returned. */
typedef char cli_reply;
HW_DEFINE_CLEANUP(cli_reply, hw_free)

/* Words the answer for `stream`; not called under --json. */
typedef void cli_describe_fn(hw_buf *out, const cli_stream *stream, const hw_json *answer);
/* The exit code for an answer. */
typedef int cli_judge_fn(const hw_json *answer);

/* Prints on stdout, and returns the exit code. `judge` may be NULL. */
int cli_answer_print(cli_console *console, const cli_arguments *arguments, const char *json,
                     cli_describe_fn *describe, cli_judge_fn *judge);

/* ---- Words a journal record as one line ---- */

/* Trusts nothing in `record`: the journal may have been tampered with. */
void cli_timeline_add(hw_buf *out, const cli_stream *stream, const hw_json *record);
