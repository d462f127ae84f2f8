"""What the scripted model server sends, in each wire format: a reply whole, and as events.
test_model_mock.py has the providers' own SDKs read all of it."""

PIECE = 7  # characters in each event of a stream


def _pieces(text):
    return [text[at : at + PIECE] for at in range(0, len(text or ""), PIECE)]


def _until_stop(request, reply):
    """The text, and whether a stop sequence ended it."""
    text = reply.text
    for sequence in request.stop:
        text = text.partition(sequence)[0]
    return text, text != reply.text


class Chat:
    @staticmethod
    def whole(request, reply):
        text, stopped = _until_stop(request, reply)
        finish = {"complete": "stop", "cut_off": "length", "refused": "content_filter"}
        message = {"role": "assistant", "content": text, "refusal": reply.explanation}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        reason = "stop" if stopped or reply.explanation else finish[reply.finish]
        body = {"id": "scripted", "object": "chat.completion", "created": 1}
        body["model"] = request.body["model"]
        body["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        if reply.usage:
            body["usage"] = {
                "prompt_tokens": reply.usage[0],
                "completion_tokens": reply.usage[1],
                "total_tokens": sum(reply.usage),
                "prompt_tokens_details": {
                    "cached_tokens": reply.cached,
                    "cache_write_tokens": reply.cache_write,
                },
                "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
            }
        return body

    @staticmethod
    def events(request, body):
        """Those up to the end of the text, and those after it."""
        (choice,) = body["choices"]
        common = {name: body[name] for name in ("id", "created", "model")}
        common["object"] = "chat.completion.chunk"

        def chunk(finish=None, **delta):
            return {**common, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        head = [chunk(role="assistant", content="")]
        for name in ("reasoning_content", "content", "refusal"):
            head += [chunk(**{name: piece}) for piece in _pieces(choice["message"].get(name))]
        tail = [chunk(choice["finish_reason"])]
        if "usage" in body and request.body.get("stream_options", {}).get("include_usage"):
            tail.append({**common, "choices": [], "usage": body["usage"]})
        return head, [*tail, "[DONE]"]

    @staticmethod
    def error(failure):
        names = ("type", "message", "param", "code")
        return {"error": {name: getattr(failure, name) for name in names}}

    error_event = error


class Responses:
    @staticmethod
    def whole(request, reply):
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        parts = [part] if reply.text else []
        if reply.explanation:
            parts.append({"type": "refusal", "refusal": reply.explanation})
        reason = {"cut_off": "max_output_tokens", "refused": "content_filter"}.get(reply.finish)
        reason = None if reply.explanation else reason
        status = "incomplete" if reason else "completed"
        output = []
        if reply.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            output.append({"id": "rs_1", "type": "reasoning", "summary": summary})
        message = {"id": "msg_1", "type": "message", "role": "assistant"}
        output.append({**message, "status": status, "content": parts})
        body = {
            "id": "scripted",
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": status,
            "error": None,
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        if reply.usage:
            body["usage"] = {
                "input_tokens": reply.usage[0],
                "output_tokens": reply.usage[1],
                "total_tokens": sum(reply.usage),
                "input_tokens_details": {
                    "cached_tokens": reply.cached,
                    "cache_write_tokens": reply.cache_write,
                },
                "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
            }
        return body

    @staticmethod
    def _item_events(item):
        """The events of one item of the output, as a name and members each."""
        thinks = item["type"] == "reasoning"
        parts, index = ("summary", "summary_index") if thinks else ("content", "content_index")
        yield "output_item.added", {"item": {**item, parts: []}}
        for number, part in enumerate(item[parts]):
            where = {"item_id": item["id"], index: number}
            member = "refusal" if part["type"] == "refusal" else "text"
            outer = "reasoning_summary_part" if thinks else "content_part"
            inner = "reasoning_summary_text" if thinks else part["type"]
            more = {"logprobs": []} if inner == "output_text" else {}
            yield f"{outer}.added", {**where, "part": {**part, member: ""}}
            for piece in _pieces(part[member]):
                yield f"{inner}.delta", {**where, "delta": piece, **more}
            yield f"{inner}.done", {**where, member: part[member], **more}
            yield f"{outer}.done", {**where, "part": part}
        yield "output_item.done", {"item": item}

    @classmethod
    def events(cls, _, body):
        begun = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        named = [(name, {"response": body | begun}) for name in ("created", "in_progress")]
        for number, item in enumerate(body["output"]):
            named += [(n, {**m, "output_index": number}) for n, m in cls._item_events(item)]
        named.append((body["status"], {"response": body}))
        events = [
            {"type": f"response.{name}", "sequence_number": number, **members}
            for number, (name, members) in enumerate(named)
        ]
        return events[:-1], events[-1:]

    error = Chat.error

    @staticmethod
    def error_event(failure):
        said = {"code": failure.code or failure.type, "message": failure.message, "param": None}
        return {"type": "error", "sequence_number": 9999, **said}


class Anthropic:
    @staticmethod
    def whole(request, reply):
        text, stopped = _until_stop(request, reply)
        finish = {"complete": "end_turn", "cut_off": "max_tokens", "refused": "refusal"}
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": "c2ln"}
        blocks = [thinking] if reply.reasoning else []
        blocks += [{"type": "text", "text": text}] if text else []
        details = {"type": "refusal", "category": "cyber", "explanation": reply.explanation}
        body = {
            "id": "scripted",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": blocks,
            "stop_reason": "stop_sequence" if stopped else finish[reply.finish],
            "stop_details": details if reply.explanation else None,
        }
        if reply.usage:
            body["usage"] = {
                "input_tokens": reply.usage[0] - reply.cached - reply.cache_write,
                "cache_read_input_tokens": reply.cached,
                "cache_creation_input_tokens": reply.cache_write,
                "output_tokens": reply.usage[1],
                "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
            }
        return body

    @staticmethod
    def events(_, body):
        message = body | {"content": [], "stop_reason": None, "stop_details": None}
        last = {"delta": {name: body[name] for name in ("stop_reason", "stop_details")}}
        if usage := body.get("usage"):
            message["usage"] = usage | {"output_tokens": 1, "output_tokens_details": None}
            last["usage"] = {name: usage[name] for name in usage if name.startswith("output")}
        head = [{"type": "message_start", "message": message}, {"type": "ping"}]
        for index, block in enumerate(body["content"]):
            kind = block["type"]
            empty = {name: value if name == "type" else "" for name, value in block.items()}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            head.append({"type": "content_block_start", "index": index, "content_block": empty})
            head += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            head.append({"type": "content_block_stop", "index": index})
        return head, [{"type": "message_delta", **last}, {"type": "message_stop"}]

    @staticmethod
    def error(failure):
        error = {"type": failure.type, "message": failure.message}
        if failure.code:
            error["details"] = {"error_code": failure.code}
        return {"type": "error", "error": error}

    error_event = error


FORMATS = {"openai": Chat, "responses": Responses, "anthropic": Anthropic}
