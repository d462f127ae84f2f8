/* The tools that the servers offer at one time, as a registry takes them. */
#pragma once

#include "config/arena.h"
#include "tools/mcp/server.h"
#include "tools/tool.h"

/* Start from { 0 }. */
typedef struct hw_mcp_catalog {
    hw_offer *offers;
    size_t count;
    uint64_t version;  /* the sum of those of the servers' lists */
    hw_json *warnings; /* a list of texts, such as why a tool is left out */

    hw_json *held;
    hw_arena *arena;
} hw_mcp_catalog;

/*
 * `servers` go with those of `config`, and each has been listed. If `strict`, an exact name under
 * `include` or `exclude` that matches no tool is an error, and otherwise a warning.
 */
int hw_mcp_catalog_init(hw_mcp_catalog *catalog, const hw_config *config,
                        hw_mcp_server *const *servers, bool strict, hw_error *err);
void hw_mcp_catalog_clear(hw_mcp_catalog *catalog);
