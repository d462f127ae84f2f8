#include "store/store.h"

#include "store/query.h"

#define WHERE_KEY " WHERE day = ?1 AND caller = ?2 AND meter = ?3"
#define KEY_VALUES(key) HW_INT((key).day), HW_TEXT((key).caller), HW_TEXT((key).meter)

int hw_spending_get(hw_txn *txn, hw_spending_key key, hw_spending *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn, "SELECT spent, warned_limit FROM spending" WHERE_KEY,
                          HW_BIND(KEY_VALUES(key)), &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *row = hw_json_first(rows);
    int64_t spent = row ? hw_json_int(hw_json_get(row, "spent"), -1) : 0;
    if (spent < 0)
        return hw_fail(err, -EIO, "the record of spending is damaged; restore it from a backup");
    *out = (hw_spending){ spent, hw_json_int(hw_json_get(row, "warned_limit"), 0) };
    return 0;
}

int hw_spending_put(hw_txn *txn, hw_spending_key key, hw_spending spending, hw_error *err)
{
    return hw_txn_query(
        txn,
        "REPLACE INTO spending (day, caller, meter, spent, warned_limit) VALUES (?, ?, ?, ?, ?)",
        HW_BIND(KEY_VALUES(key), HW_INT(spending.spent), HW_INT(spending.warned_limit)), NULL, err);
}

int hw_spending_reduce(hw_txn *txn, hw_spending_key key, int64_t amount, hw_error *err)
{
    return hw_txn_query(txn, "UPDATE spending SET spent = max(0, spent - ?4)" WHERE_KEY,
                        HW_BIND(KEY_VALUES(key), HW_INT(amount)), NULL, err);
}

int hw_spending_purge(hw_txn *txn, int64_t before_day, hw_error *err)
{
    return hw_txn_query(txn, "DELETE FROM spending WHERE day < ?", HW_BIND(HW_INT(before_day)),
                        NULL, err);
}
