#include "run/berth.h"

static void *fetch(void *argument)
{
    hw_berth *berth = argument;
    berth->rc = hw_pool_take(berth->pool, (hw_task){ berth->cancel_fd, berth->events },
                             &berth->sandbox, &berth->why);
    hw_flag_raise(berth->done_fd);
    return NULL;
}

static void close_flags(hw_berth *berth)
{
    hw_fd_close(&berth->cancel_fd);
    hw_fd_close(&berth->done_fd);
}

/* If this fails, only the head start is lost. */
void hw_berth_order(hw_berth *berth, hw_events *events)
{
    if (berth->ordered || berth->sandbox)
        return;
    berth->events = events;
    berth->cancel_fd = berth->done_fd = -1;
    berth->ordered = hw_flag_new(&berth->cancel_fd, NULL) == 0 &&
                     hw_flag_new(&berth->done_fd, NULL) == 0 &&
                     hw_thread_start(fetch, berth, &berth->thread, NULL) == 0;
    if (!berth->ordered)
        close_flags(berth);
}

static void end_order(hw_berth *berth)
{
    hw_flag_raise(berth->cancel_fd);
    pthread_join(berth->thread, NULL);
    close_flags(berth);
    berth->ordered = false;
}

int hw_berth_occupy(hw_berth *berth, hw_task task, hw_error *err)
{
    if (!berth->ordered)
        return berth->sandbox ? 0 : hw_pool_take(berth->pool, task, &berth->sandbox, err);
    /* Each stage of a start has a deadline of its own. */
    (void)hw_poll_one(berth->done_fd, POLLIN, hw_deadline_never(task.cancel_fd));
    end_order(berth);
    if (berth->rc < 0)
        return hw_fail(err, berth->rc, "%s", berth->why.message);
    if (hw_sandbox_is_fit(berth->sandbox))
        return 0;
    (void)hw_berth_vacate(berth, NULL); /* it died while it waited, and has held nothing yet */
    return hw_pool_take(berth->pool, task, &berth->sandbox, err);
}

int hw_berth_vacate(hw_berth *berth, hw_error *err)
{
    if (berth->ordered)
        end_order(berth);
    return berth->sandbox ? hw_pool_retire(berth->pool, HW_TAKE(berth->sandbox), err) : 0;
}
