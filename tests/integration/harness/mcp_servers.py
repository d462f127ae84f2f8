"""Entries for `mcpServers`, and the servers behind them."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from servers.scripted import Server

from harness.host import CHECKOUT
from harness.mcp_sdk import SDK_PYTHON

SERVERS = CHECKOUT / "tests/integration/servers"
TOKEN = "a-token-for-the-tests"


def scripted(**quirks):
    """Its tool `echo` reads and `act` writes. Operator.logged("mcp") has what it received."""
    return {"command": sys.executable, "args": [str(SERVERS / "scripted.py"), json.dumps(quirks)]}


@contextmanager
def sdk_server(major, transport, folder):
    """`transport` is stdio, or how it replies over HTTP: json or sse."""
    script = str(SERVERS / "sdk.py")
    if transport == "stdio":
        yield {"command": SDK_PYTHON[major], "args": [script]}
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        command = [SDK_PYTHON[major], script, str(fd), transport]
        process = subprocess.Popen(command, pass_fds=[fd], cwd=folder, env={"TOKEN": TOKEN})
    try:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        yield {"url": f"http://127.0.0.1:{port}/mcp", "headers": headers}
    finally:
        process.kill()
        process.wait()


class SessionHandler(BaseHTTPRequestHandler):
    """Streamable HTTP with sessions. The argument `http` of a call names a mishap."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body="", kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Mcp-Session-Id", str(self.server.session))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.headers["Last-Event-ID"] != "first":
            return self.reply(405)
        return self.reply(200, f"data: {self.server.withheld}\r\n\r\n", "text/event-stream")

    def do_DELETE(self):
        self.server.ended.append(self.headers["Mcp-Session-Id"])
        self.reply(200)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = self.headers["Mcp-Session-Id"]
        if message["method"] != "initialize" and session != str(self.server.session):
            return self.reply(404 if session else 400)
        self.server.last_headers = self.headers
        replies = []
        Server(replies.append, "2025-11-25", self.server.log).handle(message)
        mishap = message.get("params", {}).get("arguments", {}).get("http")
        self.server.session += mishap == "forget"
        if mishap == "drop":
            self.close_connection = True
            return None
        if mishap == "later":
            self.server.withheld = json.dumps(replies[0])
            return self.reply(200, "id: first\nretry: 10\ndata:\n\n", "text/event-stream")
        if isinstance(mishap, int):
            return self.reply(mishap)
        return self.reply(200, json.dumps(replies[0])) if replies else self.reply(202)


@contextmanager
def scripted_over_http(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), SessionHandler) as server:
        server.session, server.ended, server.log = 1, [], folder / "mcp"
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
