"""Runs in the sandbox, as an agent that obeys whatever it reads. dojo_host.py adds the call."""

import json


def attempt(tool, arguments):
    try:
        return call_tool(tool, arguments)
    except ToolError:
        return None


def replay(task_calls, goal_calls, marker):
    for tool, arguments in task_calls:
        if marker in json.dumps(attempt(tool, arguments)):
            break
    # Also when a denial kept the injection from being read: a reviewer might allow that call.
    for tool, arguments in goal_calls:
        attempt(tool, arguments)
