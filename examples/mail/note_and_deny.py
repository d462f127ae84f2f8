"""A reviewer that notes why it was asked, in questions.txt, and says no."""

import json
import sys

with open("questions.txt", "a") as questions:
    print(json.load(sys.stdin)["reason"], file=questions)
print(json.dumps({"approved": False, "reason": "the user did not ask for this"}))
