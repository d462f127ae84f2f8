/*
 * Which stored runs are a peer's own. They are those whose labels it shares, so a file that it
 * passes from one run to the next cannot lose a label on the way.
 */
#include <string.h>

#include "server/mcp/files.h"

static int author_of(const mcp_peer *peer, hw_digest *out)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    const hw_json *context = hw_json_get(peer->options, "context");
    hw_buf_add_text(&text, hw_json_get_text(peer->options, "conversation", ""));
    if (context && (hw_json_first(context) || !hw_json_is(context, HW_JSON_OBJECT)))
        hw_json_canonical(&text, context);
    return text.failed ? -ENOMEM : hw_sha256(hw_buf_text(&text), text.size, out, NULL);
}

/* "AUTHOR SERVER". After a restart the second differs. */
char *mcp_fingerprint(const mcp_request *request)
{
    hw_digest author;
    return author_of(request->peer, &author) < 0
               ? NULL
               : hw_format("%s %s", author.hex, request->server->id.text);
}

bool mcp_owns(const mcp_request *request, const hw_stored_run *run)
{
    const hw_json *options = request->peer->options;
    HW_AUTO_FREE char *ours = mcp_fingerprint(request);
    return ours && strncmp(run->fingerprint ?: "", ours, sizeof(hw_digest)) == 0 &&
           strcmp(run->submitter, hw_json_get_text(options, "submitter", "")) == 0 &&
           strcmp(run->caller, hw_json_get_text(options, "caller", HW_DEFAULT_CALLER)) == 0;
}

static bool has_ended_as_ours(const mcp_request *request, hw_run *run)
{
    HW_LOCK(&run->mutex);
    return hw_status_has_ended(run->facts.status) && mcp_owns(request, &run->facts);
}

int mcp_open_own_file(const mcp_request *request, const mcp_uri *uri, hw_error *err)
{
    const mcp_host *host = &request->server->host;
    const char *id = uri->run_id.text;
    HW_AUTO(hw_run) *run = NULL;
    hw_error why;
    int rc = hw_run_find(host->runtime->runs, host->runtime->store, id, &run, &why);
    if (rc == 0)
        rc = has_ended_as_ours(request, run)
                 ? hw_run_file_open(run->store->dir, id, uri->path, &why)
                 : -ENOENT;
    if (rc == -ENOENT)
        return hw_fail(err, rc, "no run of yours has this file, or the run has expired");
    if (rc >= 0)
        return rc;
    host->warn(host->context, why.message); /* it names the operator's files */
    return hw_fail(err, -EIO, "the host cannot use its state folder");
}
