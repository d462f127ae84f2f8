/*
 * Preloaded, it watches what changes the disk. With $KILL_AT, the process is killed before that
 * many-th change. With $SYNC_LOG, each sync by the main thread adds a byte to that file.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long changes;

static long change(long number, long a, long b, long c, long d)
{
    const char *kill_at = getenv("KILL_AT");
    if (kill_at && changes++ == strtol(kill_at, NULL, 10))
        (void)raise(SIGKILL);
    return syscall(number, a, b, c, d);
}

static int sync_by(long number, int fd)
{
    const char *path = syscall(SYS_gettid) == getpid() ? getenv("SYNC_LOG") : NULL;
    int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (log >= 0 && (write(log, ".", 1) != 1 || close(log) < 0))
        abort();
    return (int)change(number, fd, 0, 0, 0);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pwrite64(int fd, const void *data, size_t size, off_t offset)
{
    return change(SYS_pwrite64, fd, (long)data, (long)size, offset);
}

int unlink(const char *path)
{
    return (int)change(SYS_unlinkat, AT_FDCWD, (long)path, 0, 0);
}

int fsync(int fd)
{
    return sync_by(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return sync_by(SYS_fdatasync, fd);
}

int syncfs(int fd)
{
    return sync_by(SYS_syncfs, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
