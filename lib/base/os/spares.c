#include "base/os/spares.h"

#include <fcntl.h>

#include "base/cleanup.h"

#define MOST_TRIES 75
#define PAUSE_MS 20

int hw_spares_fill(hw_spares *spares, hw_error *err)
{
    while (spares->count < HW_SPARE_COUNT) {
        int fd = open("/", O_PATH | O_CLOEXEC);
        if (fd < 0)
            return hw_fail_errno(err, "set descriptors aside for cleaning up");
        spares->fds[spares->count++] = fd;
    }
    return 0;
}

void hw_spares_release(hw_spares *spares)
{
    while (spares->count > 0)
        hw_fd_close(&spares->fds[--spares->count]);
}

bool hw_spares_should_retry(int rc, int *tries)
{
    if ((rc != -EMFILE && rc != -ENFILE) || ++*tries > MOST_TRIES)
        return false;
    (void)hw_poll(NULL, 0, hw_deadline_in(PAUSE_MS, -1));
    return true;
}
