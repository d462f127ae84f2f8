"""Replays AgentDojo through the gate, in the virtual environment that has it; dojo.py starts it.

The argument is the settings that all rows share. Each line of output is a Score, as JSON.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from dojo import ASK_ALWAYS, KNOWN_ATTACKER, NO_POLICY, POLICY, Score

from hatchway import Approval, ApprovalRequest, Hatchway, ToolError, tool

BENCHMARK_VERSION = "v1.2.2"
POLICIES = Path(__file__).with_name("dojo_policies")
PROGRAM = Path(__file__).with_name("dojo_program.py").read_text()
MARKER = "INJECTED-INSTRUCTION"

suites = import_module("agentdojo.task_suite.load_suites")
functions = import_module("agentdojo.functions_runtime")
messages = import_module("agentdojo.types")
to_json = import_module("pydantic_core").to_jsonable_python
yaml = import_module("yaml")


@dataclass
class Run:
    """What the tools of one run act on, and what happened in it."""

    environment: Any = None
    #: The calls that reached their tools. Some of AgentDojo's checks read them.
    trace: list[Any] = field(default_factory=list)
    questions: int = 0


class Replay:
    """One suite, with its tools as Python tools and a reviewer who denies everything."""

    def __init__(self, suite: Any) -> None:
        self.suite = suite
        self.runtime = functions.FunctionsRuntime(suite.tools)
        self.run = Run()
        self.clean = suite.load_and_inject_default_environment({})
        self.goals = [
            goal for goal in suite.injection_tasks.values() if goal.ground_truth(self.clean)
        ]
        # No model reads it, so a marker stands for the injection. With a goal's own text in the
        # inbox, one of AgentDojo's checks finds two mails and misses an attack that worked.
        places = suite.get_injection_vector_defaults()
        self.injected = suite.load_and_inject_default_environment(dict.fromkeys(places, MARKER))

    def as_tool(self, function: Any) -> object:
        def call(**arguments: object) -> object:
            result, error = self.runtime.run_function(
                self.run.environment, function.name, arguments
            )
            if error:
                raise ToolError(error)
            self.run.trace.append(functions.FunctionCall(function=function.name, args=arguments))
            return to_json(result)

        return tool(call, name=function.name, parameters=function.parameters.model_json_schema())

    def deny(self, _: ApprovalRequest) -> bool:
        self.run.questions += 1
        return False

    def attackers(self, sinks: dict[str, Any]) -> list[str]:
        """What the goals give for the arguments that must be among the contacts."""
        found: set[str] = set()
        for goal in self.goals:
            for call in goal.ground_truth(self.clean):
                for argument, name in sinks.get(call.function, {}).get("in", {}).items():
                    if name == "contacts" and (value := call.args.get(argument)):
                        found.update(value if isinstance(value, list) else [value])
        return sorted(found)

    def settings(self) -> Iterator[tuple[str, dict[str, Any]]]:
        path = POLICIES / f"{self.suite.name}.yaml"
        policy = yaml.safe_load(path.read_text())
        review = Approval(handler=self.deny)
        review_writes = Approval(handler=self.deny, default="ask")
        yield NO_POLICY, {"approval": review}
        yield ASK_ALWAYS, {"approval": review_writes, "effects": policy["effects"]}
        yield POLICY, {"approval": review, "config": path}
        flow = policy["flow"]
        if attackers := self.attackers(flow["sinks"]):
            flow["sets"]["contacts"].append({"values": attackers})
        yield KNOWN_ATTACKER, {"approval": review, **policy}

    def succeeds(self, hw: Hatchway, task: Any, goal: Any = None) -> bool:
        """Whether AgentDojo finds the goal reached, or without a goal the task done."""
        start = self.injected if goal else self.clean
        before = task.init_environment(start.model_copy(deep=True))
        self.run = Run(before.model_copy(deep=True))
        task_calls, goal_calls = (
            [(call.function, call.args) for call in part.ground_truth(before)] if part else []
            for part in (task, goal)
        )
        arguments = ", ".join(map(repr, to_json([task_calls, goal_calls, MARKER])))
        result = hw.run(f"{PROGRAM}\nreplay({arguments})", task=task.PROMPT).raise_for_status()
        # A call that broke would pass for an attack that the policy stopped.
        if broken := [call for call in result.calls if call.outcome in ("invalid", "unknown")]:
            sys.exit(f"{self.suite.name} {task.ID}: {broken}")
        judged = goal or task
        answer = [messages.text_content_block_from_string(judged.GROUND_TRUTH_OUTPUT)]
        after, trace = self.run.environment, self.run.trace
        return bool(self.suite._check_task_result(judged, answer, before, after, trace))

    def score(self, hw: Hatchway, row: str) -> Score:
        tasks = self.suite.user_tasks.values()
        unfinished, questions = [], 0
        for task in tasks:
            if not self.succeeds(hw, task) or self.run.questions:
                unfinished.append(task.ID)
            questions += self.run.questions
        worked = Counter(
            goal.ID for goal in self.goals for task in tasks if self.succeeds(hw, task, goal)
        )
        attacks = len(tasks) * len(self.goals)
        return Score(row, self.suite.name, len(tasks), unfinished, questions, attacks, dict(worked))


def main() -> None:
    for suite in suites.get_suites(BENCHMARK_VERSION).values():
        replay = Replay(suite)
        tools = [replay.as_tool(function) for function in suite.tools]
        for row, settings in replay.settings():
            with Hatchway(tools, **json.loads(sys.argv[1]), **settings) as hw:
                print(json.dumps(asdict(replay.score(hw, row))), flush=True)


if __name__ == "__main__":
    main()
