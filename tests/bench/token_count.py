"""Counts the tokens of transcripts, as a Mistral model would be sent them and would write them."""

from __future__ import annotations

import json
import sys
from importlib import import_module
from typing import Any

Request = import_module("mistral_common.protocol.instruct.request").ChatCompletionRequest
Tokenizer = import_module("mistral_common.tokens.tokenizers.mistral").MistralTokenizer
TEKKEN = Tokenizer.v3(is_tekken=True)


def encode(messages: list[Any], tools: list[Any]) -> list[int]:
    request = Request.from_openai(messages, tools)
    return list(TEKKEN.encode_chat_completion(request).tokens)


def encode_reply(reply: Any) -> list[int]:
    (message,) = Request.from_openai([reply]).messages
    return list(TEKKEN.instruct_tokenizer.encode_assistant_message(message, False))


def count(turns: list[Any]) -> dict[str, int]:
    sent = new = written = 0
    before: list[int] = []
    for turn in turns:
        request = encode(turn["messages"], turn["tools"])
        # A perfect cache holds the request before, which this one must start with.
        assert request[: len(before)] == before
        sent, new, before = sent + len(request), new + len(request) - len(before), request
        written += len(encode_reply(turn["reply"]))
    return {
        "model requests": len(turns),
        "input tokens": sent,
        "input tokens not sent before": new,
        "output tokens": written,
    }


if __name__ == "__main__":
    json.dump({name: count(turns) for name, turns in json.load(sys.stdin).items()}, sys.stdout)
