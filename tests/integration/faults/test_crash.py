"""kill -9 at 200 seeded points during writes: nothing is doubled, and nothing goes unrecorded."""

import json
import random
import re
import signal
import time
from collections import Counter

import pytest

from harness.host import PATIENCE, PLAIN_BUILD
from harness.tools import parameters, shell

CHAINS = 8
KILLS_PER_CHAIN = 25
ENDLESS = 100_000

# Shell builtins only, and one append.
PAY = shell(
    'read -r given; echo "$HATCHWAY_CALL_ID $given" >> effects',
    parameters=parameters(payee="string", number="integer"),
)
# Once a call is unknown, all that follow are asked about. Only its very repeat is refused.
REVIEWER = shell(
    """read -r request; case $request in *'"the same call'*) yes=false;; *) yes=true;; esac
    echo "{\\"approved\\": $yes}"
    """
)

# A thread for each tool, so that each tool's calls come in the same order every time.
PROGRAM = """
    from concurrent.futures import ThreadPoolExecutor

    def pay_all(tool):
        for number in range({count}):
            try:
                call_tool(tool, dict(payee=tool, number=number))
            except ToolDenied:
                pass

    list(ThreadPoolExecutor().map(pay_all, {tools}))
"""


def payment(arguments):
    return arguments["payee"], arguments["number"]


def wait_for_growth(path, process):
    """Polls much faster than wait_until(), whose every step would span several calls."""
    size = path.stat().st_size
    deadline = time.monotonic() + PATIENCE
    while path.stat().st_size == size:
        assert process.poll() is None, process.finish()
        assert time.monotonic() < deadline, f"{path.name} has stopped growing"
        time.sleep(0.0002)


class Chain:
    """A run and its resumes."""

    def __init__(self, operator, tools):
        self.operator = operator
        self.tools = tools
        self.run_ids = []
        self.effects_file = operator.write("effects", "")
        self.journal_file = operator.home / "state/journal.jsonl"
        operator.binary = PLAIN_BUILD / "bin/hatchway"
        operator.configure(
            max_tool_calls=ENDLESS,
            tools=dict.fromkeys(tools, PAY),
            approval={"handler": REVIEWER},
        )

    def start(self, count, resumes):
        flags = ["--resume", resumes] if resumes else []
        return self.operator.start(PROGRAM.format(count=count, tools=self.tools), *flags)

    def run_and_kill(self, dice):
        # Any run of the chain stands for all of it.
        process = self.start(ENDLESS, dice.choice(self.run_ids) if self.run_ids else None)
        wait_for_growth(self.effects_file, process)
        for _ in range(dice.randrange(4)):
            wait_for_growth(dice.choice([self.effects_file, self.journal_file]), process)
        time.sleep(dice.choice([0, dice.uniform(0, 0.001), dice.uniform(0, 0.005)]))
        process.kill()
        killed = process.finish().expect(-signal.SIGKILL)
        self.run_ids.append(re.search(r"^hatchway: run: (\S+)$", killed.stderr, re.MULTILINE)[1])

    def effects(self):
        """(call id, payment) for each time that a tool really acted."""
        lines = (line.split(" ", 1) for line in self.effects_file.read_text().splitlines())
        return [(call_id, payment(json.loads(given))) for call_id, given in lines]

    def records(self, kind):
        *whole_lines, _torn = self.journal_file.read_bytes().split(b"\n")
        return [record for record in map(json.loads, whole_lines) if record["type"] == kind]

    def check(self):
        effects = self.effects()
        times_paid = Counter(paid for _, paid in effects)
        assert [paid for paid, times in times_paid.items() if times > 1] == []
        intents = {(r["call_id"], payment(r["arguments"])) for r in self.records("intent")}
        assert [effect for effect in effects if effect not in intents] == []
        assert self.operator.command("audit", "verify", "--json").expect(0).json()["ok"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(CHAINS))
def test_no_kill_doubles_or_hides_an_effect(cli, seed):
    dice = random.Random(seed)
    chain = Chain(cli, ["pay", "refund"] if seed % 2 else ["pay"])
    for _ in range(KILLS_PER_CHAIN):
        chain.run_and_kill(dice)
        chain.check()

    count = max(number for _, (_, number) in chain.effects()) + 5
    result = chain.start(count, chain.run_ids[-1]).finish().result().expect("unresolved")
    chain.check()
    cli.command("gc").expect(0)

    # Refusing everything would pass the checks above. A kill may cost only the calls under way.
    outcomes = {payment(call["arguments"]): call["outcome"] for call in result.calls}
    assert len(outcomes) == count * len(chain.tools)
    assert set(outcomes.values()) <= {"ok", "replayed", "denied"}
    in_doubt = {paid for paid, outcome in outcomes.items() if outcome == "denied"}
    assert 0 < len(in_doubt) <= KILLS_PER_CHAIN * len(chain.tools)
    assert {payment(call["arguments"]) for call in result.unknown_calls} == in_doubt
    assert outcomes.keys() - in_doubt <= {paid for _, paid in chain.effects()}

    # Each intent has an outcome, or else a recovery record says that it is unknown.
    ended = {record["call_id"] for record in chain.records("outcome")}
    recoveries = json.dumps(chain.records("recovery"))
    unended = {record["call_id"] for record in chain.records("intent")} - ended
    assert unended
    assert [call_id for call_id in unended if call_id not in recoveries] == []
