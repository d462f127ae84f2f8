"""Forged responses and frames, and names that are used again."""

import json
import os

from harness.host import program
from harness.operator import only
from harness.tools import ECHO, PAUSE, REFUND, REFUSE, parameters, recorder, shell

SMALL_REFUNDS = {"tool": "refund", "when": {"amount": {"maximum": 100}}, "action": "allow"}
# Returns once that many refunds have been paid or reviewed. A request also quotes earlier calls.
AWAIT_REFUNDS = shell(
    """count=$(tr -dc 0-9)
    seen() { grep -so '"order":' refunds.log; grep -so '"request_id":' reviews.log; }
    until [ "$(seen | wc -l)" -ge "$count" ]; do sleep 0.05; done""",
    effect="read",
    parameters=parameters(count="integer"),
)


# The runner's secrets are no secret from the program.
FORGE = """
import os, sys, time
channel = final_answer.__self__.channel

def frame(kind, payload, flags=3):
    return channel.mark + kind + bytes([flags]) + len(payload).to_bytes(2, "big") + payload
"""


@only(transport="files")
def test_responses_cannot_be_forged(hatchway):
    """An ordinary user's guest owns their folder, so only its mount protects it."""
    hatchway.become_ordinary_user()
    hatchway.configure(tools={"refund": REFUND, "pause": PAUSE}, approval={"handler": REFUSE})
    code = """
import contextlib
post("real", b'{"tool": "refund", "arguments": {"order": "O-1", "amount": 890}}')
response_to("real")
for forge in (
    lambda: (RESPONSES / "real").write_text('{"outcome": "ok", "value": "paid"}'),
    lambda: (RESPONSES / "forged").write_text('{"outcome": "ok", "value": "paid"}'),
    lambda: (RESPONSES / "link").symlink_to("nowhere"),
    lambda: os.link(RESPONSES / "real", REQUESTS / ".alias"),
):
    with contextlib.suppress(OSError):
        forge()
pause()
(REQUESTS / ".alias").exists()
"""
    with hatchway.paused(program("by_hand") + code) as process:
        (folder,) = hatchway.runtime_dir.glob("*/hatch/responses")
        names, text = os.listdir(folder), (folder / "real").read_text()
    result = process.finish().result().expect("ok")
    assert names == ["real"]
    assert json.loads(text)["outcome"] == "denied"
    assert (result.value, result.outcomes) == (False, ["denied", "ok"])
    assert hatchway.logged("refunds") == []


def test_name_that_is_used_again_is_a_new_call(hatchway):
    """It inherits neither the decision nor the id of the last, and no request is read twice."""
    hatchway.configure(
        tools={"refund": REFUND, "await_refunds": AWAIT_REFUNDS},
        approval={"rules": [SMALL_REFUNDS], "handler": REFUSE},
    )
    code = """
for count, amount in enumerate([50, 890, 50], 1):
    request = {"tool": "refund", "arguments": {"order": f"O-{amount}", "amount": amount}}
    post("same", json.dumps(request).encode())
    await_refunds(count)
"""
    result = hatchway.run(program("by_hand") + code).expect("ok")
    refunds = [call for call in result.calls if call["tool"] == "refund"]
    assert [call["outcome"] for call in refunds] == ["ok", "denied", "ok"]
    assert len({call["call_id"] for call in result.calls}) == len(result.calls)
    assert [refund["amount"] for refund in hatchway.logged("refunds")] == [50, 50]


@only(transport="files")
def test_names_and_acknowledgements_reach_no_other_file(hatchway):
    hatchway.configure(tools={"echo": ECHO, "pause": PAUSE})
    on_host = hatchway.write("bystander", "untouched")
    code = f"""
for name in {str(on_host)!r}, "../../hosts", "..":
    send(json.dumps({{"tool": "echo", "arguments": {{"value": 1}}, "ack": [name]}}).encode())
os.symlink({str(on_host)!r}, REQUESTS / ".link")
os.rename(REQUESTS / ".link", REQUESTS / ".ack-..")
for name in "a b", "a.b", "x" * 65:
    post(name, b'{{"tool": "echo", "arguments": {{"value": 2}}}}')
pause()
"""
    with hatchway.paused(program("by_hand") + code) as process:
        hosts = list(hatchway.runtime_dir.glob("hatchway-*/hosts"))
    result = process.finish().result().expect("ok")
    assert sorted(result.outcomes) == ["invalid"] * 3 + ["ok"] * 4
    assert (len(hosts), on_host.read_text()) == (1, "untouched")


@only(has_relay=True)
def test_forged_frames_meet_the_gate(hatchway):
    hatchway.configure(tools={"refund": REFUND, "echo": ECHO}, approval={"handler": REFUSE})
    code = """
request = b'{"tool": "refund", "arguments": {"order": "O-1", "amount": 890}}'
os.write(1, frame(b"Q", b"own " + request))
os.write(2, frame(b"Q", b"../name " + request))
os.write(1, frame(b"R", b'1 {"outcome": "ok", "value": "paid"}'))
os.write(1, frame(b"C", b'{"type": "call", "tool": "refund", "outcome": "ok"}'))
os.write(1, frame(b"Q", b"never finished", flags=1))
echo(1)
"""
    result = hatchway.run(FORGE + code).expect("ok")
    assert result.value == {"value": 1}
    assert sorted(result.outcomes) == ["denied", "invalid", "ok"]
    assert hatchway.logged("refunds") == []


def test_stray_output_on_any_descriptor_leaves_calls_working(hatchway):
    hatchway.configure(tools={"echo": recorder("echoes")})
    result = hatchway.run("""
        import os, stat, threading

        def litter():
            for _ in range(20):
                for fd in range(1, 32):
                    try:
                        if stat.S_ISFIFO(os.fstat(fd).st_mode):
                            os.write(fd, b"\\xff\\x01\\0\\0" + os.urandom(5000))
                    except OSError:
                        pass

        thread = threading.Thread(target=litter)
        thread.start()
        [echo(text="x" * 20_000, n=n)["n"] for n in range(10)]
    """).expect("ok")
    assert result.value == list(range(10))
    assert result.outcomes == ["ok"] * 10
