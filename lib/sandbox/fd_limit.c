#include "sandbox/fd_limit.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"

/* With no daemon, 27 with its run's leases and flags. A start and a command tool add to that. */
#define DESCRIPTORS_PER_SANDBOX 48
/* For the runs that are admitted meanwhile. */
#define SANDBOXES_AHEAD 4
/* The limit rises this far in one step, so that threads which raise it together agree. */
#define AMPLE 65536

/*
 * A thread that opens a file while the kernel enlarges the table of descriptors sleeps, and is then
 * held to the limit that it went to sleep with. So the table gets its full size beforehand.
 */
void hw_fd_limit_prepare(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= MIN(AMPLE, limit.rlim_max))
        return;
    HW_AUTO_FD int fd = open("/", O_PATH | O_CLOEXEC);
    hw_fd_close(&(int){ fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur - 1) });
}

void hw_fd_limit_make_room(int newest_fd, int sandboxes)
{
    struct rlimit limit;
    rlim_t wanted =
        (rlim_t)newest_fd + ((rlim_t)sandboxes + SANDBOXES_AHEAD) * DESCRIPTORS_PER_SANDBOX;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || wanted <= limit.rlim_cur)
        return;
    limit.rlim_cur = MIN(MAX(2 * wanted, AMPLE), limit.rlim_max);
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}
