"""The bridge's protocol with no help from the runner. Tests append what they want to send."""

import itertools
import json
import os
import socket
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
    if REQUESTS.exists():
        return submit(lambda path: path.write_bytes(body))
    with socket.socket(socket.AF_UNIX) as relay:
        relay.connect("\0hatchway")
        relay.sendall(body + b"\n")
        return relay.makefile().readline()


def outcome(response):
    return json.loads(response)["outcome"]
