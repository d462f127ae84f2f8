"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.host import PATIENCE, wait_until

PATH = "/services/T0001/B0002/h00kS3cretPath"


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        self.server.answers.wait(PATIENCE)
        with suppress(ConnectionError):
            self.send_response(self.server.status)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, while `answers` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts, self.status, self.answers = [], 200, threading.Event()
        self.answers.set()
        self.url = f"http://127.0.0.1:{self.server_port}{PATH}"

    def wait_for(self, count):
        wait_until(lambda: len(self.posts) >= count, f"{count} notifications")
        return self.posts


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        try:
            yield receiver
        finally:
            receiver.answers.set()
            receiver.shutdown()
