"""The acts of crowd.c. Each makes its calls at once, so that they meet in the gate."""

from concurrent.futures import ThreadPoolExecutor


def attempt(call):
    try:
        return call_tool(*call)
    except (ToolError, BudgetExceeded) as error:
        return type(error).__name__


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))


def work():
    print("working")
    with open("note.txt", "w") as note:
        note.write("noted")
    return together(
        ("echo", {"n": 1}),
        ("cat", {"n": 2}),
        ("pay", {"verdict": "no"}),
        ("pay", {"verdict": "yes"}),
        ("s.echo", {"n": 3}),
        ("rationed", {}),
    )


def get_cancelled():
    together(("pay", {"verdict": "never"}), ("cat", {"n": 3}), ("quit", {}))
