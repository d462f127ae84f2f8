/* `sandbox.allow_hosts`: where `http_request` may go. Nothing here touches a network. */
#pragma once

#include "base/json/json.h"
#include "tools/http/address.h"
#include "tools/http/url.h"

typedef struct hw_allowlist hw_allowlist;

/* From a list of strings. On -EINVAL, `*fault` is the one that is wrong. */
int hw_allowlist_new(const hw_json *hosts, hw_allowlist **out, const hw_json **fault,
                     hw_error *err);
void hw_allowlist_free(hw_allowlist *list);
HW_DEFINE_CLEANUP(hw_allowlist, hw_allowlist_free)

/* Whether a URL may name this host and port. */
bool hw_allowlist_admits(const hw_allowlist *list, const hw_origin *origin);
/* Whether an admitted origin may be reached at `address`: it is public, or is itself listed. */
bool hw_allowlist_admits_address(const hw_allowlist *list, const hw_origin *origin,
                                 const hw_address *address);
