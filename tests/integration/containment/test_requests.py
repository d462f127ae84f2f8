"""Requests that are malformed, too large, too many, or swapped while the host reads them."""

from collections import Counter

import pytest

from harness.host import program
from harness.operator import only
from harness.tools import APPROVE, ECHO, REFUND, recorder


@only(transport="files")
def test_requests_that_are_not_plain_files_are_refused(hatchway):
    hatchway.configure(tools={"echo": recorder("echoes")})
    on_host = hatchway.write("request.json", '{"tool": "echo", "arguments": {"via": "link"}}')
    # A FIFO made under gVisor exists only in gVisor's memory, so the host never hears of it.
    kinds = ["link", "os.mkdir", "sparse"] + ["os.mkfifo"] * (hatchway.backend.name != "gvisor")
    code = f"""
def link(path):
    path.symlink_to({str(on_host)!r})

def sparse(path):
    path.touch()
    os.truncate(path, 32 << 20)

[outcome(submit(make)) for make in [{", ".join(kinds)}]], call_tool("echo", {{"via": "call"}})
"""
    result = hatchway.run(program("by_hand") + code, "--timeout=20s").expect("ok")
    assert result.value == [["invalid"] * len(kinds), {"via": "call"}]
    for kind, call in zip(kinds, result.calls, strict=False):
        assert ("max_message" if kind == "sparse" else "regular file") in call["reason"]
    assert [call["tool"] for call in result.calls] == [None] * len(kinds) + ["echo"]
    assert result.refused_calls == len(kinds)
    assert hatchway.logged("echoes") == [{"via": "call"}]
    assert on_host.exists()


@only(transport="files")
def test_request_swapped_while_it_is_read_is_judged_and_run_from_one_copy(hatchway):
    hatchway.configure(tools={"refund": REFUND}, approval={"handler": APPROVE})
    text = '{"tool": "refund", "arguments": {"order": "%s", "amount": %d}}'
    on_host = hatchway.write("request.json", text % ("on the host", 1))
    code = f"""
import contextlib

def rewrite(path):
    with open(path, "r+") as file:
        file.write({text % ("O-1", 900)!r})

def replace_with(make):
    def replace(path):
        make(REQUESTS / ".spare")
        os.rename(REQUESTS / ".spare", path)
    return replace

link, fifo = replace_with(lambda path: path.symlink_to({str(on_host)!r})), replace_with(os.mkfifo)
for number, swap in enumerate([rewrite, link, fifo] * 6):
    post(f"r{{number}}", {(text % ("O-1", 100)).encode()!r})
    sum(range(number * 1000))
    with contextlib.suppress(OSError):
        swap(REQUESTS / f"r{{number}}")
    (REQUESTS / ".spare").unlink(missing_ok=True)
refund("last", 1)
"""
    result = hatchway.run(program("by_hand") + code).expect("ok")

    def in_order(refunds):
        return sorted((refund["order"], refund["amount"]) for refund in refunds)

    paid = in_order(hatchway.logged("refunds"))
    reviewed = in_order(review["arguments"] for review in hatchway.logged("reviews"))
    assert Counter(paid) <= Counter(reviewed)
    assert {("last", 1)} <= set(paid) <= {("O-1", 100), ("O-1", 900), ("last", 1)}
    assert paid == in_order(c["arguments"] for c in result.calls if c["outcome"] == "ok")
    assert on_host.read_text() == text % ("on the host", 1)


def test_requests_that_are_not_strict_json_are_refused(hatchway):
    def with_value(value):
        return b'{"tool": "echo", "arguments": {"value": %s}}' % value

    bodies = [
        b"",
        b"[]",
        b'{"tool": "echo", "argu',
        b'{"tool": 1, "arguments": {}}',
        b'{"tool": "echo", "arguments": []}',
        b'{"tool": "echo\\u0000x", "arguments": {}}',
        b'{"tool": "echo", "tool": "echo", "arguments": {}}',
        with_value(b"1") + b" trailing",
        with_value(b'1, "value": 900'),
        with_value(b'1, "v\\u0061lue": 900'),
        with_value(b"NaN"),
        with_value(b"01"),
        with_value(b'"\xff"'),
        with_value(b"[" * 5000 + b"]" * 5000),
    ]
    hatchway.configure(tools={"echo": recorder("echoes")})
    code = f"[outcome(send(body)) for body in {[*bodies, with_value(b'1')]!r}]"
    result = hatchway.run(program("by_hand") + code, "--timeout=20s").expect("ok")
    assert result.value == result.outcomes == ["invalid"] * len(bodies) + ["ok"]
    assert result.refused_calls == len(bodies)
    assert hatchway.logged("echoes") == [{"value": 1}]


def test_oversized_message_names_the_limit(hatchway):
    hatchway.configure(sandbox={"max_message": "64KiB"}, tools={"echo": ECHO})
    message, after = hatchway.value_of("""
        try:
            echo("x" * 100_000)
        except ToolError as error:
            final_answer([str(error), echo(1)])
    """)
    assert "max_message" in message
    assert after == {"value": 1}


def test_oversized_message_is_refused_by_the_host_itself(hatchway):
    hatchway.configure(sandbox={"max_message": "64KiB"}, tools={"echo": recorder("echoes")})
    code = """
post("large", json.dumps({"tool": "echo", "arguments": {"text": "x" * 100_000}}).encode())
call_tool("echo", {})
"""
    result = hatchway.run(program("by_hand") + code)
    # The gate's record shows a request that got in, even if the run ends before its tool starts.
    assert [call["arguments"] for call in result.calls if call["arguments"]] == []
    assert sorted(result.expect("ok").outcomes) == ["invalid", "ok"]
    assert "sandbox.max_message" in result.calls[result.outcomes.index("invalid")]["reason"]
    assert hatchway.logged("echoes") == [{}]


@pytest.mark.parametrize("body", [b"[]", b'{"tool": "count"}'], ids=["malformed", "well-formed"])
def test_flood_of_requests_is_stopped(hatchway, body):
    hatchway.configure(tools={"count": recorder("counted")}, max_tool_calls=5)
    code = f"""
for number in range(1300):
    post(f"r{{number}}", {body!r})
send(b"[]")
"""
    result = hatchway.run(program("by_hand") + code).expect("stopped")
    assert 1000 <= result.refused_calls < 1100
    assert len(hatchway.logged("counted")) == (0 if body == b"[]" else 5)
