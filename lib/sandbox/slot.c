#include "sandbox/slot.h"

static void *fetch(void *argument)
{
    hw_sandbox_slot *slot = argument;
    slot->rc = hw_pool_take(slot->pool, (hw_control){ slot->cancel_fd, slot->events },
                            &slot->sandbox, &slot->why);
    hw_flag_raise(slot->done_fd);
    return NULL;
}

static void close_flags(hw_sandbox_slot *slot)
{
    hw_fd_close(&slot->cancel_fd);
    hw_fd_close(&slot->done_fd);
}

/* If this fails, only the head start is lost. */
void hw_sandbox_slot_prefetch(hw_sandbox_slot *slot, hw_events *events)
{
    if (slot->ordered || slot->sandbox)
        return;
    slot->events = events;
    slot->cancel_fd = slot->done_fd = -1;
    slot->ordered = hw_flag_new(&slot->cancel_fd, NULL) == 0 &&
                    hw_flag_new(&slot->done_fd, NULL) == 0 &&
                    hw_thread_start(fetch, slot, &slot->thread, NULL) == 0;
    if (!slot->ordered)
        close_flags(slot);
}

static void end_order(hw_sandbox_slot *slot)
{
    hw_flag_raise(slot->cancel_fd);
    pthread_join(slot->thread, NULL);
    close_flags(slot);
    slot->ordered = false;
}

int hw_sandbox_slot_fill(hw_sandbox_slot *slot, hw_control control, hw_error *err)
{
    if (!slot->ordered)
        return slot->sandbox ? 0 : hw_pool_take(slot->pool, control, &slot->sandbox, err);
    /* Each stage of a start has a deadline of its own. */
    (void)hw_poll_one(slot->done_fd, POLLIN, hw_deadline_never(control.cancel_fd));
    end_order(slot);
    if (slot->rc < 0)
        return hw_fail(err, slot->rc, "%s", slot->why.message);
    if (hw_sandbox_is_fit(slot->sandbox))
        return 0;
    (void)hw_sandbox_slot_empty(slot, NULL); /* it died while it waited, and has held nothing yet */
    return hw_pool_take(slot->pool, control, &slot->sandbox, err);
}

int hw_sandbox_slot_empty(hw_sandbox_slot *slot, hw_error *err)
{
    if (slot->ordered)
        end_order(slot);
    return slot->sandbox ? hw_pool_retire(slot->pool, HW_TAKE(slot->sandbox), err) : 0;
}
