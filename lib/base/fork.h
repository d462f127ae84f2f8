/*
 * The embedder may fork at any moment, and the child may live on without an exec. It must then
 * inherit nothing that would keep a lock alive, or stop it from using the library afresh.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/*
 * Any fork() waits until the matching hw_fork_allow(), on the same thread. They nest. In between,
 * never wait for the embedder: it may be the one who forks.
 */
void hw_fork_delay(void);
void hw_fork_allow(void);

static inline void hw_fork_allow_at_exit(const bool *unused)
{
    (void)unused;
    hw_fork_allow();
}

/* The same until the end of the enclosing block. */
#define HW_DELAY_FORKS                                                                             \
    __attribute__((cleanup(hw_fork_allow_at_exit), unused)) bool hw_delayed =                      \
        (hw_fork_delay(), true)

/*
 * A private descriptor is closed in a forked child. Open it and make it private within one
 * HW_DELAY_FORKS. Returns `fd`; or -1, with errno, if that was -1 or has had to be closed.
 */
int hw_fd_make_private(int fd);
/* Like hw_fd_close(), and the only way to close a private descriptor. It takes any other too. */
void hw_fd_close_private(int *fd);
#define HW_AUTO_PRIVATE_FD __attribute__((cleanup(hw_fd_close_private)))
/* openat(), for a private descriptor. A new file gets mode 0600. */
int hw_fd_open_private(int folder_fd, const char *path, int flags);

/* Called in the parent just before each fork, while no thread is delaying one. */
typedef struct hw_fork_hook {
    void (*call)(void *context);
    void *context;
    LIST_ENTRY(hw_fork_hook) link;
} hw_fork_hook;

void hw_fork_hook_add(hw_fork_hook *hook);
void hw_fork_hook_remove(hw_fork_hook *hook);
