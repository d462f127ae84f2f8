#include "cmd/hatchway/output/events.h"

#include "base/os/deadline.h"

static void *await_signal(void *argument)
{
    const cli_shutdown *shutdown = argument;
    if (hw_poll_one(shutdown->signal_fd, POLLIN, hw_deadline_never(shutdown->stop_fd)) == 0) {
        hw_runtime_shut_down(shutdown->runtime);
        cli_interrupt_raise();
    }
    return NULL;
}

void cli_shutdown_arm(cli_shutdown *shutdown)
{
    if (!shutdown->runtime || shutdown->is_armed)
        return;
    shutdown->signal_fd = shutdown->stop_fd = -1;
    shutdown->is_armed = hw_flag_new(&shutdown->signal_fd, NULL) == 0 &&
                         hw_flag_new(&shutdown->stop_fd, NULL) == 0 &&
                         hw_thread_start(await_signal, shutdown, &shutdown->thread, NULL) == 0;
    if (shutdown->is_armed) {
        cli_interrupt_divert(shutdown->signal_fd);
        return;
    }
    hw_fd_close(&shutdown->signal_fd);
    hw_fd_close(&shutdown->stop_fd);
}

void cli_shutdown_disarm(cli_shutdown *shutdown)
{
    if (!shutdown->is_armed)
        return;
    cli_interrupt_divert(-1);
    hw_flag_raise(shutdown->stop_fd);
    pthread_join(shutdown->thread, NULL);
    hw_fd_close(&shutdown->signal_fd);
    hw_fd_close(&shutdown->stop_fd);
    shutdown->is_armed = false;
}
