/* One line of JSON on standard error for each thing that happens. */
#pragma once

#include "base/json/json.h"

/* An entry with `time`, `level` ("info", "warning" or "error") and `event`, to add members to. */
hw_json *http_log_entry(const char *level, const char *event);
/* Writes the entry and frees it. It is dropped if the log's reader has fallen behind. */
void http_log_write(hw_json *entry);
/* Both at once, with a `message`. */
void http_log_say(const char *level, const char *event, const char *message);

int64_t http_log_dropped(void);
