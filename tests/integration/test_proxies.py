"""With a proxy in the environment, every client still reaches loopback directly."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.tools import REFUND

WEBHOOK_SECRET = "whsec_" + "A" * 44


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.path)
        self.send_error(403)

    do_GET = do_CONNECT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def refusing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def proxy(cli):
    with refusing() as server:
        url = f"http://127.0.0.1:{server.server_port}"
        cli.env.update(http_proxy=url, https_proxy=url, all_proxy=url)
        yield server


def http_tool(url):
    return {"http": {"url": url}, "effect": "read"}


def test_tools_servers_and_webhooks_on_loopback_are_reached_directly(cli, proxy):
    with refusing() as server:
        hosts = "127.0.0.1", "127.1", "LocalHost", "shop.localhost", "[::ffff:127.0.0.1]"
        urls = [f"http://{host}:{server.server_port}" for host in hosts]
        cli.configure(
            tools={f"get{n}": http_tool(f"{url}/{n}") for n, url in enumerate(urls)}
            | {"refund": REFUND, "afar": http_tool("http://localhost.example.test/afar")},
            approval={"handler": {"webhook": f"{urls[0]}/hook", "secret": WEBHOOK_SECRET}},
        )
        calls = "get0, get1, get2, get3, get4, afar, lambda: refund('O-1', 1)"
        cli.run(f"for call in {calls}:\n try: call()\n except Exception: pass")
        servers = {"shop": {"url": f"{urls[2]}/mcp"}}
        cli.command("tools", f"--set=mcpServers={json.dumps(servers)}")
    assert set(server.seen) == {"/0", "/1", "/2", "/3", "/4", "/hook", "/mcp"}
    assert proxy.seen == ["http://localhost.example.test/afar"]
