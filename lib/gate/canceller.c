#include "gate/canceller.h"

static void *watch_for_cancel(void *argument)
{
    const hw_canceller *canceller = argument;
    hw_deadline until_finished = hw_deadline_never(canceller->finished_fd);
    if (hw_poll_one(canceller->cancel_fd, POLLIN, until_finished) == 0)
        hw_gate_abort(canceller->gate);
    return NULL;
}

int hw_canceller_start(hw_canceller *canceller, hw_gate *gate, int cancel_fd, hw_error *err)
{
    *canceller = (hw_canceller){ .gate = gate, .cancel_fd = cancel_fd, .finished_fd = -1 };
    int rc = hw_flag_new(&canceller->finished_fd, err);
    if (rc == 0)
        rc = hw_thread_start(watch_for_cancel, canceller, &canceller->thread, err);
    if (rc < 0)
        hw_fd_close(&canceller->finished_fd);
    return rc;
}

void hw_canceller_stop(hw_canceller *canceller)
{
    hw_flag_raise(canceller->finished_fd);
    pthread_join(canceller->thread, NULL);
    hw_fd_close(&canceller->finished_fd);
}
