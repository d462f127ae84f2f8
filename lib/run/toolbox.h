/* A runtime's tools over time: MCP servers start late, and their lists change. Thread-safe. */
#pragma once

#include "gate/gate.h"
#include "tools/mcp/server.h"

/* The tools of one moment, and the policy over them. Never changes; an operation keeps to one. */
typedef struct hw_toolset {
    atomic_int references;
    hw_mcp_catalog catalog;
    hw_registry *registry;
    hw_policy *policy;
    hw_json *warnings; /* a list of texts */
    hw_gate_shared shared;
    struct hw_toolset *base; /* with `own`: what it extends */
    hw_config *own;
} hw_toolset;

void hw_toolset_release(hw_toolset *toolset);
HW_DEFINE_CLEANUP(hw_toolset, hw_toolset_release)

/* Replaces `*toolset` with one that also has a caller's own tools. */
int hw_toolset_extend(hw_toolset **toolset, const hw_json *definitions, hw_error *err);

void hw_toolset_warn(const hw_toolset *toolset, hw_events *events);
/* -EINVAL unless each of `names`, which may be NULL, is one of its tools. */
int hw_toolset_check_subset(const hw_toolset *toolset, const hw_json *names, hw_error *err);
/* -EINVAL if a key of `vars`, which may be NULL, is the name of a tool's function. */
int hw_toolset_check_vars(const hw_toolset *toolset, const hw_json *vars, hw_error *err);

typedef struct hw_toolbox hw_toolbox;

/*
 * Checks all that can be checked without a server. `shared` lacks its registry and policy. The
 * servers of `earlier`, which may be NULL, are shared where their settings are the same.
 */
int hw_toolbox_new(const hw_gate_shared *shared, const hw_toolbox *earlier, hw_toolbox **out,
                   hw_error *err);
/* Returns once the servers that only it had are gone. */
void hw_toolbox_free(hw_toolbox *box);
HW_DEFINE_CLEANUP(hw_toolbox, hw_toolbox_free)

/* The tools that the settings themselves define. It lasts as long as the box. */
const hw_toolset *hw_toolbox_own(const hw_toolbox *box);

/* Sets the servers going, all at once, and does not wait. */
void hw_toolbox_prepare(hw_toolbox *box);
/* Then waits for them. -EINVAL if the settings do not fit their tools. `events` may be NULL. */
int hw_toolbox_collect(hw_toolbox *box, hw_events *events, int cancel_fd, hw_toolset **out,
                       hw_error *err);
/* Both, for a caller that has nothing to do meanwhile. */
int hw_toolbox_acquire(hw_toolbox *box, hw_events *events, int cancel_fd, hw_toolset **out,
                       hw_error *err);
