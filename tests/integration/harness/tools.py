"""Command tools and reviewers for settings. Shell lines start faster than Python."""

import json
import shlex


def shell(script, **definition):
    return {"command": ["sh", "-c", script], **definition}


def parameters(*, required=None, **properties):
    """A schema; a property is a schema or the name of a type. All are required by default."""
    return {
        "type": "object",
        "properties": {
            name: {"type": kind} if isinstance(kind, str) else kind
            for name, kind in properties.items()
        },
        "required": list(properties) if required is None else required,
    }


def recorder(log, **definition):
    """Returns its arguments, and keeps them for Operator.logged(log)."""
    return {"command": ["tee", "-a", f"{log}.log"], **definition}


def reviewer(decision, before=":"):
    """Keeps each request for Operator.logged("reviews"), runs `before`, and prints `decision`."""
    answer = shlex.quote(json.dumps(decision))
    return shell(f"cat >> reviews.log; {before}; printf %s {answer}")


WAIT_FOR_RESUME = "touch paused; until [ -e resume ] || [ ! -e paused ]; do sleep 0.05; done"

ECHO = {"command": ["cat"], "effect": "read", "parameters": parameters(value={})}
PAUSE = shell(WAIT_FOR_RESUME, effect="read")
REFUND = recorder(
    "refunds", effect="irreversible", parameters=parameters(order="string", amount="number")
)
APPROVE = reviewer({"approved": True})
REFUSE = reviewer({"approved": False, "reason": "over the limit"})
