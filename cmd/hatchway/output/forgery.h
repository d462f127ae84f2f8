/*
 * Our lines start with "hatchway:". Where a program's bytes go to the same place, that word gets a
 * mark wherever it stands, since padding or a carriage return could move it to a line's start.
 */
#pragma once

#include "base/buf.h"

/* How much of the word the bytes so far end in. Start from { 0 }. */
typedef struct cli_forgery_watch {
    /* For 0, 1 and more true letters: a bit for each length that the match may have by now. */
    unsigned seen[3];
    bool in_escape;
} cli_forgery_watch;

/* Appends `data`, with the marks. */
void cli_forgery_mark(cli_forgery_watch *watch, hw_buf *out, const char *data, size_t size);
