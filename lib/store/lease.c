/* A lease is a lock on one byte of a shared, empty file, so a crash leaves nothing to clean up. */
#include <fcntl.h>
#include <string.h>

#include "base/digest.h"
#include "base/fork.h"
#include "base/os/deadline.h"
#include "base/os/file.h"
#include "store/store.h"

/* 60 bits of the name's hash choose the byte. */
#define OFFSET_DIGITS 15
/* Nothing announces that a lease is free. */
#define RETRY_MS 10

static int prepare(const char *dir, const char *name, int *fd, struct flock *range, hw_error *err)
{
    hw_digest digest;
    HW_AUTO_FREE char *path = hw_path_join(dir, "leases");
    int rc = path ? hw_sha256(name, strlen(name), &digest, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    digest.hex[OFFSET_DIGITS] = '\0';
    *range =
        (struct flock){ .l_type = F_WRLCK, .l_start = strtoll(digest.hex, NULL, 16), .l_len = 1 };
    *fd = hw_fd_open_private(AT_FDCWD, path, O_RDWR | O_CREAT);
    if (*fd >= 0)
        return 0;
    rc = hw_dir_create(dir, err);
    if (rc < 0)
        return rc;
    *fd = hw_fd_open_private(AT_FDCWD, path, O_RDWR | O_CREAT);
    return *fd < 0 ? hw_fail_errno(err, "cannot open %s", path) : 0;
}

int hw_lease_take(hw_lease *lease, const char *dir, const char *name, hw_error *err)
{
    HW_AUTO_PRIVATE_FD int fd = -1;
    struct flock range;
    int rc = prepare(dir, name, &fd, &range, err);
    if (rc < 0)
        return rc;
    if (fcntl(fd, F_OFD_SETLK, &range) < 0)
        return errno == EAGAIN ? hw_fail(err, -EBUSY, "%s is in use", name)
                               : hw_fail_errno(err, "cannot lock %s", name);
    *lease = (hw_lease){ .held = true, .fd = hw_fd_take(&fd) };
    return 0;
}

int hw_lease_await(hw_lease *lease, const char *dir, const char *name, int64_t ms, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    int rc;
    while ((rc = hw_lease_take(lease, dir, name, err)) == -EBUSY &&
           hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_within(deadline, RETRY_MS));
    return rc;
}

void hw_lease_release(hw_lease *lease)
{
    if (!lease->held)
        return;
    /* Closing would not be enough while a child that is being spawned shares the descriptor. */
    (void)fcntl(lease->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
    hw_fd_close_private(&lease->fd);
    lease->held = false;
}

int hw_lease_is_held(const char *dir, const char *name, hw_error *err)
{
    HW_AUTO_PRIVATE_FD int fd = -1;
    struct flock range;
    int rc = prepare(dir, name, &fd, &range, err);
    if (rc < 0)
        return rc;
    if (fcntl(fd, F_OFD_GETLK, &range) < 0)
        return hw_fail_errno(err, "cannot test the lease on %s", name);
    return range.l_type != F_UNLCK;
}
