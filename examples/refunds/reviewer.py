"""A reviewer that says no: it reads one approval request on stdin and prints its decision.

A real one would ask a person, or look the customer up.
"""

import json
import sys

amount = json.load(sys.stdin)["arguments"]["amount"]
decision = {
    "approved": False,
    "reviewer_id": "finance",
    "reason": f"a refund of {amount} needs a manager",
}
print(json.dumps(decision))
