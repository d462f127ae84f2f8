/* `sandbox.network: restricted`, and the tool that it brings. */
#pragma once

#include "config/fields.h"

#define HW_HTTP_REQUEST "http_request"

/* Before the tree is read: adds the tool to it, to be read and located like any other. */
int hw_network_add_tool(const hw_reading *r, hw_json *tree);
/* Whether this entry of `tools` is that tool. */
bool hw_network_owns_tool(const hw_reading *r, const char *name);
/* Once `sandbox` is read. */
int hw_network_check(const hw_reading *r);
