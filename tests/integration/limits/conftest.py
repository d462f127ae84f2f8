import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.excess import cap


@pytest.fixture
def capped(cli):
    return cap(cli)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers, pieces = self.server.answers[self.path.partition("?")[0]]
        with suppress(ConnectionError):
            self.send_response(202 if self.path == "/v1/runs" else 200)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def peer():
    """A server on loopback. Its `answers` map a path to headers, and the pieces of a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers = {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()
