"""The descriptors that a program shares with the host, where no daemon is in between."""

from harness.driver import Driver
from harness.host import wait_until
from harness.operator import only
from harness.tools import ECHO, REFUND, REFUSE, recorder, shell

pytestmark = only(transport="socket")

BY_HAND = """
import json, os
channel = final_answer.__self__.channel
requests, responses = channel.pipes

def send(text):
    channel.send_frame(b"Q", text, requests)
    return json.loads(os.read(responses, 1 << 16))["outcome"]
"""


def test_whatever_is_sent_meets_the_gate(hatchway):
    hatchway.configure(tools={"refund": REFUND, "echo": ECHO}, approval={"handler": REFUSE})
    code = """
refund = b'{"tool": "refund", "arguments": {"order": "O-1", "amount": 890}}'
[send(text) for text in [refund, b"\\xff", refund + refund, refund[:20]]], echo(1)
"""
    result = hatchway.run(BY_HAND + code).expect("ok")
    assert result.value == [["denied", "invalid", "invalid", "invalid"], {"value": 1}]
    assert hatchway.logged("refunds") == []


def test_a_flood_that_reads_no_answer_is_stopped(hatchway):
    hatchway.configure(tools={"count": recorder("counted")}, max_tool_calls=5)
    code = """
import time
while True:
    channel.send_frame(b"Q", b'{"tool": "count"}', requests)
    time.sleep(0.001)
"""
    hatchway.run(BY_HAND + code).expect("stopped")
    assert len(hatchway.logged("counted")) == 5


def test_stray_bytes_cost_no_call_and_cut_no_answer(hatchway):
    large = shell("head -c 1000000 /dev/zero | tr '\\0' x", effect="read")
    hatchway.configure(tools={"large": large}, max_tool_calls=5)
    code = """
import threading

def litter():
    while True:
        os.write(requests, b"\\xff\\n" + os.urandom(5000))

threading.Thread(target=litter, daemon=True).start()
[len(large()) for _ in range(5)]
"""
    assert hatchway.value_of(BY_HAND + code) == [1_000_000] * 5


def test_a_program_shares_no_socket_with_the_host(hatchway):
    """One could carry descriptors whose closing blocks, or tell of the host's network."""
    code = """
        import os
        paths = [f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd")]
        [name for name in map(os.readlink, filter(os.path.lexists, paths)) if "socket" in name]
    """
    assert hatchway.value_of(code) == []


def test_holding_the_lock_of_a_pipe_does_not_stop_the_clock(hatchway):
    """A splice from a silent socket waits with the lock held."""
    code = """
import contextlib, socket, threading, time
silent, _ = socket.socketpair()

def hold(fd, move):
    with contextlib.suppress(OSError):
        while True:
            os.write(fd, b"\\n" * 4096)
            move(fd)

source = silent.fileno()
moves = lambda fd: os.splice(source, fd, 1), lambda fd: os.sendfile(fd, source, None, 1)
for fd in 1, 2, requests:
    for move in moves:
        threading.Thread(target=hold, args=[fd, move], daemon=True).start()
time.sleep(600)
"""
    assert hatchway.run(BY_HAND + code, "--timeout=1s").status in {"timeout", "stopped"}


def test_a_program_cannot_outlive_its_host(hatchway):
    """The first process would end with its input, unless that is held open, or it is stopped."""
    code = """
        import contextlib, os, signal, time
        with contextlib.suppress(OSError):
            for name in os.listdir("/proc/1/fd"):
                with contextlib.suppress(OSError):
                    os.open(f"/proc/1/fd/{name}", os.O_WRONLY | os.O_NONBLOCK)
        os.kill(1, signal.SIGSTOP)
        print(flush=True)
        time.sleep(600)
    """
    process = hatchway.spawn(hatchway.binary, *hatchway.run_arguments(code))
    process.stdout.readline()
    assert hatchway.command("gc", "--json").json() == {"containers": 0, "workspaces": 0}
    (container,) = hatchway.containers()
    process.kill()
    try:
        wait_until(lambda: not hatchway.cgroup.processes(container), "the sandbox's end", 10)
    finally:
        swept = hatchway.command("gc", "--json").json()
    assert swept == {"containers": 1, "workspaces": 1}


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
