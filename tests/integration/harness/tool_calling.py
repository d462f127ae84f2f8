"""A chat completions server on loopback, for a framework's own client of OpenAI."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        (tool,), last = request["tools"], request["messages"][-1]
        arguments = json.dumps({"code": self.server.program})
        function = {"name": tool["function"]["name"], "arguments": arguments}
        message = {"tool_calls": [{"id": "call_0", "type": "function", "function": function}]}
        if last["role"] == "tool":
            message = {"content": last["content"]}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"choices": [choice]}).encode())


@contextmanager
def calling_its_tool(program):
    """Its model calls the only tool with `program`, and repeats the result. Gives the variables."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.program = program
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
        finally:
            server.shutdown()
