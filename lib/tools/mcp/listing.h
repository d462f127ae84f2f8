/* A server's tools, from all the pages of `tools/list`. */
#pragma once

#include "tools/mcp/link.h"

/* Gives an array of the definitions, and for how long they may be trusted without notice. */
int hw_mcp_list_tools(hw_mcp_link *link, hw_deadline deadline, hw_json **tools, int64_t *ttl_ms,
                      hw_error *err);
