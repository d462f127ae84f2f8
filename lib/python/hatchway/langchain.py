"""A LangChain tool that executes code over other tools."""

from __future__ import annotations

import textwrap
import uuid
from typing import TYPE_CHECKING, Any, Literal

try:
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool
    from pydantic import BaseModel, Field
except ModuleNotFoundError as cause:
    raise ModuleNotFoundError(f"{cause}; install hatchway[langchain]", name=cause.name) from cause

from . import _report
from ._errors import UsageError
from ._options import UNTRUSTED
from ._records import Result, ToolInfo
from ._runtime import Hatchway, Session
from ._settings import Settings, Tools
from ._values import encode

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_DESCRIPTION = """\
Run a Python program in a sandbox. You get what it prints and the value of its last expression. \
{state} A call that fails raises ToolError, and one that is refused raises ToolDenied. \
These functions are defined:
"""


class _Arguments(BaseModel):
    code: str = Field(description="The Python program.")


def _stub(tool: ToolInfo) -> str:
    body = f'"""{tool.doc}"""' if tool.doc else "..."
    return f"\ndef {tool.function}{tool.signature}:\n{textwrap.indent(body, '    ')}\n"


def _describe(runner: Hatchway | Session) -> str:
    state = "Variables stay" if isinstance(runner, Session) else "Nothing stays"
    stubs = map(_stub, runner.tools())
    return _DESCRIPTION.format(state=f"{state} for the next program.") + "".join(stubs)


class HatchwayTool(BaseTool):
    """Takes the arguments of Hatchway, or an open Hatchway or Session in place of `tools`.

    The model gets the result in words, and the ToolMessage's `artifact` is its JSON document.
    Options for one run, such as `caller` and `task`, go in the config, under
    `configurable["hatchway"]`. Every program starts with the label "untrusted".
    """

    runner: Hatchway | Session = Field(exclude=True)
    max_output_length: int
    #: For the programs that come with no `thread_id`.
    conversation: str = Field(default_factory=lambda: uuid.uuid4().hex, exclude=True)
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def __init__(
        self,
        tools: Tools | Hatchway | Session = (),
        *,
        name: str = "execute_code",
        description: str | None = None,
        max_output_length: int = 20_000,
        **settings: Unpack[Settings],
    ) -> None:
        if not isinstance(tools, (Hatchway, Session)):
            tools = Hatchway(tools, **settings)
        elif settings:
            raise UsageError(f"{min(settings)}: an open Hatchway has its settings already")
        super().__init__(
            name=name,
            description=description or _describe(tools),
            args_schema=_Arguments,
            runner=tools,
            max_output_length=max_output_length,
        )

    def close(self) -> None:
        self.runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, code: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        return self._reply(self.runner.run(_runnable(code), **self._options(config)))

    async def _arun(self, code: str, config: RunnableConfig) -> tuple[str, dict[str, Any]]:
        return self._reply(await self.runner.arun(_runnable(code), **self._options(config)))

    def _options(self, config: RunnableConfig) -> dict[str, Any]:
        given = config.get("configurable", {})
        options = dict(given.get("hatchway", {}))
        labels = options.get("labels") or ()
        if isinstance(labels, str):
            raise UsageError(f"labels: must be a list, as in [{labels!r}]")
        options["labels"] = sorted({*labels, UNTRUSTED})
        if isinstance(self.runner, Hatchway):  # a session is a conversation already
            thread = str(given.get("thread_id", self.conversation))
            options.setdefault(
                "conversation", f"{self.name} {uuid.uuid5(uuid.NAMESPACE_OID, thread)}"
            )
        return options

    def _reply(self, result: Result) -> tuple[str, dict[str, Any]]:
        parts = [(result.stdout + result.stderr).rstrip("\n")]
        if not result.ok:
            parts.append(_report.failure(result))
        if result.value is not None:
            parts.append(f"Value: {encode(result.value, 'the value').decode()}")
        if result.files:
            parts.append(f"Files: {', '.join(file.path for file in result.files)}")
        parts = [_report.shorten(part, self.max_output_length) for part in parts if part]
        return "\n".join(parts + _report.notes(result)) or "It printed nothing.", result.raw


def _runnable(code: str) -> str:
    """A model's NUL is the program's error, and no reason to end the agent."""
    return "raise SyntaxError('the program has a NUL character')" if "\0" in code else code
