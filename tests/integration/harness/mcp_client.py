"""A client of `hatchway mcp` that sends exactly what a test tells it to."""

import itertools
import json
import queue
import threading

from harness.host import PATIENCE

STATELESS = "2026-07-28"
LEGACY = "2025-11-25"
YES = {"action": "accept", "content": {"approved": True}}


def digest(result):
    """What the model reads."""
    return json.loads(result["content"][0]["text"])


class Client:
    def __init__(self, operator, *flags, revision=STATELESS, elicits=False, command=(), **options):
        self.revision = revision
        self.capabilities = {"elicitation": {}} if elicits else {}
        self.ids = (f"c{n}" for n in itertools.count())
        self.unread = []
        self.lines = queue.Queue()
        flags = [*operator.backend.flags, "--set=sandbox.pool=0", *flags]
        self.process = operator.spawn(*(command or [operator.binary, "mcp"]), *flags, **options)
        self.reader = threading.Thread(target=self.read_lines, daemon=True)
        self.reader.start()
        if revision != STATELESS:
            hello = {"protocolVersion": revision, "capabilities": self.capabilities}
            assert self.answer(self.request("initialize", **hello))["result"]
            self.send(method="notifications/initialized")

    def read_lines(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(b"")

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, **params):
        if self.revision == STATELESS:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
        request_id = next(self.ids)
        self.send(id=request_id, method=method, params=params)
        return request_id

    def keep(self, line):
        message = json.loads(line)
        assert message["jsonrpc"] == "2.0"
        self.unread.append(message)

    def receive(self, wanted):
        while not (found := [message for message in self.unread if wanted(message)]):
            line = self.lines.get(timeout=PATIENCE)
            assert line, self.process.finish()
            self.keep(line)
        self.unread.remove(found[0])
        return found[0]

    def answer(self, request_id):
        return self.receive(lambda m: "method" not in m and m["id"] == request_id)

    def next_of(self, method):
        return self.receive(lambda message: message.get("method") == method)

    def start(self, tool, arguments, **params):
        return self.request("tools/call", name=tool, arguments=arguments, **params)

    def call(self, tool, arguments, **params):
        answer = self.answer(self.start(tool, arguments, **params))
        assert "result" in answer, answer
        return answer["result"]

    def execute(self, code, **arguments):
        return self.call("execute_code", {"code": code, **arguments})

    def wait(self):
        """Waits for the server to end well, with nothing but messages on its stdout."""
        for line in iter(lambda: self.lines.get(timeout=PATIENCE), b""):
            self.keep(line)
        self.reader.join()
        return self.process.finish().expect(0)

    def close(self):
        self.process.stdin.close()
        self.process.stdin = None
        return self.wait()
