#include "cmd/hatchway/output/console.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/os/deadline.h"

/* timeout(1) and sudo can deliver one interrupt twice: to the process, and to its group. */
#define ECHO_NS (100 * HW_NS_PER_MS)

/* In a conversation, Ctrl-C must not end the process just because it was pressed twice. */
#define PATIENCE_NS (3000 * HW_NS_PER_MS)

static hw_cancel *_Atomic cancel;
static atomic_int flag_fd = -1;
static atomic_int shutdown_fd = -1;
static int reload_fd = -1;
static atomic_bool raised, is_final;
static _Atomic int64_t grace_ns = ECHO_NS;
static _Atomic int64_t first_sigint_ns;

void cli_interrupt_raise(void)
{
    raised = true;
    if (cancel)
        hw_cancel_trigger(cancel);
    if (flag_fd >= 0)
        hw_flag_raise(flag_fd);
}

hw_cancel *cli_interrupt_switch(void)
{
    return cancel;
}

bool cli_interrupt_is_raised(void)
{
    return raised;
}

void cli_interrupt_divert(int fd)
{
    shutdown_fd = fd;
}

static void on_signal(int number)
{
    int saved = errno;
    if (number != SIGINT)
        is_final = true;
    if (number == SIGINT && first_sigint_ns == 0) {
        first_sigint_ns = hw_now_ns();
    } else if (number == SIGINT && hw_now_ns() - first_sigint_ns > grace_ns) {
        (void)signal(SIGINT, SIG_DFL);
        (void)raise(SIGINT);
    }
    if (number != SIGINT && shutdown_fd >= 0)
        hw_flag_raise(shutdown_fd);
    else
        cli_interrupt_raise();
    errno = saved;
}

static bool is_ignored(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
}

int cli_interrupt_watch(hw_cancel **out, hw_error *err)
{
    hw_cancel *current = cancel;
    int rc = current ? 0 : hw_cancel_new(&current, err);
    if (rc < 0)
        return rc;
    cancel = current;

    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
    if (reload_fd < 0 && !is_ignored(SIGHUP)) /* as it is under nohup */
        (void)sigaction(SIGHUP, &action, NULL);
    *out = cancel;
    return 0;
}

int cli_interrupt_watch_fd(int *out, hw_error *err)
{
    hw_cancel *unused = NULL;
    int fd = flag_fd;
    int rc = fd >= 0 ? 0 : hw_flag_new(&fd, err);
    flag_fd = fd;
    if (rc == 0)
        rc = cli_interrupt_watch(&unused, err);
    if (rc == 0)
        *out = fd;
    return rc;
}

int cli_interrupt_renew(int *out, hw_error *err)
{
    int old_fd = atomic_exchange(&flag_fd, -1);
    hw_fd_close(&old_fd);
    hw_cancel_free(atomic_exchange(&cancel, NULL));
    raised = false;
    first_sigint_ns = 0;
    grace_ns = PATIENCE_NS;
    int rc = cli_interrupt_watch_fd(out, err);
    if (is_final)
        cli_interrupt_raise();
    return rc;
}

bool cli_interrupt_is_final(void)
{
    return is_final;
}

static void on_reload(int number)
{
    (void)number;
    int saved = errno;
    hw_flag_raise(reload_fd);
    errno = saved;
}

int cli_reload_watch_fd(int *out, hw_error *err)
{
    int rc = hw_flag_new(&reload_fd, err);
    if (rc < 0)
        return rc;
    (void)sigaction(SIGHUP, &(struct sigaction){ .sa_handler = on_reload, .sa_flags = SA_RESTART },
                    NULL);
    *out = reload_fd;
    return 0;
}
