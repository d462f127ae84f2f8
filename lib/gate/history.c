/* Remembers calls by tool and arguments, whatever their key order or number spelling. */
#include <search.h>
#include <string.h>

#include "gate/stages.h"

typedef struct recollection {
    hw_digest identity; /* first, so that an identity alone serves as the key */
    hw_past past;
} recollection;

static int compare(const void *a, const void *b)
{
    return strcmp(((const hw_digest *)a)->hex, ((const hw_digest *)b)->hex);
}

/* Bound arguments count: the same request for another tenant is another call. */
int hw_history_identify(hw_gate_call *call)
{
    if (call->identity.hex[0])
        return 0;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s\n", call->tool->config->name);
    hw_json_canonical(&text, call->arguments);
    return text.failed ? -ENOMEM : hw_sha256(text.data, text.size, &call->identity, NULL);
}

static recollection *find(hw_gate *gate, const hw_gate_call *call)
{
    recollection **found = tfind(&call->identity, &gate->memory->history, compare);
    return found ? *found : NULL;
}

/* It is made now, so that noting an outcome later cannot fail. */
int hw_history_recall(hw_gate *gate, hw_gate_call *call, hw_past *out)
{
    int rc = hw_history_identify(call);
    if (rc < 0)
        return rc;
    HW_LOCK(&gate->mutex);
    recollection *known = find(gate, call);
    if (!known) {
        HW_AUTO_FREE recollection *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return -ENOMEM;
        fresh->identity = call->identity;
        if (!tsearch(fresh, &gate->memory->history, compare))
            return -ENOMEM;
        known = HW_TAKE(fresh);
    }
    *out = known->past;
    return 0;
}

hw_past hw_history_begin_asking(hw_gate *gate, const hw_gate_call *call, int64_t retries)
{
    HW_LOCK(&gate->mutex);
    hw_past *past = &find(gate, call)->past;
    while (past->denials <= retries && past->denials + past->asking > retries)
        pthread_cond_wait(&gate->answered, &gate->mutex);
    past->asking++;
    return *past;
}

void hw_history_end_asking(hw_gate *gate, const hw_gate_call *call, bool denied)
{
    HW_LOCK(&gate->mutex);
    hw_past *past = &find(gate, call)->past;
    past->asking--;
    past->denials += denied;
    past->refused |= denied && !gate->closed;
    pthread_cond_broadcast(&gate->answered);
}

static void uphold(const void *node, VISIT visit, int depth)
{
    (void)visit;
    (void)depth;
    recollection *known = *(recollection *const *)node;
    known->past.upheld = known->past.refused;
}

void hw_gate_memory_uphold_denials(hw_gate_memory *memory)
{
    twalk(memory->history, uphold);
}

void hw_history_clear(hw_gate_memory *memory)
{
    tdestroy(HW_TAKE(memory->history), free);
}
