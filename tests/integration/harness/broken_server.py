"""An HTTP server on loopback that fails in the way that the start of a request's path names."""

import socketserver
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.client import parse_headers

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
# Far past any limit of the tests, and still harmless if one fails.
FLOOD_BYTES = 64 << 20


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            if words := self.rfile.readline().decode().split():
                self.rfile.read(int(parse_headers(self.rfile).get("Content-Length", 0)))
                way = words[1].split("/")[1]
                with self.server.counting:
                    self.server.seen[way] += 1
                getattr(self, way)()

    def hangs(self):
        self.server.closing.wait()

    def drips(self):
        """Never silent for long, and never done."""
        self.wfile.write(HEAD + b"\r\n")
        while not self.server.closing.wait(0.05):
            self.wfile.write(b" ")

    def dies(self):
        pass

    def tears(self):
        self.wfile.write(HEAD + b'Content-Length: 99\r\n\r\n{"approved": true}')

    def babbles(self):
        self.wfile.write(b"\x00\xff\x1b[2JSSH-2.0\r\n\r\n")

    def floods(self):
        self.wfile.write(HEAD + b"\r\n")
        for _ in range(FLOOD_BYTES >> 16):
            self.wfile.write(b" " * (1 << 16))


@contextmanager
def broken_server():
    """Has a `url`, and in `seen` the number of requests for each way."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.seen, server.counting, server.closing = (
            Counter(),
            threading.Lock(),
            threading.Event(),
        )
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
