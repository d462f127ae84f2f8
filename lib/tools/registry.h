/* A set of tools. Never changes once made, and so is thread-safe. */
#pragma once

#include "tools/tool.h"

typedef struct hw_registry {
    hw_tool *tools;
    size_t count;
    size_t borrowed;       /* so many of the first tools belong to another registry */
    hw_json *descriptions; /* in the same order; see hw_signatures_describe() */
    hw_json *positions;    /* by name */
} hw_registry;

/* The tools of `config`, followed by those of MCP servers. Both must outlive it. */
int hw_registry_new(const hw_config *config, const hw_offer *offers, size_t offer_count,
                    hw_registry **out, hw_error *err);
/* The tools of `base`, followed by a caller's own, which may hide none. Both must outlive it. */
int hw_registry_extend(const hw_registry *base, const hw_config *own, hw_registry **out,
                       hw_error *err);
void hw_registry_free(hw_registry *registry);
HW_DEFINE_CLEANUP(hw_registry, hw_registry_free)

const hw_tool *hw_registry_find(const hw_registry *registry, const char *name);

/* Fails with `code`: there is no such tool. Suggests the nearest among `subset` (NULL: all). */
int hw_registry_explain_missing(const hw_registry *registry, const hw_json *subset,
                                const char *name, int code, hw_error *err);
