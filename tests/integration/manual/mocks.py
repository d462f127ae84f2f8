"""What stands in for the hosts and files that the examples leave to the reader."""

import json
import shutil
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.host import CHECKOUT, wait_until

# The order that the manual's tasks speak of, beside those of examples/refunds.
LATE_ORDER = {"O-1002": {"customer": "Barbara", "total": 890, "status": "late", "refunded": 0}}


def open_shop(operator):
    """Copies examples/refunds into the working folder."""
    shutil.copytree(CHECKOUT / "examples/refunds", operator.folder, dirs_exist_ok=True)
    book = operator.folder / "orders.json"
    book.write_text(json.dumps(json.loads(book.read_text()) | LATE_ORDER))


def refunded(operator):
    orders = json.loads((operator.folder / "orders.json").read_text())
    return {name: order["refunded"] for name, order in orders.items() if order["refunded"]}


def pending_request(operator):
    """Waits until one request is in the queue."""
    found = []

    def is_listed():
        found.extend(operator.queue())
        return found

    wait_until(is_listed, "a request")
    (request,) = found
    return request


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        body, headers = self.server.answer(self)
        self.send_response(200)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def web_server(answer=lambda _: ('{"total": 42}', {})):
    """On loopback. `answer` gives a request's body and headers, and `seen` has the requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen = answer, []
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
