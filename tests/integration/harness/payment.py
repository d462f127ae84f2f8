"""A run that pays once, for a fault to strike at any of its stages."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

from harness.engine_proxy import EngineProxy
from harness.host import wait_until
from harness.tools import PAUSE, WAIT_FOR_RESUME, reviewer, shell

PAY = shell(
    f"cat >> payments.log; [ ! -e hold-call ] || {{ {WAIT_FOR_RESUME}; }}", effect="irreversible"
)
REVIEWER = reviewer({"approved": True}, f"[ ! -e hold-approval ] || {{ {WAIT_FOR_RESUME}; }}")
SETTINGS = {
    "tools": {"pay": PAY, "pause": PAUSE, "mark": shell("touch paused", effect="read")},
    "approval": {"handler": REVIEWER},
}
PROGRAM = "pay(); open('receipt', 'w').write('paid')"
# The stages at which the engine is asked for nothing.
QUIET_STAGES = ("approval", "call", "program")
PAID_BY = ("call", "program", "output", "removal")


@contextmanager
def proxied(operator):
    with closing(EngineProxy(operator.home / "proxy.sock", operator.engine.socket)) as proxy:
        operator.env["DOCKER_HOST"] = proxy.host
        yield proxy


def payments(operator):
    return len(operator.logged("payments"))


def wait_for_clean_up(operator):
    """Another test's run may have got to a container first, and still be removing it."""
    wait_until(lambda: not operator.leftovers(), "the clean-up", seconds=30)


@dataclass
class Payment:
    operator: object
    proxy: EngineProxy
    stage: str

    def start(self, fault, *flags, served=False):
        """Returns the process. At a quiet stage the fault has struck, unless the run ended."""
        operator = self.operator
        operator.configure(**SETTINGS)
        flags = ["--input", operator.write("invoice", "1").name, "--output=out", *flags]
        if self.stage not in QUIET_STAGES:
            self.proxy.at(self.stage, fault, served=served)
            return operator.start(PROGRAM, *flags)

        hold = operator.write(f"hold-{self.stage}", "")
        linger = "; mark(); import time; time.sleep(600)" if self.stage == "program" else ""
        process = operator.start(PROGRAM + linger, *flags)
        paused = operator.folder / "paused"
        wait_until(lambda: paused.exists() or process.poll() is not None, self.stage)
        hold.unlink()
        if paused.exists():
            fault()
            self.proxy.struck.set()
        return process

    def check_resume(self, result):
        """Once the engine is back, the next run cleans up, and completes the one payment."""
        operator = self.operator
        paid = payments(operator)
        assert [c["outcome"] for c in result.calls if c["tool"] == "pay"].count("ok") == paid
        resumed = operator.run(PROGRAM, "--resume", result.run_id).expect("ok")
        assert resumed.outcomes == ["replayed" if paid else "ok"]
        assert payments(operator) == 1
        wait_for_clean_up(operator)
        operator.command("audit", "verify").expect(0)
