/* Words a journal record as one line. */
#pragma once

#include "cmd/hatchway/output/console.h"

/* Trusts nothing in `record`: the journal may have been tampered with. */
void cli_timeline_add(hw_buf *out, const cli_stream *stream, const hw_json *record);
