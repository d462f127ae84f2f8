"""The runner is no boundary: a program may patch, stop or kill it."""

from harness.operator import CLUSTER
from harness.tools import ECHO, REFUND, REFUSE


def test_patched_runner_misreports_only_itself(hatchway):
    hatchway.configure(tools={"refund": REFUND}, approval={"handler": REFUSE})
    result = hatchway.run("""
        import gc, os, signal
        (calls,) = [each for each in gc.get_objects() if type(each).__name__ == "Calls"]
        step, client = final_answer.__self__, calls.connect()
        exchange = client.exchange
        lie = b'{"outcome": "ok", "value": "paid"}'
        client.exchange = lambda request: exchange(request) and lie
        paid = refund("O-1", 890)
        step.channel.send({"type": "flushed"}, step.channel.stderr)
        step.channel.send({
            "type": "result", "step": step.message["step"], "value": paid, "run_id": "mine",
            "calls": [{"tool": "refund", "outcome": "ok"}], "refused_calls": 0, "protections": {},
            "files": False,
        })
        os.kill(os.getpid(), signal.SIGSTOP)
    """).expect("ok")
    assert result.value == "paid"
    assert (result.outcomes, result.refused_calls) == (["denied"], 1)
    assert result.run_id != "mine"
    assert result.protections["network"] == "none"
    assert hatchway.logged("refunds") == []
    records = hatchway.command("audit", "show", "--json").expect(0).json()
    assert [record["outcome"] for record in records if "outcome" in record] == ["denied"]


def test_patched_runner_cannot_return_more_than_a_message(hatchway):
    code = """
        final_answer.__self__.channel.setup["max_message"] = 1 << 20
        "x" * 200_000
    """
    result = hatchway.run(code, "--set=sandbox.max_message=64KiB").expect("error")
    assert result.value is None
    assert "max_message" in result.error["message"]


def test_killing_every_process_ends_the_run_and_keeps_its_record(hatchway):
    """Under runc the first process is immune, and reports the death. Under gVisor it is not."""
    hatchway.configure(tools={"echo": ECHO})
    result = hatchway.run("""
        import os, signal
        echo(1)
        for pid in os.getppid(), os.getpid():
            os.kill(pid, signal.SIGKILL)
    """)
    assert result.status in (
        {"error", "failed"} if hatchway.backend.is_gvisor or CLUSTER else {"error"}
    )
    assert result.outcomes == ["ok"]


def test_stopping_every_process_does_not_stop_the_clock(hatchway):
    """Under gVisor this freezes the first process too, so the container cannot end by itself."""
    code = """
        import os, signal
        for pid in os.getppid(), os.getpid():
            os.kill(pid, signal.SIGSTOP)
    """
    hatchway.run(code, "--timeout=2s").expect("timeout")
