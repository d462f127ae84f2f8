#include "backends/common/sweep_count.h"

void hw_sweep_count_add(hw_sweep_count *count, int rc, const hw_error *why)
{
    count->removed += rc == 0;
    count->over |= rc == -ETIMEDOUT || rc == -ECANCELED;
    if (rc < 0 && count->rc == 0) {
        count->rc = rc;
        count->why = *why;
    }
}

int hw_sweep_count_report(const hw_sweep_count *count, int64_t *removed, hw_error *err)
{
    *removed += count->removed;
    return count->rc < 0 ? hw_fail(err, count->rc, "%s", count->why.message) : 0;
}
