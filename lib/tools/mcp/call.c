/* MCP tools: one `tools/call`, at most once. */
#include "tools/mcp/content.h"
#include "tools/mcp/server.h"

static int send_call(const hw_tool *tool, const hw_invocation *invocation, hw_mcp_exchange *x,
                     hw_error *why)
{
    const hw_offer *offer = tool->offer;
    *x = (hw_mcp_exchange){
        .method = "tools/call",
        .schema = tool->config->parameters,
        .deadline = invocation->deadline,
        .share.use = HW_MEMORY_RESULT,
    };
    HW_AUTO(hw_mcp_link) *link = NULL;
    int rc = hw_mcp_server_link(offer->server, invocation->deadline, &link, why);
    if (rc < 0)
        return rc;
    if (!hw_mcp_server_stands_by(offer->server, offer->version, offer->listed))
        return hw_fail(why, -ENOENT,
                       "it has withdrawn this tool, or changed its effect, since the run began");

    /* A tree, and not the printed text, because a transport may mirror arguments into headers. */
    hw_json *arguments = NULL;
    rc = hw_json_parse_text(invocation->arguments, &arguments, why);
    if (rc < 0)
        return rc;
    hw_json *params = hw_json_new_object();
    hw_json_put_text(params, "name", offer->bare_name);
    hw_json_put(params, "arguments", arguments);
    rc = hw_mcp_link_ask(link, params, x, why);
    if (rc == -ETIMEDOUT || rc == -ECANCELED)
        hw_mcp_link_cancel(link, x);
    return rc;
}

static hw_tool_ending explain_failure(const hw_tool *tool, int rc, bool sent, hw_error *why)
{
    if (rc == -ETIMEDOUT)
        hw_error_set(why, "the call was given up after %s; the server's `timeout` raises that",
                     hw_duration_text(tool->config->timeout_ms).text);
    else if (rc == -ECANCELED)
        hw_error_set(why, "the call was given up, because the run ended");
    else
        hw_error_prepend(why, sent ? "the MCP server failed during the call"
                                   : "the MCP server did not take the call");
    return sent ? HW_TOOL_LOST : HW_TOOL_NOT_RUN;
}

hw_tool_ending hw_mcp_invoke(const hw_tool *tool, const hw_invocation *invocation, hw_json **value,
                             hw_error *why)
{
    HW_AUTO_EXCHANGE hw_mcp_exchange x = { 0 };
    int rc = send_call(tool, invocation, &x, why);
    if (rc == -ESTALE && tool->config->effect == HW_EFFECT_READ) {
        hw_mcp_exchange_clear(&x);
        rc = send_call(tool, invocation, &x, why);
    }
    if (rc < 0)
        return explain_failure(tool, rc, x.sent, why);

    hw_share_move(invocation->share, &x.share);
    int64_t limit = tool->settings->sandbox.max_message_bytes;
    if (x.response_size > (size_t)limit)
        return hw_fail(why, HW_TOOL_LOST,
                       "the tool ran, but its result is over %s; raise sandbox.max_message",
                       hw_size_text(limit).text);
    if (x.answer.kind == HW_RPC_RESULT)
        return hw_mcp_content_read(x.answer.result, value, invocation->extras, why);
    hw_mcp_content_fail(x.answer.message, x.answer.data, invocation->extras, why);
    return x.sent ? hw_ending_of_rpc(x.answer.code) : HW_TOOL_NOT_RUN;
}
