"""The descriptor that the `socket` transport gives to a program."""

from harness.driver import Driver
from harness.operator import only
from harness.tools import ECHO, REFUND, REFUSE, recorder, shell

pytestmark = only(transport="socket")

BY_HAND = """
import json, os, socket
line = socket.socket(fileno=os.dup(final_answer.__self__.channel.socket))

def send(packet):
    line.send(packet)
    return json.loads(line.recv(1 << 16))["outcome"]
"""


def test_whatever_is_sent_meets_the_gate(hatchway):
    hatchway.configure(tools={"refund": REFUND, "echo": ECHO}, approval={"handler": REFUSE})
    code = """
refund = b'{"tool": "refund", "arguments": {"order": "O-1", "amount": 890}}'
[send(packet) for packet in [refund, b"\\xff", refund + refund, refund.ljust(40_000)]], echo(1)
"""
    result = hatchway.run(BY_HAND + code).expect("ok")
    assert result.value == [["denied", "invalid", "invalid", "invalid"], {"value": 1}]
    assert hatchway.logged("refunds") == []


def test_a_flood_that_reads_no_answer_is_bounded(hatchway):
    hatchway.configure(tools={"count": recorder("counted")}, max_tool_calls=5)
    code = """while True: line.send(b'{"tool": "count"}')"""
    assert hatchway.run(BY_HAND + code, "--timeout=2s").status in {"stopped", "timeout"}
    assert len(hatchway.logged("counted")) == 5


def test_it_tells_nothing_of_the_hosts_network(hatchway):
    """In a host that has an interface of its own, which a socket made there would know."""
    interface = 'ip link add on-the-host type bridge && exec "$@"'
    hatchway.launcher = ["unshare", "--net", "sh", "-c", interface, "sh"]
    code = """
import fcntl
SIOCGIFINDEX = 0x8933
try:
    fcntl.ioctl(line, SIOCGIFINDEX, b"on-the-host".ljust(40, b"\\0"))
    final_answer("seen")
except OSError:
    final_answer("unseen")
"""
    assert hatchway.value_of(BY_HAND + code) == "unseen"


def test_an_interrupted_call_never_answers_a_later_one(hatchway):
    late = shell("sleep 0.5; head -c 2000000 /dev/zero | tr '\\0' x", effect="read")
    with Driver(hatchway, tools={"late": late, "echo": ECHO}) as driver:
        driver.do("open")
        step = driver.step("""
            import signal
            signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            try:
                late()
            except ZeroDivisionError:
                pass
            echo(1)
        """)
        assert step.expect("ok").value == {"value": 1}
        assert driver.step("echo(2)").expect("ok").value == {"value": 2}
