/* Finds the revision to speak: `server/discover` first, and `initialize` for older servers. */
#include "tools/mcp/link.h"

typedef struct greeting {
    const hw_config *config;
    const hw_server_config *server;
    hw_deadline deadline;
    hw_mcp_link *link;
    bool probe_unanswered;
} greeting;

static int open_link(greeting *g, hw_error *err)
{
    hw_mcp_link_release(HW_TAKE(g->link));
    hw_mcp_open_fn *open = g->server->url ? hw_mcp_http_open : hw_mcp_stdio_open;
    return open(g->config, g->server, &g->link, err);
}

static void adopt(hw_mcp_link *link, const hw_mcp_revision *revision, const hw_json *result)
{
    const hw_json *tools = hw_json_get_path(result, "capabilities.tools");
    link->revision = revision;
    link->has_tools = hw_json_is(tools, HW_JSON_OBJECT);
    link->announces_changes = hw_json_is_true(hw_json_get(tools, "listChanged"));
}

static int refuse_revisions(const hw_json *theirs, hw_error *err)
{
    HW_AUTO(hw_json) *ours = hw_mcp_revision_names();
    HW_AUTO_FREE char *offered = theirs ? hw_json_print(theirs) : NULL;
    HW_AUTO_FREE char *spoken = hw_json_print(ours);
    return hw_fail(err, -EPROTONOSUPPORT, "it speaks the MCP revision %.200s, and Hatchway %s",
                   offered ? offered : "null", spoken ? spoken : "others");
}

static int initialize(greeting *g, const hw_mcp_revision *proposal, hw_error *err)
{
    hw_json *params = hw_json_new_object();
    hw_json_put_text(params, "protocolVersion", proposal->name);
    hw_json_put(params, "capabilities", hw_json_new_object());
    hw_json_put(params, "clientInfo", hw_mcp_implementation());
    g->link->revision = NULL;
    HW_AUTO_EXCHANGE hw_mcp_exchange x = { .method = "initialize", .deadline = g->deadline };
    int rc = hw_mcp_link_fetch(g->link, params, &x, err);
    if (rc < 0)
        return rc;

    const hw_json *name = hw_json_get(x.answer.result, "protocolVersion");
    const hw_mcp_revision *revision = hw_mcp_revision_find(hw_json_text(name));
    if (!revision || revision->stateless)
        return refuse_revisions(name, err);
    adopt(g->link, revision, x.answer.result);
    HW_AUTO(hw_json) *notice = hw_rpc_notification("notifications/initialized", NULL);
    return g->link->ops->send(g->link, notice, g->deadline, err);
}

/* Gives the revision to speak. If that is stateless, the link is ready. */
static int discover(greeting *g, hw_deadline deadline, const hw_mcp_revision **out, hw_error *err)
{
    const hw_mcp_revision *newest = hw_mcp_revision_newest(true);
    g->link->revision = newest;
    HW_AUTO_EXCHANGE hw_mcp_exchange x = { .method = "server/discover", .deadline = deadline };
    int rc = hw_mcp_link_ask(g->link, hw_json_new_object(), &x, err);
    g->probe_unanswered = rc == -ETIMEDOUT;
    if (rc < 0 && hw_deadline_check(g->deadline) < 0)
        return rc;

    const hw_json *theirs = x.answer.code == HW_RPC_UNSUPPORTED_REVISION
                                ? hw_json_get(x.answer.data, "supported")
                                : hw_json_get(x.answer.result, "supportedVersions");
    const hw_mcp_revision *chosen =
        theirs ? hw_mcp_revision_choose(theirs) : hw_mcp_revision_newest(false);
    if (!chosen || (chosen == newest && !x.answer.result))
        return refuse_revisions(theirs, err);
    if (chosen->stateless)
        adopt(g->link, chosen, x.answer.result);
    *out = chosen;
    return 0;
}

static int negotiate(greeting *g, hw_error *err)
{
    const hw_mcp_revision *revision = NULL;
    int rc = discover(g, hw_deadline_within(g->deadline, g->link->ops->probe_ms), &revision, err);
    if (rc < 0 || revision->stateless)
        return rc;
    rc = initialize(g, revision, err);
    if (rc < 0 && g->link->broken) {
        /* Some older servers die of a request that they do not know. */
        rc = open_link(g, err);
        return rc < 0 ? rc : initialize(g, revision, err);
    }
    /* It was silent because it was still starting, and it may well be stateless. */
    if (rc == -EPROTO && g->probe_unanswered && discover(g, g->deadline, &revision, NULL) == 0 &&
        revision->stateless)
        return 0;
    return rc;
}

int hw_mcp_connect(const hw_config *config, const hw_server_config *server,
                   const hw_mcp_revision *known, hw_deadline deadline, hw_mcp_link **out,
                   hw_error *err)
{
    greeting g = { .config = config, .server = server, .deadline = deadline };
    int rc = open_link(&g, err);
    if (rc == 0)
        rc = known && !known->stateless ? initialize(&g, known, err) : negotiate(&g, err);
    if (rc == 0)
        *out = HW_TAKE(g.link);
    hw_mcp_link_release(g.link);
    return rc;
}
