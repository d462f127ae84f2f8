#include "store/labels.h"

#include <string.h>

#include "base/os/deadline.h"
#include "store/query.h"

#define PURGE_BATCH 500
#define EXPIRED                                                                                    \
    "SELECT owner FROM labels WHERE expires_ms < ?1 "                                              \
    "AND owner NOT IN (SELECT id FROM lineages) LIMIT ?2"

int hw_labels_load(hw_store *store, const hw_label_owners *owners, hw_json *labels, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT owner, key, value FROM labels LEFT JOIN json_each(labels) "
                            "WHERE owner IN (?, ?)",
                            HW_BIND(HW_TEXT(owners->lineage), HW_TEXT(owners->conversation)), &rows,
                            err);
    bool is_on_record = false;
    HW_JSON_EACH (row, rows) {
        const char *label = hw_json_get_text(row, "key", NULL);
        is_on_record |= owners->lineage && strcmp(hw_row_text(row, "owner"), owners->lineage) == 0;
        if (label && !hw_json_get(labels, label))
            hw_json_put_text(labels, label, hw_row_text(row, "value"));
    }
    return rc < 0 ? rc : is_on_record;
}

int hw_labels_add(hw_store *store, const hw_label_owners *owners, const hw_json *labels,
                  hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(labels);
    if (!text)
        return hw_fail_memory(err);
    return hw_store_query(
        store, HW_TXN_WRITE,
        "INSERT INTO labels SELECT column1, ?3, ?4 FROM (VALUES (?1), (?2)) WHERE column1 NOT NULL "
        "ON CONFLICT DO UPDATE SET labels = json_patch(?3, labels), expires_ms = max(expires_ms, "
        "?4)",
        HW_BIND(HW_TEXT(owners->lineage), HW_TEXT(owners->conversation), HW_TEXT(text),
                HW_INT(hw_wall_ms() + owners->retention_ms)),
        NULL, err);
}

int hw_labels_purge_batch(hw_store *store, hw_error *err)
{
    const hw_sql_value *values = HW_BIND(HW_INT(hw_wall_ms()), HW_INT(PURGE_BATCH));
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, EXPIRED, values, &rows, err);
    if (hw_json_first(rows))
        rc = hw_store_query(store, HW_TXN_WRITE, "DELETE FROM labels WHERE owner IN (" EXPIRED ")",
                            values, NULL, err);
    return rc < 0 ? rc : hw_json_count(rows) == PURGE_BATCH;
}
