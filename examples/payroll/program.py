"""Raise the engineering department by rating. This runs in the sandbox."""

PERCENT = {"good": 3, "strong": 5, "outstanding": 10}

# All the reads come first, so that none of them depends on a raise that is only planned.
staff = [get_employee(employee_id) for employee_id in list_employees("engineering")]
raised, held = {}, {}

for employee in staff:
    amount = employee["salary"] * PERCENT[employee["rating"]] // 100
    try:
        give_raise(employee["id"], amount)
    except ToolDenied as denial:
        print(f"{employee['id']}: raise of {amount} denied ({denial})")
        held[employee["id"]] = amount
    else:
        raised[employee["id"]] = amount

final_answer({"raised": len(raised), "total": sum(raised.values()), "held": held})
