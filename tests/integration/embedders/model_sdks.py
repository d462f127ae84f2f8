"""The providers' own SDKs read what the scripted model server sends, and check it against their
types. Otherwise the tests of the model clients would only show that two guesses agree.

Their types also judge Hatchway's requests. Each argument is a file of those, by format.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType, UnionType
from typing import Literal, Required, Union, get_args, get_origin

import anthropic
import openai
from anthropic.types import MessageCreateParams
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams
from typing_extensions import get_type_hints, is_typeddict

# Without the package's own __init__, which needs pytest.
sys.modules["harness"] = ModuleType("harness")
sys.modules["harness"].__path__ = [str(Path(__file__).parents[1] / "harness")]
from harness.model import DROP, KEY, Failure, ModelServer, Reply  # noqa: E402

TEXT = "```python\nfinal_answer('é😀')\n```"
FULL = Reply(TEXT, reasoning="Let me see.", cached=60, cache_write=30, reasoning_tokens=5)
CUT_OFF = Reply(TEXT, finish="cut_off")
REFUSED = Reply("", finish="refused", explanation="That could do harm.")
ASKED = [{"role": "user", "content": "Hello"}]
CHECKED = {"api_key": KEY, "max_retries": 0, "_strict_response_validation": True}


def chat(url, streamed):
    api = openai.OpenAI(base_url=f"{url}/v1", **CHECKED).chat.completions
    if streamed:
        options = {"include_usage": True}
        with api.stream(model="m", messages=ASKED, stream_options=options) as stream:
            got = stream.until_done().current_completion_snapshot
    else:
        got = api.create(model="m", messages=ASKED)
    (choice,), usage = got.choices, got.usage
    details = usage.prompt_tokens_details
    counts = usage.prompt_tokens, details.cached_tokens, details.cache_write_tokens
    counts += usage.completion_tokens, usage.completion_tokens_details.reasoning_tokens
    return choice.message.refusal or choice.message.content, choice.finish_reason, counts


def responses(url, streamed):
    api = openai.OpenAI(base_url=f"{url}/v1", **CHECKED).responses
    if streamed:
        with api.stream(model="m", input=ASKED) as stream:
            events = list(stream)
        if events[-1].type == "error":
            raise openai.OpenAIError(events[-1].message)
        got = events[-1].response
        deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
        assert "".join(deltas) == got.output_text
    else:
        got = api.create(model="m", input=ASKED)
    usage, details = got.usage, got.usage.input_tokens_details
    counts = usage.input_tokens, details.cached_tokens, details.cache_write_tokens
    counts += usage.output_tokens, usage.output_tokens_details.reasoning_tokens
    finish = got.incomplete_details.reason if got.incomplete_details else got.status
    return got.output_text or got.output[-1].content[0].refusal, finish, counts


def messages(url, streamed):
    api = anthropic.Anthropic(base_url=url, **CHECKED).messages
    if streamed:
        with api.stream(model="m", messages=ASKED, max_tokens=99) as stream:
            got = stream.get_final_message()
    else:
        got = api.create(model="m", messages=ASKED, max_tokens=99)
    usage = got.usage
    cache = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    counts = usage.input_tokens + sum(cache), *cache
    counts += usage.output_tokens, usage.output_tokens_details.thinking_tokens
    text = got.stop_details.explanation if got.stop_details else got.content[-1].text
    return text, got.stop_reason, counts


def read(client, item, streamed=True):
    with ModelServer(item) as server:
        return client(server.url, streamed)


def failure_of(client, item):
    try:
        read(client, item)
    except (openai.OpenAIError, anthropic.AnthropicError) as error:
        return error
    raise AssertionError(f"{client.__name__} took {item}")


FINISHES = {
    chat: ("stop", "length", "stop"),
    responses: ("completed", "max_output_tokens", "completed"),
    messages: ("end_turn", "max_tokens", "refusal"),
}
for client, (complete, cut_off, refused) in FINISHES.items():
    for streamed in (False, True):
        assert read(client, FULL, streamed) == (TEXT, complete, (100, 60, 30, 20, 5))
        assert read(client, CUT_OFF, streamed)[:2] == (TEXT, cut_off)
        assert read(client, REFUSED, streamed)[:2] == (REFUSED.explanation, refused)
    busy = Failure(529, "Overloaded", "overloaded_error")
    assert "Overloaded" in str(failure_of(client, Reply(TEXT, broken=busy)))
    assert failure_of(client, Reply(TEXT, broken=DROP))

capped = Failure(429, "No more", "rate_limit_error", "enforced_spend_limit_reached")
assert failure_of(messages, capped).error_code == capped.code
assert failure_of(chat, capped).code == capped.code


def fits(value, hint):
    """The SDKs check no request themselves, and pydantic would skip an Iterable's items."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType, Required):
        return any(fits(value, choice) for choice in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if is_typeddict(hint):
        members = get_type_hints(hint, include_extras=True)
        needed = {name for name in members if get_origin(members[name]) is Required}
        return (
            isinstance(value, dict)
            and needed <= value.keys() <= members.keys()
            and all(fits(value[name], members[name]) for name in value)
        )
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if hasattr(hint, "__metadata__"):
        return fits(value, arguments[0])
    return type(value) is hint or (hint is float and type(value) is int)


REQUESTS = {
    "openai": CompletionCreateParams,
    "responses": ResponseCreateParams,
    "anthropic": MessageCreateParams,
}
for path in sys.argv[1:]:
    text = Path(path).read_text()
    for name, body in json.loads(text).items():
        assert fits(body, REQUESTS[name]), body
    for name, body in json.loads(text.replace('"role"', '"rule"')).items():
        assert not fits(body, REQUESTS[name]), body
print("all checked")
