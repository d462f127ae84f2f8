"""Parameters that a framework fills in, such as `ctx: RunContextWrapper`.

They say on whose behalf a tool acts, so a program may neither see nor supply them. Their types are
known by name, as this package imports no framework.
"""

from __future__ import annotations

import re
import sys
import types
import typing
from contextvars import ContextVar
from typing import Annotated, Any, get_args, get_origin

from ._errors import ToolError, UsageError
from ._hints import Shaper

# OpenAI Agents, Google ADK, Pydantic AI, LangChain.
_CONTEXTS = {"RunContextWrapper", "ToolContext", "RunContext", "ToolRuntime"}
# LangChain and LangGraph.
_OTHERS = {
    "RunnableConfig",
    "BaseRunManager",
    "BaseCallbackManager",
    "InjectedToolArg",
    "InjectedToolCallId",
    "InjectedState",
    "InjectedStore",
    "_DirectlyInjectedToolArg",
}
# Names that are too common to go by alone, each with the packages in which it counts.
_COMMON = {"Context": ("mcp", "fastmcp", "llama_index", "workflows"), "Runtime": ("langgraph",)}

ABSENT = object()

#: An adapter sets it for the time of a program.
framework = ContextVar[object]("hatchway_framework", default=None)


def framework_context() -> Any:
    """For a tool or its policy: the `context` of the code tool's Invocation, or None."""
    return framework.get()


def _names(hint: object) -> set[str]:
    """Those of the frameworks' types that `hint` is, extends, or is an instance of."""
    if isinstance(hint, str):  # it could not be resolved
        return set(re.findall(r"\w+", hint)) & {*_CONTEXTS, *_OTHERS, *_COMMON}
    kind = get_origin(hint) or hint
    return {
        base.__name__
        for base in (kind if isinstance(kind, type) else type(kind)).__mro__
        if base.__name__ in _CONTEXTS | _OTHERS
        or base.__module__.partition(".")[0] in _COMMON.get(base.__name__, ())
    }


def find(hint: Any) -> Any:
    """The part of a parameter's hint that says that a framework fills it in, or None."""
    if type(hint).__name__ == "TypeAliasType":
        return find(hint.__value__)
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        parts = tuple(part for part in parts if not isinstance(part, str))  # a description
    elif origin not in (typing.Union, types.UnionType):
        return hint if _names(hint) else None
    return next((found for part in parts if (found := find(part)) is not None), None)


class _RunContext:
    """Stands in for a framework's context, and has the run's `context` where that has its own."""

    def __init__(self, parameter: str, hint: object) -> None:
        self._parameter, self._hint = parameter, hint

    @property
    def context(self) -> Any:
        from ._callbacks import current_call  # which imports this module

        try:
            return (
                Shaper()
                .shape(next(iter(get_args(self._hint)), Any))
                .convert(current_call().context)
            )
        except (UsageError, TypeError, ValueError) as fault:
            raise UsageError(
                f"the run's context does not fit {self._parameter}: {fault}; pass one that does"
            ) from fault

    deps = context

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"{self._parameter} has no {name} outside its framework; use hatchway.current_call()"
        )


def is_context(hint: object) -> bool:
    """Whether the run has a value for it. Of the other types, a default is all that there is."""
    return bool(_names(hint) & {*_CONTEXTS, "RunnableConfig"})


def from_framework(hint: object) -> object:
    """What the framework that runs the program has for such a parameter, or ABSENT."""
    names, real = _names(hint), framework_context()
    kinds = _names(type(real))
    if names & kinds & _CONTEXTS:
        return real
    if "ToolRuntime" not in kinds:
        return ABSENT
    if "InjectedState" in names:
        state, field = real.state, getattr(hint, "field", None)
        if not field or isinstance(state, list):
            return state if field in (None, "messages") else ABSENT
        return (
            state.get(field, ABSENT) if isinstance(state, dict) else getattr(state, field, ABSENT)
        )
    if "InjectedStore" in names and real.store is not None:
        return real.store
    return call_id() if is_call_id(hint) else ABSENT


def is_call_id(hint: object) -> bool:
    return "InjectedToolCallId" in _names(hint)


def call_id() -> str:
    """Not the code tool's, which all calls of a program would share."""
    from ._callbacks import current_call  # which imports this module

    return current_call().call_id


def value_for(parameter: str, hint: object) -> object:
    """What a function gets for a parameter whose hint find() gave."""
    names = _names(hint)
    if names & {*_CONTEXTS, *_COMMON}:
        return _RunContext(parameter, hint)
    if "RunnableConfig" in names:
        module = sys.modules.get("langchain_core.runnables.config")
        return module.ensure_config() if module else {}
    raise ToolError(
        f"{parameter} is for the host to supply; "
        f'give the tool bind={{"{parameter}": "context.{parameter}"}}, or a default'
    )
