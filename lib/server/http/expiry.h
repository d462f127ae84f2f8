/* Removing runs from the history. Both wait for the disk, so `db` should be the thread's own. */
#pragma once

#include "lib/server/http/db.h"

/* Those that ended before then, by the clock of uptime.h. */
int http_expire_by_age(http_db *db, int64_t before_ms, hw_error *err);

/*
 * Until the finished runs hold at most `limit` bytes: the oldest of whichever token holds most. Of
 * a run with a key, enough stays to keep it from running again. Returns how many, or a negative
 * errno.
 */
int http_expire_by_size(http_db *db, int64_t limit, hw_error *err);
