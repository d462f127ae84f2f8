/* One request, from its method to its answer. */
#include <stdarg.h>
#include <stdio.h>

#include "server/mcp/internal.h"

#define MAX_REQUESTS 64

void mcp_sink_send(mcp_sink sink, hw_json *message)
{
    if (hw_json_is_whole(message))
        sink.send(sink.context, message);
    hw_json_free(message);
}

void mcp_sink_end(mcp_sink sink)
{
    if (sink.end)
        sink.end(sink.context);
}

hw_json *mcp_request_refuse(mcp_request *request, int code, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    request->refusal = hw_rpc_error(request->id, code, message, NULL);
    return NULL;
}

static hw_json *compose_answer(mcp_request *request, hw_json *result)
{
    if (request->refusal)
        return HW_TAKE(request->refusal);
    if (request->revision->stateless) {
        if (!hw_json_get(result, "resultType"))
            hw_json_put_text(result, "resultType", "complete");
        hw_json *meta = hw_json_put(result, "_meta", hw_json_new_object());
        hw_json_put(meta, HW_MCP_META_SERVER, hw_mcp_implementation());
    }
    if (result && hw_json_is_whole(result))
        return hw_rpc_result(request->id, result);
    hw_json_free(result);
    return hw_rpc_error(request->id, HW_RPC_INTERNAL_ERROR, "out of memory", NULL);
}

static void request_free(mcp_request *request)
{
    hw_fd_close(&request->unwanted_fd);
    hw_json_free(request->id);
    hw_json_free(request->params);
    free(request);
}

static void conclude(mcp_request *request, hw_json *result)
{
    mcp_sink_send(request->sink, compose_answer(request, result));
    mcp_sink_end(request->sink);
    request_free(request);
}

void mcp_request_serve(mcp_request *request)
{
    conclude(request, request->method(request));
}

/* With the mutex held. */
static mcp_request *find(const mcp_peer *peer, const hw_json *id)
{
    mcp_request *request = LIST_FIRST(&peer->requests);
    while (request && hw_json_equal(request->id, id) != 1)
        request = LIST_NEXT(request, link);
    return request;
}

static bool admit(mcp_request *request)
{
    hw_error err;
    mcp_peer *peer = request->peer;
    HW_LOCK(&request->server->mutex);
    if (find(peer, request->id))
        mcp_request_refuse(request, HW_RPC_INVALID_REQUEST, "a request with this id is under way");
    else if (peer->request_count >= MAX_REQUESTS)
        mcp_request_refuse(request, HW_RPC_INTERNAL_ERROR,
                           "%d requests are under way; wait for one to end", MAX_REQUESTS);
    else if (hw_flag_new(&request->unwanted_fd, &err) < 0)
        mcp_request_refuse(request, HW_RPC_INTERNAL_ERROR, "%s", err.message);
    else {
        if (peer->leaving)
            hw_flag_raise(request->unwanted_fd);
        LIST_INSERT_HEAD(&peer->requests, request, link);
        peer->request_count++;
        return true;
    }
    return false;
}

/* Before the answer, after which the client may use the id again. False if none is wanted. */
static bool delist(mcp_request *request)
{
    HW_LOCK(&request->server->mutex);
    LIST_REMOVE(request, link);
    return !request->cancelled;
}

static void dismiss(mcp_request *request, hw_json *result)
{
    mcp_server *server = request->server;
    mcp_peer *peer = request->peer;
    HW_AUTO(hw_json) *answer = compose_answer(request, result);
    if (delist(request))
        mcp_sink_send(request->sink, HW_TAKE(answer));
    mcp_sink_end(request->sink);
    request_free(request);

    HW_LOCK(&server->mutex);
    if (--peer->request_count == 0 && peer->leaving)
        pthread_cond_broadcast(&server->changed);
}

static void work(void *argument)
{
    mcp_request *request = argument;
    dismiss(request, request->method(request));
}

void mcp_request_start(mcp_request *request)
{
    hw_error err;
    if (!admit(request))
        conclude(request, NULL);
    else if (hw_threads_spawn(&request->server->threads, work, request, &err) < 0)
        dismiss(request, mcp_request_refuse(request, HW_RPC_INTERNAL_ERROR, "%s", err.message));
}

void mcp_request_cancel(mcp_peer *peer, const hw_json *id)
{
    HW_LOCK(&peer->server->mutex);
    mcp_request *request = id ? find(peer, id) : NULL;
    if (request) {
        request->cancelled = true;
        hw_flag_raise(request->unwanted_fd);
    }
}
