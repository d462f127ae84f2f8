/*
 * The pauses of a state folder. They are a file of their own, which is absent while there are none:
 * a check is then one system call, and a pause holds even if the database is locked or damaged.
 */
#pragma once

#include "store/store.h"

/*
 * 1 if such a call is paused, and then `why` names the pause; 0 if not; or a negative errno, which
 * must count as paused. With a NULL `tool`, only a pause of every tool counts. Thread-safe.
 */
int hw_pauses_check(const hw_store *store, const char *tool, const char *caller, hw_error *why);

/* An array of {"tool", "caller", "reason", "by", "since"}, oldest first. */
int hw_pauses_load(const char *dir, hw_json **out, hw_error *err);

/* All but `by` may be NULL. */
typedef struct hw_pause_order {
    const char *tool, *caller, *reason, *by;
} hw_pause_order;

/* These two journal what they do. Their results are those of hw_pause() and hw_unpause(). */
int hw_pauses_add(hw_store *store, const hw_pause_order *order, hw_json **out, hw_error *err);
int hw_pauses_lift(hw_store *store, const hw_pause_order *order, hw_json **out, hw_error *err);

/* For a restore: adds to `dir` a pause of every call, and those pauses of `newer` that can be read.
 */
int hw_pauses_restore(const char *dir, const char *newer, const hw_pause_order *order,
                      hw_error *err);
