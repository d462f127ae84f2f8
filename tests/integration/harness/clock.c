/* Preloaded, it adds $CLOCK_SHIFT_S to the time of day. Other clocks and files' times stay true. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int rc = (int)syscall(SYS_clock_gettime, clock, now);
    const char *shift = clock == CLOCK_REALTIME ? getenv("CLOCK_SHIFT_S") : NULL;
    if (rc == 0 && shift)
        now->tv_sec += strtol(shift, NULL, 10);
    return rc;
}
