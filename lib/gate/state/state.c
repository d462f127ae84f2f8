/* Closing and stopping a gate, which any stage may do. */
#include <search.h>
#include <string.h>

#include "gate/stages.h"

/* ---- Remembers calls by tool and arguments, whatever their key order or number spelling ---- */

typedef struct history_entry {
    hw_digest identity; /* first, so that an identity alone serves as the key */
    hw_past past;
} history_entry;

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

static history_entry *find(hw_gate *gate, const hw_gate_call *call)
{
    history_entry **found = tfind(&call->identity, &gate->memory->history, compare);
    return found ? *found : NULL;
}

/* It is made now, so that noting an outcome later cannot fail. */
int hw_history_recall(hw_gate *gate, hw_gate_call *call, hw_past *out)
{
    int rc = hw_history_identify(call);
    if (rc < 0)
        return rc;
    HW_LOCK(&gate->mutex);
    history_entry *known = find(gate, call);
    if (!known) {
        HW_AUTO_FREE history_entry *fresh = calloc(1, sizeof *fresh);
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
    history_entry *known = *(history_entry *const *)node;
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

static void save_entry(const void *node, VISIT visit, void *saved)
{
    const history_entry *known = *(history_entry *const *)node;
    if ((visit != postorder && visit != leaf) || known->past.denials == 0)
        return;
    hw_json *past = hw_json_add(saved, known->identity.hex, hw_json_new_object());
    hw_json_put_int(past, "denials", known->past.denials);
    hw_json_put_bool(past, "refused", known->past.refused);
    hw_json_put_bool(past, "upheld", known->past.upheld);
}

hw_json *hw_history_save(const hw_gate_memory *memory)
{
    hw_json *saved = hw_json_new_object();
    twalk_r(memory->history, save_entry, saved);
    return saved;
}

int hw_history_restore(hw_gate_memory *memory, const hw_json *saved)
{
    HW_JSON_EACH (past, saved) {
        history_entry *known = calloc(1, sizeof *known);
        if (!known)
            return -ENOMEM;
        (void)strncat(known->identity.hex, hw_json_key(past), sizeof known->identity.hex - 1);
        known->past = (hw_past){
            .denials = hw_json_int(hw_json_get(past, "denials"), 0),
            .refused = hw_json_is_true(hw_json_get(past, "refused")),
            .upheld = hw_json_is_true(hw_json_get(past, "upheld")),
        };
        if (!tsearch(known, &memory->history, compare)) {
            free(known);
            return -ENOMEM;
        }
    }
    return 0;
}

/* ---- The gate's state ---- */

/* With the mutex held. */
static void close_gate(hw_gate *gate)
{
    gate->closed = true;
    hw_flag_raise(gate->closed_fd);
    pthread_cond_broadcast(&gate->turn);
}

void hw_gate_close(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    close_gate(gate);
}

void hw_gate_abort(hw_gate *gate)
{
    hw_gate_close(gate);
    hw_flag_raise(gate->aborted_fd);
}

int hw_gate_closed_fd(const hw_gate *gate)
{
    return gate->closed_fd;
}

bool hw_gate_is_closed(hw_gate *gate)
{
    /* The thread that closes the gate on a cancel may not have woken yet. */
    if (hw_flag_is_raised(gate->scope.cancel_fd))
        return true;
    HW_LOCK(&gate->mutex);
    return gate->closed;
}

void hw_gate_stop(hw_gate *gate, const char *type, const char *message, bool halt)
{
    HW_LOCK(&gate->mutex);
    gate->is_capped = false;
    if (!gate->stop) {
        gate->stop = type;
        hw_error_set(&gate->stop_message, "%s", message);
    }
    if (halt) {
        gate->halted = true;
        close_gate(gate);
        hw_flag_raise(gate->scope.wake_fd);
    }
}

bool hw_gate_refuse_for_state(hw_gate *gate, hw_gate_call *call)
{
    call->outcome = HW_OUTCOME_DENIED;
    hw_gate_stop(gate, HW_STATE_ERROR, call->reason.message, true);
    return false;
}

hw_gate_state hw_gate_observe(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    return (hw_gate_state){
        .waiting = gate->waiting > 0,
        .is_capped = gate->is_capped,
        .waiting_ns = gate->waited_ns + (gate->waiting ? hw_now_ns() - gate->waiting_since_ns : 0),
        .stop = gate->stop,
        .stop_message = gate->stop_message.message,
        .halted = gate->halted,
        .suspended = gate->suspension.is_done,
    };
}
