/* Reading what the guest sends. */
#pragma once

#include "base/json/json.h"

/* A control message, within the limits that follow from `max_message`. Its `value` stays text. */
int hw_message_parse(const char *text, size_t size, int64_t max_message, hw_json **out,
                     hw_error *err);

/* At least the memory that parsing this text can take. */
size_t hw_message_cost(const hw_buf *text, int64_t max_message);

/*
 * Reads {"tool", "arguments", "step", "ack"}, of which all but the first are optional. On failure
 * `*out` may still be set, to an object with just the tool's name, for the record.
 */
int hw_message_parse_request(const hw_buf *text, int64_t max_message, hw_json **out, hw_error *err);
