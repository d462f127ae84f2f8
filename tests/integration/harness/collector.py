"""An OpenTelemetry collector on loopback. The official protocol types decode what it is sent."""

import base64
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass

from harness.host import output_of, wait_until
from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON
from harness.receiver import Receiver

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"


@dataclass
class Span:
    name: str
    kind: str
    trace: str
    id: str
    parent: str
    state: str
    links: list
    start: int
    end: int
    error: str | None
    attributes: dict
    resource: dict

    def __getitem__(self, key):
        return self.attributes[key]

    @property
    def traceparent(self):
        return f"00-{self.trace}-{self.id}-01"


def tree(spans, parent=""):
    """[name, [children], ...], in the order of their starts."""
    names = []
    for span in sorted(spans, key=lambda span: span.start):
        if span.parent == parent:
            children = tree(spans, span.id)
            names += [span.name, children] if children else [span.name]
    return names


def named(spans, name):
    return sorted((span for span in spans if span.name == name), key=lambda span: span.start)


class Collector(Receiver):
    def __init__(self):
        super().__init__()
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def spans(self, count):
        """Waits for that many, since a process does not wait for its last to be read."""
        spans, decoded = [], 0
        while len(spans) < count:
            wait_until(lambda done=decoded: len(self.posts) > done, f"{count} spans, after {spans}")
            fresh = self.posts[decoded:]
            decoded += len(fresh)
            bodies = [[p.headers["Content-Type"], base64.b64encode(p.body).decode()] for p in fresh]
            text = output_of(FRAMEWORKS_PYTHON, EMBEDDERS / "otlp.py", input=json.dumps(bodies))
            spans += [Span(**each) for each in json.loads(text)]
        assert len(spans) == count, [span.name for span in spans]
        return spans

    @property
    def received(self):
        return b"".join(post.body for post in self.posts)


@contextmanager
def collecting(tls=None):
    with Collector() as collector:
        if tls:
            collector.socket = tls.wrap_socket(collector.socket, server_side=True)
            collector.origin = collector.origin.replace("http", "https")
        threading.Thread(target=collector.serve_forever, args=[0.02]).start()
        try:
            yield collector
        finally:
            collector.answers.set()
            collector.shutdown()
