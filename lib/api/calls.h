/* Resolving a call whose outcome is unknown, for the public function and for the service. */
#pragma once

#include "redact/redact.h"
#include "store/store.h"

/*
 * As hw_calls_resolve(). `redactor` masks the reason. `out` gets the call as it was listed, with
 * `happened` and `resolved_by` in place of its `outcome`.
 */
int hw_resolve(hw_store *store, const hw_redactor *redactor, const char *call_id,
               const hw_json *resolution, hw_json **out, hw_error *err);
