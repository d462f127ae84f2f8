"""The tools of hatchway.yaml. They run on the host, so this is where credentials belong.

Each call starts this file, with the arguments as JSON on stdin. What it prints is the result.
"""

import json
import sys

STOCK = {"bolts": 140, "nuts": 6, "washers": 2}


def get_stock():
    return STOCK


def reorder(item, quantity):
    if item not in STOCK:
        # A non-zero exit reaches the program as a ToolError.
        sys.exit(f"the supplier has no {item}")
    # A real tool would call the supplier here.
    return {"item": item, "ordered": quantity}


TOOLS = {"get_stock": get_stock, "reorder": reorder}

if __name__ == "__main__":
    print(json.dumps(TOOLS[sys.argv[1]](**json.load(sys.stdin))))
