"""The file protocol with no help from the runner. Tests append what they want to send."""

import itertools
import json
import os
import time
from pathlib import Path

REQUESTS = Path("/workspace/.hatch/requests")
RESPONSES = Path("/workspace/.hatch/responses")
numbers = itertools.count()


def submit(create):
    """Has `create` make something at a path, hands that in, and returns the response's text."""
    name = f"by-hand-{next(numbers)}"
    create(REQUESTS / f".{name}")
    os.rename(REQUESTS / f".{name}", REQUESTS / name)
    while not (RESPONSES / name).exists():
        time.sleep(0.002)
    return (RESPONSES / name).read_text()


def send(body):
    return submit(lambda path: path.write_bytes(body))


def outcome(response):
    return json.loads(response)["outcome"]
