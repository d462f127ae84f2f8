"""An executor for smolagents: CodeAgent(tools=..., model=..., executor=HatchwayExecutor())."""

from __future__ import annotations

import re
import uuid
from typing import TYPE_CHECKING, Any

try:
    from smolagents.local_python_executor import (
        DEFAULT_MAX_LEN_OUTPUT,
        CodeOutput,
        InterpreterError,
        PythonExecutor,
    )
except ModuleNotFoundError as cause:
    raise ModuleNotFoundError(f"{cause}; install hatchway[smolagents]", name=cause.name) from cause

from . import _report
from ._agents import refuse_host_code
from ._errors import SessionExpiredError
from ._operation import log
from ._options import UNTRUSTED
from ._records import Call, StepResult
from ._runtime import Hatchway, Session
from ._settings import Settings, Tools, split_tools
from ._tools import implement
from ._values import encode

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# In smolagents final_answer is a tool, with keywords and perhaps code of its own, so the host
# needs its arguments as they were given. The sandbox puts its own function back for each step.
_FIRST_LINE = "final_answer = (lambda end: lambda *a, **k: end([a, k]))(final_answer)\n"
_FIRST_LINES_FRAME = re.compile(r'  File "<step \d+>", line 1, in <lambda>\n(    .*\n)*')
_PLACE = re.compile(r'(File "<step \d+>", line )(\d+)')


class HatchwayExecutor(PythonExecutor):
    """Runs an agent's code in a session, and its tools on the host behind the gate.

    It takes the arguments of Hatchway. Any `tools` join the agent's, and replace those of the same
    name. `results` has the result of each step, with its calls and files.

    Every step has the label "untrusted". smolagents does not tell an executor what the user asked,
    so set `task` to that before each `agent.run`.
    """

    def __init__(
        self,
        tools: Tools = (),
        *,
        caller: str | None = None,
        context: Any = None,
        task: str | None = None,
        max_print_outputs_length: int = DEFAULT_MAX_LEN_OUTPUT,
        **settings: Unpack[Settings],
    ) -> None:
        functions, entries = split_tools(tools)
        self._own_tools = {implement(each).name: each for each in functions} | entries
        self._settings, self._caller, self._context = settings, caller, context
        self.task = task
        # The agent's memory outlives a session and a conversation, so what it has read does too.
        self._labels = {UNTRUSTED}
        self._max_logs = max_print_outputs_length
        self._agent_tools: dict[str, Any] = {}
        self._hatchway: Hatchway | None = None
        self._session: Session | None = None
        self._variables: dict[str, Any] = {}
        self._unsent: dict[str, Any] = {}
        self._conversation = uuid.uuid4().hex  # it outlives any one session
        #: The last step, if it gave an answer and the task goes on: so the agent has rejected it.
        self._rejected: str | None = None
        self._unknown: list[Call] = []  # of this task
        self._has_doubts = False  # from earlier tasks
        self._was_told = False  # that its answer rests on unknown calls
        self.results: list[StepResult] = []
        # Where CodeAgent looks for what was printed before an error.
        self.state = {"_print_outputs": ""}

    def send_tools(self, tools: dict[str, Any]) -> None:
        """Called for each task. The sandbox and its state stay, unless the tools have changed."""
        # After a task that ended well, the same call is a new one, even if a step of it failed.
        self._has_doubts |= bool(self._unknown)
        if self._rejected and not self._has_doubts:
            self._conversation = uuid.uuid4().hex
        self._rejected, self._unknown, self._was_told = None, [], False
        for each in tools.keys() - self._own_tools.keys():
            refuse_host_code(tools[each])
        if tools != self._agent_tools:
            self.cleanup()
            self._agent_tools = dict(tools)
        self._open()

    def send_variables(self, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            encode(value, f"the variable {name} cannot enter the sandbox")
        self._variables.update(variables)
        self._unsent.update(variables)

    def __call__(self, code_action: str) -> CodeOutput:
        self.state["_print_outputs"] = ""
        result = self._step(_FIRST_LINE + code_action)
        logs = self.state["_print_outputs"]
        logs += _report.shorten(result.stdout + result.stderr, self._max_logs)
        logs += "".join(f"\n{note}" for note in _report.notes(result))
        self.state["_print_outputs"] = logs
        if not result.ok and not (result.final and result.status == "unresolved"):
            why = _FIRST_LINES_FRAME.sub("", _report.failure(result))
            why = _PLACE.sub(lambda at: f"{at[1]}{int(at[2]) - 1}", why)
            raise InterpreterError(_report.shorten(why, self._max_logs))
        if result.final and self._unknown:
            self._heed_unknown()
        output = self._answer(*result.value) if result.final else result.value
        return CodeOutput(output=output, logs=logs, is_final_answer=result.final)

    def cleanup(self) -> None:
        """Destroys the sandbox. A later step starts another."""
        if self._hatchway:
            self._hatchway.close()
        self._hatchway = self._session = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def _heed_unknown(self) -> None:
        """An agent has no status for this, so its answer and the log must say it."""
        doubt = _report.doubt(self._unknown)
        if not self._was_told:
            self._was_told = True
            raise InterpreterError(f"{doubt} Do not try again. Give a final answer that says so.")
        log.warning("hatchway: %s", doubt)

    def _open(self) -> Session:
        if not self._hatchway:
            tools = self._agent_tools | self._own_tools
            tools.pop("final_answer", None)
            self._hatchway = Hatchway(tools, **self._settings)
        if not self._session:
            self._session = self._hatchway.session(caller=self._caller, context=self._context)
            self._unsent = dict(self._variables)
        return self._session

    def _step(self, code: str) -> StepResult:
        def run() -> StepResult:
            return self._open().run(
                code,
                vars=self._unsent,
                filename=f"<step {len(self.results) + 1}>",
                resume=self._rejected,
                conversation=self._conversation,
                labels=sorted(self._labels),
                task=self.task,
            )

        session = self._open()
        try:
            result = run()
        except SessionExpiredError:
            session.close()
            self._session = None
            self.state["_print_outputs"] = "The sandbox had expired: earlier variables are gone.\n"
            result = run()
        self._unsent = dict(self._variables) if result.state == "lost" else {}
        if result.final or result.ok:
            self._rejected = result.run_id if result.final else None
        self._unknown = _report.still_unknown(self._unknown, result)
        self._labels.update(result.labels)
        self.results.append(result)
        return result

    def _answer(self, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        finish = self._agent_tools.get("final_answer")
        if not finish:
            return next(iter([*arguments, *keywords.values()]), None)
        # By name, or smolagents would take an answer such as {} for the arguments themselves. Only
        # those that the tool declares, as this call does not pass the gate.
        named = dict(zip(finish.inputs, arguments, strict=False), **keywords)
        if len(named) != len(arguments) + len(keywords) or named.keys() - finish.inputs.keys():
            raise InterpreterError(f"final_answer takes only: {', '.join(finish.inputs)}")
        return finish(**named)
