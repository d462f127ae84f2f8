/*
 * SQLite takes an emptied file for a new database, and a damaged log for a shorter one. Either way
 * calls that were made would be forgotten, and made again. So durable commits are counted in the
 * database, and the count is noted in a file beside it.
 */
#pragma once

#include "store/sql.h"

/* Commits and counts the transaction that is under way. */
int hw_mark_commit(hw_sql *db, const char *folder, hw_error *err);
/* Fails if the database is behind the note. Outside any transaction. */
int hw_mark_check(hw_sql *db, const char *folder, hw_error *err);
