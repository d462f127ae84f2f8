/* Finds a message's revision and method, and answers those methods that need no runtime. */
#include <stdatomic.h>
#include <string.h>

#include "server/mcp/files.h"
#include "server/mcp/runs.h"

#define INSTRUCTIONS                                                                               \
    "Do a task by writing one Python program for execute_code. It calls the user's tools as "      \
    "functions, and only its value and output come back."
#define DISCOVERY_TTL_MS 3600000

/* An array of messages, whose answers go back as one array. Only revision 2025-03-26 has these. */

#define MAX_BATCH 64

typedef struct batch {
    mcp_sink sink;
    atomic_size_t open;
    pthread_mutex_t mutex;
    hw_json *answers;
} batch;

static void gather(void *context, const hw_json *message)
{
    batch *b = context;
    if (hw_json_get(message, "method")) {
        b->sink.send(b->sink.context, message);
        return;
    }
    HW_LOCK(&b->mutex);
    hw_json_append(b->answers, hw_json_copy(message));
}

static void end_one(void *context)
{
    batch *b = context;
    if (--b->open > 0)
        return;
    if (hw_json_first(b->answers))
        mcp_sink_send(b->sink, HW_TAKE(b->answers));
    mcp_sink_end(b->sink);
    hw_json_free(b->answers);
    free(b);
}

static const char *objection(mcp_peer *peer, size_t count)
{
    HW_LOCK(&peer->server->mutex);
    if (!peer->revision || !peer->revision->batches)
        return "only revision 2025-03-26 has batches; send each message by itself";
    return count == 0 || count > MAX_BATCH ? "a batch must have 1 to 64 messages" : NULL;
}

static void mcp_dispatch_batch(mcp_peer *peer, const hw_json *messages, mcp_sink sink)
{
    const char *why = objection(peer, hw_json_count(messages));
    batch *b = why ? NULL : malloc(sizeof *b);
    if (!b) {
        mcp_sink_send(sink, hw_rpc_error(NULL, why ? HW_RPC_INVALID_REQUEST : HW_RPC_INTERNAL_ERROR,
                                         why ? why : "out of memory", NULL));
        mcp_sink_end(sink);
        return;
    }
    *b = (batch){ sink, 1, PTHREAD_MUTEX_INITIALIZER, hw_json_new_array() };
    HW_JSON_EACH (message, messages) {
        b->open++;
        mcp_dispatch(peer, message, (mcp_sink){ gather, end_one, b, sink.trace });
    }
    end_one(b);
}

/* ---- One message ---- */

/* An empty `elicitation` means forms. A client that names only `url` cannot show ours. */
static bool shows_forms(const hw_mcp_revision *revision, const hw_json *capabilities)
{
    const hw_json *modes = hw_json_get(capabilities, "elicitation");
    return revision->elicitation && hw_json_is(modes, HW_JSON_OBJECT) &&
           (hw_json_is(hw_json_get(modes, "form"), HW_JSON_OBJECT) || !hw_json_get(modes, "url"));
}

static hw_json *introduce(void)
{
    hw_json *result = hw_json_new_object();
    hw_json *capabilities = hw_json_put(result, "capabilities", hw_json_new_object());
    hw_json_put(capabilities, "tools", hw_json_new_object());
    hw_json_put(capabilities, "resources", hw_json_new_object());
    hw_json_put_text(result, "instructions", INSTRUCTIONS);
    return result;
}

static hw_json *discover(mcp_request *request)
{
    (void)request;
    hw_json *result = introduce();
    hw_json_put(result, "supportedVersions", hw_mcp_revision_names());
    hw_json_put_int(result, "ttlMs", DISCOVERY_TTL_MS);
    hw_json_put_text(result, "cacheScope", "public");
    return result;
}

static hw_json *initialize(mcp_request *request)
{
    const char *wanted = hw_json_get_text(request->params, "protocolVersion", NULL);
    if (!wanted)
        return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "protocolVersion is missing");
    const hw_mcp_revision *revision = hw_mcp_revision_find(wanted);
    if (!revision || revision->stateless)
        revision = hw_mcp_revision_newest(false);
    hw_json *result = introduce();
    hw_json_put_text(result, "protocolVersion", revision->name);
    hw_json_put(result, "serverInfo", hw_mcp_implementation());

    HW_LOCK(&request->server->mutex);
    request->peer->revision = revision;
    request->peer->elicits = shows_forms(revision, hw_json_get(request->params, "capabilities"));
    return result;
}

static hw_json *ping(mcp_request *request)
{
    (void)request;
    return hw_json_new_object();
}

enum {
    STATELESS = 1 << 0,
    INITIALIZED = 1 << 1,
    UNINITIALIZED = 1 << 2,
};

static const struct method {
    const char *name;
    mcp_method_fn *function;
    unsigned stages;
    bool waits;
} methods[] = {
    { "tools/call", mcp_tools_call, STATELESS | INITIALIZED, true },
    { "tools/list", mcp_tools_list, STATELESS | INITIALIZED, true },
    { "resources/list", mcp_resources_list, STATELESS | INITIALIZED, true },
    { "resources/templates/list", mcp_resources_list_templates, STATELESS | INITIALIZED, false },
    /*
     * At once, so that a connection holds one file at a time, and so that HTTP answers with a body:
     * the Python SDK refuses an event of over 1 MiB.
     */
    { "resources/read", mcp_resources_read, STATELESS | INITIALIZED, false },
    { "server/discover", discover, STATELESS, false },
    { "initialize", initialize, UNINITIALIZED | INITIALIZED, false },
    { "ping", ping, UNINITIALIZED | INITIALIZED, false },
};

/* Each of the next two gives the request's stage, or refuses it and gives 0. */
static unsigned read_meta(mcp_request *request, const hw_json *meta)
{
    const char *name = hw_json_get_text(meta, HW_MCP_META_REVISION, NULL);
    const hw_json *capabilities = hw_json_get(meta, HW_MCP_META_CAPABILITIES);
    const hw_mcp_revision *revision = hw_mcp_revision_find(name);
    if (name && !revision) {
        hw_json *data = hw_json_new_object();
        hw_json_put(data, "supported", hw_mcp_revision_names());
        hw_json_put_text(data, "requested", name);
        request->refusal = hw_rpc_error(request->id, HW_RPC_UNSUPPORTED_REVISION,
                                        "unsupported protocol version", data);
        return 0;
    }
    if (!revision || !hw_json_is(capabilities, HW_JSON_OBJECT)) {
        mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "_meta needs %s and %s",
                           HW_MCP_META_REVISION, HW_MCP_META_CAPABILITIES);
        return 0;
    }
    request->revision = revision;
    request->elicits = shows_forms(revision, capabilities);
    return STATELESS;
}

static unsigned read_stage(mcp_request *request)
{
    const hw_json *meta = hw_json_get(request->params, "_meta");
    const hw_json *name = hw_json_get(meta, HW_MCP_META_REVISION);
    const hw_mcp_revision *named = hw_mcp_revision_find(hw_json_text(name));
    if (name && (!named || named->stateless))
        return read_meta(request, meta);

    HW_LOCK(&request->server->mutex);
    const mcp_peer *peer = request->peer;
    request->revision = peer->revision ? peer->revision : hw_mcp_revision_newest(false);
    request->elicits = peer->elicits;
    return peer->revision ? INITIALIZED : UNINITIALIZED;
}

static const struct method *choose_method(mcp_request *request, const char *name)
{
    unsigned stage = read_stage(request);
    if (!stage)
        return NULL;
    const struct method *method = methods;
    while (method < methods + HW_COUNT(methods) && strcmp(method->name, name) != 0)
        method++;
    bool known = method < methods + HW_COUNT(methods);
    if (known && (method->stages & stage))
        return method;
    if (known && stage != STATELESS)
        mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "%s needs %s%s and %s in _meta", name,
                           method->stages & INITIALIZED ? "an `initialize` first, or " : "",
                           HW_MCP_META_REVISION, HW_MCP_META_CAPABILITIES);
    else
        mcp_request_refuse(request, HW_RPC_METHOD_NOT_FOUND, "no method '%.64s' in revision %s",
                           name, request->revision->name);
    return NULL;
}

static hw_json *leave_refused(mcp_request *request)
{
    (void)request;
    return NULL;
}

static void take_request(mcp_peer *peer, const hw_rpc *rpc, mcp_sink sink)
{
    mcp_request *request = malloc(sizeof *request);
    if (!request) {
        mcp_sink_end(sink);
        return;
    }
    *request = (mcp_request){
        .server = peer->server,
        .peer = peer,
        .sink = sink,
        .id = hw_json_copy(rpc->id),
        .params = hw_json_copy(rpc->params),
        .trace = hw_trace_context_read(hw_json_get(rpc->params, "_meta")),
        .revision = hw_mcp_revision_newest(false),
        .is_in_batch = sink.send == gather,
        .unwanted_fd = -1,
    };
    if (sink.trace && !hw_trace_context_is_set(&request->trace))
        request->trace = *sink.trace;
    const struct method *method = choose_method(request, rpc->method);
    request->elicits &= !peer->is_never_asked;
    request->method = method ? method->function : leave_refused;
    if (method && method->waits)
        mcp_request_start(request);
    else
        mcp_request_serve(request);
}

void mcp_dispatch(mcp_peer *peer, const hw_json *message, mcp_sink sink)
{
    hw_rpc rpc = hw_rpc_read(message);
    if (rpc.kind == HW_RPC_REQUEST) {
        take_request(peer, &rpc, sink);
        return;
    }
    bool is_response = !hw_json_get(message, "method") &&
                       (hw_json_get(message, "result") || hw_json_get(message, "error"));
    if (is_response) /* even a malformed one, which denies; its id is not one of the client's */
        mcp_question_answer(peer, rpc.id, rpc.result);
    else if (rpc.kind == HW_RPC_INVALID)
        mcp_sink_send(sink, hw_rpc_error(rpc.id, HW_RPC_INVALID_REQUEST, rpc.message, NULL));
    else if (strcmp(rpc.method, "notifications/cancelled") == 0)
        mcp_request_cancel(peer, hw_json_get(rpc.params, "requestId"));
    mcp_sink_end(sink);
}

void mcp_peer_receive(mcp_peer *peer, const char *text, size_t size, mcp_sink sink)
{
    HW_AUTO(hw_json) *message = NULL;
    hw_error err;
    if (hw_json_parse(text, size, MCP_MESSAGE_LIMITS, &message, &err) < 0) {
        mcp_sink_send(sink, hw_rpc_error(NULL, HW_RPC_PARSE_ERROR, err.message, NULL));
        mcp_sink_end(sink);
    } else if (hw_json_is(message, HW_JSON_ARRAY)) {
        mcp_dispatch_batch(peer, message, sink);
    } else {
        mcp_dispatch(peer, message, sink);
    }
}
