/* An array of messages, whose answers go back as one array. Only revision 2025-03-26 has these. */
#include <stdatomic.h>

#include "lib/server/mcp/internal.h"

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

void mcp_dispatch_batch(mcp_peer *peer, const hw_json *messages, mcp_sink sink)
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
        mcp_dispatch(peer, message, (mcp_sink){ gather, end_one, b });
    }
    end_one(b);
}
