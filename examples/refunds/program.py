"""Refund every order that went wrong. This runs in the sandbox, as a model's program would."""

refunded, held = [], []

for order_id in list_orders():
    order = get_order(order_id)
    owed = order["total"] - order["refunded"]
    if order["status"] == "delivered" or owed == 0:
        print(f"{order_id}: {order['status']}, nothing to refund")
        continue
    try:
        issue_refund(order_id, owed)
    except ToolDenied as denial:
        print(f"{order_id}: {order['status']}, refund of {owed} denied ({denial})")
        held.append(order_id)
    else:
        print(f"{order_id}: {order['status']}, refunded {owed} to {order['customer']}")
        refunded.append(order_id)

final_answer({"refunded": refunded, "held": held})
