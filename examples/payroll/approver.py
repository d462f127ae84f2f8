"""A reviewer that says yes, and notes in reviews.log each time that it was asked.

A real one would ask a person.
"""

import json
import sys

request = json.load(sys.stdin)
calls = request["calls"] if request["kind"] == "plan" else [request]
total = sum(call["arguments"]["amount"] for call in calls)
with open("reviews.log", "a") as log:
    print(f"approved {len(calls)} for {total} in all", file=log)
print(json.dumps({"approved": True, "reviewer_id": "head-of-people"}))
