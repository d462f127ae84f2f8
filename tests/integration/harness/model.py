"""A scripted model server on loopback. It speaks OpenAI's chat completions ("openai"), its
Responses API ("responses") and Anthropic's Messages ("anthropic"), whole or as a stream. It refuses
what the providers refuse, and records what it was sent.

    with ModelServer("```python\\n1 + 1\\n```", Reply("x = ", finish="cut_off")) as model:
        settings = {"model": model.settings("anthropic")}  # and model.env, for the key
        ...
        assert "Traceback" in model.requests[1].messages[-1]["content"]
"""

import base64
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.model_formats import FORMATS

KEY = "hatchway-test-key-5f2b9c1e7d"
KEY_VARIABLE = "TEST_MODEL_ACCESS"
PATHS = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
}
COMMON = {"model", "temperature", "top_p", "stream", "metadata"}
OPENAI = COMMON | {"store", "prompt_cache_key"}
CHAT = {"max_tokens", "max_completion_tokens", "stop", "stream_options", "reasoning_effort", "seed"}
MEMBERS = {
    "openai": OPENAI | CHAT | {"messages"},
    "responses": OPENAI | {"input", "instructions", "max_output_tokens", "reasoning", "text"},
    "anthropic": COMMON | {"messages", "max_tokens", "system", "stop_sequences", "thinking"},
}
IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

HANG = object()  # never answers
DROP = object()  # closes the connection without an answer
END = object()  # ends the response in good order


def py(code):
    return f"```python\n{code}\n```"


def tokens(input, output, cached=0, cache_write=0, reasoning=0):
    """A result's `tokens`, where the server counted."""
    parts = {"cached": cached, "cache_write": cache_write, "reasoning": reasoning}
    return {"input": input, "output": output, **parts, "estimated": False}


@dataclass
class Reply:
    """`finish` is complete, cut_off or refused. With no `usage` the server counts nothing.

    A stream calls `pause` after the text and before its last events. With `broken`, those never
    come: it is DROP, END, HANG, or a Failure to send as an event.
    """

    text: str
    finish: str = "complete"
    usage: tuple[int, int] | None = (100, 20)  # with the three counts below
    reasoning: str | None = None
    cached: int = 0
    cache_write: int = 0
    reasoning_tokens: int = 0
    explanation: str | None = None  # of a refusal
    pause: Callable[[], object] | None = None
    broken: object = None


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


@dataclass
class _Stream:
    head: list
    tail: list
    reply: Reply


def _part(provider, part):
    """A part of a message, as Hatchway's own API spells it. Raises if it is malformed."""
    text, image = {
        "openai": ("text", "image_url"),
        "responses": ("input_text", "input_image"),
        "anthropic": ("text", "image"),
    }[provider]
    if part["type"] == text:
        return {"type": "text", "text": part["text"]}
    if part["type"] != image:
        raise ValueError(part["type"])
    if provider == "anthropic":
        media_type, data = part["source"]["media_type"], part["source"]["data"]
    else:
        url = part["image_url"]["url"] if provider == "openai" else part["image_url"]
        media_type, data = re.fullmatch("data:(.*);base64,(.*)", url).groups()
    if media_type not in IMAGE_TYPES or not base64.b64decode(data, validate=True):
        raise ValueError(media_type)
    return {"type": "image", "media_type": media_type, "data": data}


@dataclass
class Request:
    provider: str
    headers: dict  # names in lower case
    body: dict

    def _content(self, content):
        if isinstance(content, str):
            return content
        parts = [_part(self.provider, part) for part in content]
        return parts[0]["text"] if [part["type"] for part in parts] == ["text"] else parts

    @property
    def _all_messages(self):
        sent = self.body["input" if self.provider == "responses" else "messages"]
        if self.provider == "responses":
            sent = [{name: item[name] for name in item if name != "type"} for item in sent]
        return [{**message, "content": self._content(message["content"])} for message in sent]

    @property
    def system(self):
        apart = self._content(self.body.get("system", self.body.get("instructions", "")))
        return apart + "".join(m["content"] for m in self._all_messages if m["role"] == "system")

    @property
    def messages(self):
        """The same in every format: each content is a text, or a list of text and image parts."""
        return [m for m in self._all_messages if m["role"] != "system"]

    @property
    def stop(self):
        return self.body.get("stop") or self.body.get("stop_sequences") or []

    @property
    def max_tokens(self):
        names = ("max_completion_tokens", "max_output_tokens", "max_tokens")
        return next((self.body[name] for name in names if name in self.body), None)

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ") or None
        return self.headers.get("x-api-key" if self.provider == "anthropic" else "api-key", bearer)


def _faults(request):
    """Yields whatever the provider would refuse this request for."""
    body, anthropic = request.body, request.provider == "anthropic"
    if request.headers.get("content-type") != "application/json":
        yield "the content type is not application/json"
    for name in body.keys() - MEMBERS[request.provider]:
        yield f"Unrecognized request argument supplied: {name}"
    try:
        messages = request._all_messages if anthropic else request.messages
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        yield f"messages: malformed ({error!r})"
        return
    if not body.get("model"):
        yield "model: Field required"
    if "stream_options" in body and not body.get("stream"):
        yield "stream_options: only allowed when stream is true"
    if "max_tokens" in body and "max_completion_tokens" in body:
        yield "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported."
    least = 16 if request.provider == "responses" else 1
    if request.max_tokens is not None and request.max_tokens < least:
        yield f"max_tokens: must be at least {least}"
    if not 0 <= body.get("temperature", 0) <= (1 if anthropic else 2):
        yield "temperature: out of range"
    if body.get("stop") == [] or len(body.get("stop", [])) > 4:
        yield "stop: expected one to four sequences"
    if any(message.keys() != {"role", "content"} for message in messages):
        yield "messages: expected a role and a content"
    # Many local chat templates insist on this order.
    roles = [m["role"] for m in messages]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "messages: roles must alternate, from the user to the user"
    if anthropic:
        yield from _anthropic_faults(request)


def _anthropic_faults(request):
    if request.headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
        yield "anthropic-version: header is required"
    if "max_tokens" not in request.body:
        yield "max_tokens: Field required"
    elif request.max_tokens <= request.body.get("thinking", {}).get("budget_tokens", 0):
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"
    for content in (message["content"] for message in request.messages):
        texts = [content] if isinstance(content, str) else [p.get("text", "x") for p in content]
        if not texts or not all(text.strip() for text in texts):
            yield "messages: text content blocks must contain non-whitespace text"
    if not all(sequence.strip() for sequence in request.stop):
        yield "stop_sequences: each stop sequence must contain non-whitespace"
    if json.dumps(request.body).count('"cache_control":') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."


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


def _render(request, item, streams):
    wire = FORMATS[request.provider]
    if isinstance(item, Failure):
        return Raw(item.status, wire.error(item), item.headers)
    item = Reply(item) if isinstance(item, str) else item
    if not isinstance(item, Reply):
        return item
    body = wire.whole(request, item)
    if not (streams and request.body.get("stream")):
        return DROP if item.broken else Raw(200, body)
    head, tail = wire.events(request, body)
    if item.broken:
        tail = [wire.error_event(item.broken)] if isinstance(item.broken, Failure) else []
    return _Stream(head, tail, item)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # for chunks, by which a client tells DROP from END
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        provider = PATHS.get(self.path.partition("?")[0])
        answer = Raw(404, b"404 page not found")
        if provider:
            headers = {name.lower(): value for name, value in self.headers.items()}
            answer = self.server.model.answer(Request(provider, headers, json.loads(sent)))
        self.close_connection = True
        try:
            if answer is HANG:
                self.server.model.closing.wait()
            elif isinstance(answer, _Stream):
                self.stream(answer)
            elif answer is not DROP:
                self.send(answer)
        except ConnectionError:
            pass  # the client may have had enough

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(self, raw):
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        self.begin(raw.status, headers | raw.headers)
        self.wfile.write(body)

    def send_events(self, events):
        for event in events:
            text = f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n"
            if "type" in event:
                text = f"event: {event['type']}\n{text}"
            self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())

    def stream(self, stream):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.send_events(stream.head)
        if stream.reply.pause:
            stream.reply.pause()
        self.send_events(stream.tail)
        if stream.reply.broken is HANG:
            self.server.model.closing.wait()
        elif stream.reply.broken is not DROP:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class ModelServer:
    """Answers each request with the next item of `script`: a text, a Reply, Failure or Raw, HANG,
    DROP, or a function from the Request to one of these. A malformed request, or one past the
    script's end, also fails the test when the `with` block ends.

    With `key=None` any key or none will do. With `reasoning=True` it refuses the parameters that
    OpenAI's reasoning models refuse. With `streams=False` it answers whole, whatever it is asked.
    """

    def __init__(self, *script, key=KEY, reasoning=False, streams=True):
        self.streams = streams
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
        url = self.url if provider == "anthropic" else f"{self.url}/v1"
        key = {"api_key_env": KEY_VARIABLE} if self.key else {}
        if provider == "responses":
            provider, more = "openai", {"api": "responses", **more}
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
        return _render(request, item(request) if callable(item) else item, self.streams)
