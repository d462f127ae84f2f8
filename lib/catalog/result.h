/*
 * A run's result as text for a model. `result` is a result document. All that a program or a tool
 * had a hand in is bounded, and cannot pose as the gate's record.
 */
#pragma once

#include "base/json/json.h"

/* What is kept, by default, of a program's output, error and value. */
#define HW_RESULT_TEXT_SIZE ((size_t)20000)

/* ---- shorten.c ---- */

/* Appends bytes; past `limit`, their head and tail, and a line that says how many are left out. */
void hw_shorten_bytes(hw_buf *out, const char *data, size_t size, size_t limit);
/* The same for the contents of a JSON string, as a new one. */
hw_json *hw_shorten_text(const char *text, size_t limit);

/*
 * Appends a value's JSON, on one line. Past `limit` bytes, a table or list in it becomes its shape
 * and a sample, and text keeps its head and tail. Gives false if anything was left out.
 */
bool hw_shorten_value(hw_buf *out, const hw_json *value, size_t limit);

/* ---- summary.c ---- */

/* What a model must know of a result, as the object that docs/mcp.md describes. */
hw_json *hw_result_summarize(const hw_json *result);

/* The same without the program's output, error and value. */
hw_json *hw_result_summarize_record(const hw_json *result);

/* ---- words.c ---- */

/* Appends a result's `error`: the traceback, and the type and message unless it has them. */
void hw_result_write_error(hw_buf *out, const hw_json *error);

typedef enum hw_result_part {
    HW_RESULT_OUTPUT = 1 << 0,
    HW_RESULT_ERROR = 1 << 1,
    HW_RESULT_VALUE = 1 << 2,
    HW_RESULT_CALLS = 1 << 3,
    HW_RESULT_FILES = 1 << 4,
    HW_RESULT_SESSION = 1 << 5,
    HW_RESULT_ALL = (1 << 6) - 1,
} hw_result_part;

/* Appends those `parts` in words. The output, the error and the value share `limit` bytes. */
void hw_result_write(hw_buf *out, const hw_json *result, unsigned parts, size_t limit);
