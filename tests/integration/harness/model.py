"""A scripted model server on loopback. It speaks OpenAI's and Anthropic's formats, refuses what
the providers refuse, and records what it was sent.

    with ModelServer("```python\\n1 + 1\\n```", Reply("x = ", finish="cut_off")) as model:
        settings = {"model": model.settings("anthropic")}  # and model.env, for the key
        ...
        assert "Traceback" in model.requests[1].messages[-1]["content"]
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "hatchway-test-key-5f2b9c1e7d"
KEY_VARIABLE = "TEST_MODEL_ACCESS"
PATHS = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
COMMON = {"model", "messages", "max_tokens", "temperature", "top_p", "stream", "metadata"}
MEMBERS = {
    "openai": COMMON | {"max_completion_tokens", "stop", "reasoning_effort", "seed"},
    "anthropic": COMMON | {"system", "stop_sequences", "thinking", "top_k"},
}
FINISHES = {
    "openai": {"complete": "stop", "cut_off": "length", "refused": "content_filter"},
    "anthropic": {"complete": "end_turn", "cut_off": "max_tokens", "refused": "refusal"},
}


@dataclass
class Reply:
    """`finish` is complete, cut_off or refused. With no `usage` the server counts nothing."""

    text: str
    finish: str = "complete"
    usage: tuple[int, int] | None = (100, 20)
    reasoning: str | None = None


@dataclass
class Raw:
    """An answer as it is: `body` is bytes, or goes as JSON."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Failure:
    """An error, in the envelope of the request's format."""

    status: int
    message: str
    type: str = "invalid_request_error"
    code: str | None = None
    param: str | None = None
    headers: dict = field(default_factory=dict)


HANG = object()  # never answers
DROP = object()  # closes the connection without an answer


@dataclass
class Request:
    provider: str
    headers: dict  # names in lower case
    body: dict

    @property
    def system(self):
        if self.provider == "anthropic":
            return self.body.get("system", "")
        return "".join(m["content"] for m in self.body["messages"] if m["role"] == "system")

    @property
    def messages(self):
        return [m for m in self.body["messages"] if m["role"] != "system"]

    @property
    def stop(self):
        return self.body.get("stop") or self.body.get("stop_sequences") or []

    @property
    def max_tokens(self):
        return self.body.get("max_completion_tokens", self.body.get("max_tokens"))

    @property
    def key(self):
        if self.provider == "anthropic":
            return self.headers.get("x-api-key")
        return self.headers.get("authorization", "").removeprefix("Bearer ") or None


def _faults(request):
    """Yields whatever the provider would refuse this request for."""
    body, anthropic = request.body, request.provider == "anthropic"
    if request.headers.get("content-type") != "application/json":
        yield "the content type is not application/json"
    for name in body.keys() - MEMBERS[request.provider]:
        yield f"Unrecognized request argument supplied: {name}"
    if not body.get("model") or not body.get("messages") or body.get("stream"):
        yield "expected model and messages, and no stream"
    if "max_tokens" in body and "max_completion_tokens" in body:
        yield "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported."
    if request.max_tokens is not None and request.max_tokens < 1:
        yield "max_tokens: must be at least 1"
    if not 0 <= body.get("temperature", 0) <= (1 if anthropic else 2):
        yield "temperature: out of range"
    if body.get("stop") == [] or len(body.get("stop", [])) > 4:
        yield "stop: expected one to four sequences"
    for message in body["messages"]:
        if message.keys() != {"role", "content"} or not isinstance(message["content"], str):
            yield "messages: expected a role and a text"
    # Many local chat templates insist on this order.
    roles = [m["role"] for m in (body["messages"] if anthropic else request.messages)]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "messages: roles must alternate, from the user to the user"
    if not anthropic:
        return
    if request.headers.get("anthropic-version") != "2023-06-01":
        yield "anthropic-version: header is required"
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if not all(m["content"].strip() for m in body["messages"]):
        yield "messages: text content blocks must contain non-whitespace text"
    if not all(sequence.strip() for sequence in request.stop):
        yield "stop_sequences: each stop sequence must contain non-whitespace"


def _reasoning_refusal(body):
    """What OpenAI's reasoning models say, one parameter at a time."""
    for name, more in (("max_tokens", " Use 'max_completion_tokens' instead."), ("stop", "")):
        if name in body:
            message = f"Unsupported parameter: '{name}' is not supported with this model.{more}"
            return Failure(400, message, code="unsupported_parameter", param=name)
    if body.get("temperature", 1) != 1:
        message = f"Unsupported value: 'temperature' does not support {body['temperature']}."
        return Failure(400, message, code="unsupported_value", param="temperature")
    return None


def _render_reply(request, reply):
    text, finish = reply.text, FINISHES[request.provider][reply.finish]
    for sequence in request.stop:
        if sequence in text:
            text = text.partition(sequence)[0]
            finish = "stop" if request.provider == "openai" else "stop_sequence"
    if request.provider == "openai":
        message = {"role": "assistant", "content": text, "refusal": None}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        choice = {"index": 0, "message": message, "finish_reason": finish}
        body = {"object": "chat.completion", "choices": [choice]}
        names = ("prompt_tokens", "completion_tokens")
    else:
        blocks = [{"type": "thinking", "thinking": reply.reasoning}] if reply.reasoning else []
        blocks += [{"type": "text", "text": text}] if text else []
        body = {"type": "message", "role": "assistant", "content": blocks, "stop_reason": finish}
        names = ("input_tokens", "output_tokens")
    if reply.usage:
        body["usage"] = dict(zip(names, reply.usage, strict=True))
    return Raw(200, {"id": "scripted", "model": request.body["model"], **body})


def _render_failure(request, failure):
    error = {"type": failure.type, "message": failure.message}
    if request.provider == "anthropic":
        return Raw(failure.status, {"type": "error", "error": error}, failure.headers)
    error |= {"param": failure.param, "code": failure.code}
    return Raw(failure.status, {"error": error}, failure.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        provider = PATHS.get(self.path.partition("?")[0])
        answer = Raw(404, b"404 page not found")
        if provider:
            headers = {name.lower(): value for name, value in self.headers.items()}
            answer = self.server.model.answer(Request(provider, headers, json.loads(sent)))
        if answer is HANG:
            self.server.model.closing.wait()
        elif answer is not DROP:
            self.send(answer)

    def send(self, raw):
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (headers | raw.headers).items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # the client may have had enough

    def log_message(self, *_):
        pass


class ModelServer:
    """Answers each request with the next item of `script`: a text, a Reply, Failure or Raw, HANG,
    DROP, or a function from the Request to one of these. A malformed request, or one past the
    script's end, also fails the test when the `with` block ends.

    With `key=None` any key or none will do. With `reasoning=True` it refuses the parameters that
    OpenAI's reasoning models refuse.
    """

    def __init__(self, *script, key=KEY, reasoning=False):
        self.script = list(script)
        self.key = key
        self.reasoning = reasoning
        self.requests = []
        self.violations = []
        self.asked = threading.Event()
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {KEY_VARIABLE: key} if key else {}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, failed, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        assert failed or not self.violations, self.violations

    def settings(self, provider="openai", **more):
        """The `model` section that leads here."""
        url = f"{self.url}/v1" if provider == "openai" else self.url
        key = {"api_key_env": KEY_VARIABLE} if self.key else {}
        return {"name": f"{provider}:scripted", "base_url": url, **key, **more}

    def _next(self, request):
        if self.key and request.key != self.key:
            message = f"Incorrect API key provided: {request.key}."
            return Failure(401, message, "authentication_error", "invalid_api_key")
        faults = list(_faults(request))
        if not faults and self.reasoning and (refusal := _reasoning_refusal(request.body)):
            return refusal
        if not faults and not self.script:
            faults = ["the script has ended"]
        self.violations += faults
        return Failure(400, faults[0]) if faults else self.script.pop(0)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            item = self._next(request)
        self.asked.set()
        item = item(request) if callable(item) else item
        if isinstance(item, Failure):
            return _render_failure(request, item)
        item = Reply(item) if isinstance(item, str) else item
        return _render_reply(request, item) if isinstance(item, Reply) else item
