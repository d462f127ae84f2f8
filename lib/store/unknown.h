/*
 * The calls of programs and plans that may or may not have had their effects, until a person says
 * which. A call that was copied into later lineages is one call, under the id that its tool saw.
 */
#pragma once

#include "store/store.h"

/*
 * Oldest first, and at most `limit` unless that is 0: {"call_id", "tool", "arguments", "outcome",
 * "reason", "run_id", "plan_id", "caller", "submitter", "made_at"}. None whose tool may be running.
 */
int hw_unknown_list(hw_store *store, int64_t limit, hw_json **out, hw_error *err);

/* For both, -ENOENT if there is no such call, and -EBUSY while its tool may be running. */
int hw_unknown_find(hw_store *store, const char *call_id, hw_json **out, hw_error *err);
/* On disk when it returns. `result` is NULL if it did not happen, and else what is replayed. */
int hw_unknown_resolve(hw_store *store, const char *call_id, const hw_json *result, hw_error *err);

/* ---- For the ledger, within its transactions ---- */

/* Before an earlier call is tried again. -EALREADY if it has been resolved as having happened. */
int hw_unknown_check_open(hw_txn *txn, int64_t id, hw_error *err);
/* Its tool is about to start. */
int hw_unknown_begin_try(hw_txn *txn, int64_t id, const char *run_id, bool packs_result,
                         hw_error *err);
/* If this expired lineage has such calls, it loses all else, and is due again later. */
int hw_unknown_keep(hw_txn *txn, const char *lineage, hw_error *err);
