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


def hand_in(name, create):
    create(REQUESTS / f".{name}")
    os.rename(REQUESTS / f".{name}", REQUESTS / name)


def response_to(name):
    while not (RESPONSES / name).exists():
        time.sleep(0.002)
    return (RESPONSES / name).read_text()


def submit(create):
    """Has `create` make something at a path, hands that in, and returns the response's text."""
    name = f"by-hand-{next(numbers)}"
    hand_in(name, create)
    return response_to(name)


def post(name, body):
    """Under any name, past the relay and its checks, and without waiting for a response."""
    if REQUESTS.exists():
        hand_in(name, lambda path: path.write_bytes(body))
    else:
        final_answer.__self__.channel.send_text(name.encode() + b" " + body, kind=b"Q")


def send(body):
    if REQUESTS.exists():
        return submit(lambda path: path.write_bytes(body))
    with socket.socket(socket.AF_UNIX) as relay:
        relay.connect("\0hatchway")
        relay.sendall(body + b"\n")
        return relay.makefile().readline()


def outcome(response):
    return json.loads(response)["outcome"]
