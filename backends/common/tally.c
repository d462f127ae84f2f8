#include "backends/common/tally.h"

void hw_tally_add(hw_tally *tally, int rc, const hw_error *why)
{
    tally->removed += rc == 0;
    tally->over |= rc == -ETIMEDOUT || rc == -ECANCELED;
    if (rc < 0 && tally->rc == 0) {
        tally->rc = rc;
        tally->why = *why;
    }
}

int hw_tally_report(const hw_tally *tally, int64_t *removed, hw_error *err)
{
    *removed += tally->removed;
    return tally->rc < 0 ? hw_fail(err, tally->rc, "%s", tally->why.message) : 0;
}
