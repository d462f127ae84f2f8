/* Reads the journal a bounded part at a time, however long it is. */
#pragma once

#include "base/json/json.h"

/*
 * {"records", "next"}: at most `limit` records whose `seq` is above `after`, unverified and as they
 * were written. `next` is the `after` of the following page, or null at the journal's end.
 */
int hw_journal_page(const char *dir, int64_t after, int64_t limit, hw_json **out, hw_error *err);
