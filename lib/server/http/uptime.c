#include "lib/server/http/uptime.h"

#include "base/os/deadline.h"

int http_uptime_load(http_db *db, http_uptime *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT ms FROM uptime", NULL, &rows, err);
    if (rc < 0)
        return rc;
    int64_t saved_ms = hw_json_int(hw_json_get(hw_json_first(rows), "ms"), 0);
    out->offset_ms = saved_ms - hw_now_ns() / HW_NS_PER_MS;
    return 0;
}

int64_t http_uptime_ms(http_uptime uptime)
{
    return hw_now_ns() / HW_NS_PER_MS + uptime.offset_ms;
}

int http_uptime_save(http_db *db, http_uptime uptime, int64_t slack_ms, hw_error *err)
{
    return http_db_query(db, "UPDATE uptime SET ms = ?1 WHERE ms + ?2 < ?1",
                         HW_BIND(HW_INT(http_uptime_ms(uptime)), HW_INT(slack_ms)), NULL, err);
}
