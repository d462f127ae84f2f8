/*
 * Lays out calls for somebody who must judge them. Everything is escaped and nothing is cut. Long
 * lines are wrapped here, under a margin, so that no value can pose as a line of ours.
 */
#pragma once

#include "cmd/hatchway/output/console.h"

/* Appends `safe`, which is already escaped, as one line or several. */
void cli_add_wrapped(hw_buf *out, const cli_stream *stream, const hw_buf *safe);

/* Appends a string's contents, or any other value as JSON. */
void cli_add_plain(hw_buf *out, const hw_json *value);
/* Appends `a=1, b="x"`. */
void cli_add_arguments(hw_buf *out, const hw_json *arguments);
/* Appends what a request or verdict is about: "refund (irreversible)", or "a plan". */
void cli_add_subject(hw_buf *out, const hw_json *request);
/* Appends `text` as one word of a shell command. */
void cli_add_word(hw_buf *out, const char *text);

/* Appends the line "  label: value", unless the value is absent or empty. */
void cli_add_fact(hw_buf *out, const cli_stream *stream, const char *label, const hw_json *value);
/* Appends a line for each argument. */
void cli_add_argument_lines(hw_buf *out, const cli_stream *stream, const hw_json *arguments);
/* Appends a heading and a row for each {tool, effect, arguments, state}. */
void cli_add_call_table(hw_buf *out, const cli_stream *stream, const hw_json *calls);

/* Absent, null, "", [] or {}. */
bool cli_is_empty(const hw_json *value);
