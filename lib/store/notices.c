#include "store/notices.h"

#include <stdio.h>
#include <string.h>

#include "store/changes.h"
#include "store/query.h"

const char *hw_notice_event_name(hw_notice_event event)
{
    return event == HW_NOTICE_NEW ? "new" : "expiring";
}

int hw_notices_add(hw_store *store, const char *request_id, const char *url, int64_t remind_ms,
                   hw_error *err)
{
    hw_digest target;
    int rc = hw_sha256(url, strlen(url), &target, err);
    if (rc == 0)
        rc = hw_store_query(
            store, HW_TXN_WRITE,
            "INSERT OR IGNORE INTO notices VALUES (?1, 'new', ?2, ?3), (?1, 'expiring', ?2, ?4)",
            HW_BIND(HW_TEXT(request_id), HW_TEXT(target.hex), HW_INT(hw_wall_ms()),
                    HW_INT(remind_ms)),
            NULL, err);
    if (rc == 0)
        hw_changes_announce(store->changes);
    return rc;
}

/* At most one row, whose `at_ms` is when this taker may have it. */
static int find_next(hw_store *store, hw_notice_taker taker, hw_json **rows, hw_error *err)
{
    hw_digest target;
    int rc = hw_sha256(taker.url, strlen(taker.url), &target, err);
    if (rc < 0)
        return rc;
    return hw_store_query(
        store, HW_TXN_READ,
        "SELECT * FROM (SELECT request_id, event, due_ms AS at_ms FROM notices "
        "WHERE target = ?1 AND due_ms IS NOT NULL ORDER BY due_ms LIMIT 1) UNION ALL "
        "SELECT * FROM (SELECT request_id, event, due_ms + ?2 FROM notices "
        "WHERE ?2 > 0 AND due_ms IS NOT NULL ORDER BY due_ms LIMIT 1) ORDER BY at_ms LIMIT 1",
        HW_BIND(HW_TEXT(target.hex), HW_INT(taker.adopts_after_ms)), rows, err);
}

int hw_notices_take(hw_store *store, hw_notice_taker taker, hw_notice *out, int64_t *next_ms,
                    hw_error *err)
{
    for (;;) {
        HW_AUTO(hw_json) *rows = NULL;
        HW_AUTO(hw_json) *taken = NULL;
        int rc = find_next(store, taker, &rows, err);
        if (rc < 0)
            return rc;
        const hw_json *row = hw_json_first(rows);
        *next_ms = row ? hw_row_int(row, "at_ms") : INT64_MAX;
        if (*next_ms > hw_wall_ms())
            return 0;
        const char *id = hw_row_text(row, "request_id");
        const char *event = hw_row_text(row, "event");
        rc = hw_store_query(store, HW_TXN_WRITE,
                            "UPDATE notices SET due_ms = NULL WHERE request_id = ? AND event = ? "
                            "AND due_ms IS NOT NULL RETURNING event",
                            HW_BIND(HW_TEXT(id), HW_TEXT(event)), &taken, err);
        if (rc < 0)
            return rc;
        if (!hw_json_first(taken)) /* another process was first */
            continue;
        (void)snprintf(out->request_id.text, sizeof out->request_id.text, "%s", id);
        bool is_new = strcmp(event, hw_notice_event_name(HW_NOTICE_NEW)) == 0;
        out->event = is_new ? HW_NOTICE_NEW : HW_NOTICE_EXPIRING;
        return 1;
    }
}
