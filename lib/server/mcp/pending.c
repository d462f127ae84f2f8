#include "server/mcp/runs.h"

#include <string.h>

/* For each owner. One that is dropped costs only its `requestState`, since results are stored. */
#define ENDED_KEPT 64

static void pending_free(mcp_pending *pending)
{
    hw_json_free(pending->asked);
    hw_json_free(pending->answered);
    hw_json_free(pending->told);
    free(pending->owner);
    free(pending);
}
HW_DEFINE_CLEANUP(mcp_pending, pending_free)

static bool is_theirs(const mcp_pending *pending, const mcp_request *request)
{
    return strcmp(pending->owner, request->peer->owner) == 0;
}

/* Also drops the owner's oldest entries of runs that have ended. */
int mcp_pending_check_room(const mcp_request *request, hw_error *err)
{
    mcp_server *server = request->server;
    int paused = 0;
    int ended = 0;
    HW_LOCK(&server->mutex);
    for (mcp_pending *pending = LIST_FIRST(&server->pending_runs), *next; pending; pending = next) {
        next = LIST_NEXT(pending, link);
        if (pending->is_held || !is_theirs(pending, request))
            continue;
        HW_AUTO(hw_run) *run = hw_run_table_find(server->host.runtime->runs, pending->run_id.text);
        paused += run != NULL;
        if (!run && ++ended > ENDED_KEPT) {
            LIST_REMOVE(pending, link);
            pending_free(pending);
        }
    }
    return paused < MCP_MAX_RUNS
               ? 0
               : hw_fail(err, -EAGAIN,
                         "%d runs are paused for approval; try again when one has ended", paused);
}

static mcp_pending *hold(mcp_pending *pending)
{
    pending->is_held = true;
    pending->state.hex[0] = '\0';
    return pending;
}

int mcp_pending_take(const mcp_request *request, const hw_run *run, mcp_pending **out,
                     hw_error *err)
{
    mcp_server *server = request->server;
    HW_LOCK(&server->mutex);
    for (mcp_pending *t = LIST_FIRST(&server->pending_runs); t; t = LIST_NEXT(t, link)) {
        if (strcmp(t->run_id.text, hw_run_id(run)) != 0)
            continue;
        if (t->is_held)
            return hw_fail(err, -EBUSY, "another call is already waiting for this run");
        t->rounds = 0;
        *out = hold(t);
        return 0;
    }
    HW_AUTO(mcp_pending) *pending = malloc(sizeof *pending);
    if (!pending)
        return hw_fail_memory(err);
    *pending = (mcp_pending){
        .owner = strdup(request->peer->owner),
        .run_id = run->facts.id,
        .answered = hw_json_new_object(),
        .told = hw_json_new_object(),
    };
    if (!pending->owner || !pending->answered || !pending->told)
        return hw_fail_memory(err);
    *out = hold(HW_TAKE(pending));
    LIST_INSERT_HEAD(&server->pending_runs, *out, link);
    return 0;
}

int mcp_pending_resume(const mcp_request *request, const char *state, const hw_digest *binding,
                       mcp_pending **out, hw_error *err)
{
    bool fits = strlen(state) == sizeof(hw_digest) - 1;
    HW_LOCK(&request->server->mutex);
    for (mcp_pending *t = LIST_FIRST(&request->server->pending_runs); t; t = LIST_NEXT(t, link)) {
        if (fits && !t->is_held && is_theirs(t, request) &&
            hw_secrets_equal(t->state.hex, state, sizeof(hw_digest)) &&
            strcmp(t->binding.hex, binding->hex) == 0) {
            *out = hold(t);
            return 0;
        }
    }
    return hw_fail(err, -ENOENT,
                   "this requestState is unknown, used, or from a call with other arguments; "
                   "nothing was run again");
}

void mcp_pending_release(mcp_server *server, mcp_pending *pending, bool keeps)
{
    HW_LOCK(&server->mutex);
    pending->is_held = false;
    if (!keeps) {
        LIST_REMOVE(pending, link);
        pending_free(pending);
    }
}

void mcp_pending_clear(mcp_server *server)
{
    for (mcp_pending *pending = LIST_FIRST(&server->pending_runs), *next; pending; pending = next) {
        next = LIST_NEXT(pending, link);
        pending_free(pending);
    }
}
