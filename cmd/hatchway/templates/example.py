"""Runs in the sandbox, where each tool is a function: hatchway run example.py"""

TARGET = 20  # Make this 100, and the orders will need your approval.

ordered = {}
for item, count in get_stock().items():
    print(f"{item}: {count} in stock")
    if count < TARGET:
        try:
            ordered[item] = reorder(item, TARGET - count)["ordered"]
        except ToolDenied as denial:
            print(f"not ordered: {denial}")

final_answer(ordered)
