"""Runs the Claude Agent SDK's own Claude Code against a scripted Messages server on loopback.

with ClaudeCode() as claude:
    prompt = claude.script([("mcp__shop__refund", {"amount": 5})], "Done.")
    async for message in query(prompt=prompt, options=ClaudeAgentOptions()): ...
"""

import itertools
import json
import os
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEY = "made-up-key-7c1d"
_KEPT = "PATH", "PYTHONPATH", "DOCKER_HOST", "TMPDIR", "XDG_CACHE_HOME"
_PROMPT = re.compile(r"Follow script (\d+)\.")


def _events(blocks):
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant"}
    yield "message_start", {"message": {**message, "model": "m", "content": [], "usage": usage}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            text = json.dumps(block["input"])
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": text}
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        events = _events(self.server.claude.answer(self.headers, json.loads(body)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in events:
            self.wfile.write(
                f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n".encode()
            )

    def do_CONNECT(self):
        """It is the proxy too, so that nothing can go anywhere else."""
        self.server.claude.faults.append(f"a connection to {self.path}")
        self.send_error(403)

    def log_message(self, *_):
        pass


class ClaudeCode:
    """Within `with`, the environment is one in which Claude Code knows only this server."""

    def __init__(self):
        self.requests = []
        #: The text of each tool result that the model was sent, by the id of its call.
        self.results = {}
        self.faults = []
        self._scripts = []
        self._ids = itertools.count()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.claude = self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.home = Path(self._folder.name)
        self._before = dict(os.environ), os.getcwd()
        url = f"http://127.0.0.1:{self._server.server_port}"
        kept = {k: v for k, v in os.environ.items() if k in _KEPT or k.startswith("HATCHWAY_")}
        os.environ.clear()
        os.environ.update(
            kept,
            HOME=str(self.home),
            CLAUDE_CONFIG_DIR=str(self.home / "config"),
            ANTHROPIC_BASE_URL=url,
            ANTHROPIC_API_KEY=KEY,
            HTTP_PROXY=url,
            HTTPS_PROXY=url,
            NO_PROXY="127.0.0.1",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK="1",
            DO_NOT_TRACK="1",
        )
        os.chdir(self.home)
        return self

    def __exit__(self, failed, *_):
        os.environ.clear()
        os.environ.update(self._before[0])
        os.chdir(self._before[1])
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()
        assert failed or not self.faults, self.faults

    def script(self, *turns):
        """The prompt that starts it. A turn is a text, or a list of (tool, input[, id])."""
        self._scripts.append(list(turns))
        return f"Follow script {len(self._scripts) - 1}."

    def answer(self, headers, request):
        if headers.get("x-api-key") != KEY or headers.get("authorization"):
            self.faults.append("a request with another credential")
        self.requests.append(request)
        script = self._scripts[-1]  # for a prompt that names none
        for message in request["messages"]:
            content = message["content"] if message["role"] == "user" else []
            for block in [{"text": content}] if isinstance(content, str) else content:
                if block.get("type") == "tool_result":
                    self.results[block["tool_use_id"]] = _text_of(block.get("content", ""))
                elif found := _PROMPT.search(block.get("text", "")):
                    script = self._scripts[int(found[1])]
        turn = script.pop(0) if script and request.get("tools") else "Done."
        if isinstance(turn, str):
            return [{"type": "text", "text": turn}]
        return [self._tool_use(*call) for call in turn]

    def _tool_use(self, name, arguments, call_id=None):
        call_id = call_id or f"toolu_{next(self._ids)}"
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def _text_of(content):
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
