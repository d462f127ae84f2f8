"""Refuses smolagents agents and tools that would run a model's code on the host."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ._errors import UsageError


def _is_a(value: object, module: str, name: str) -> bool:
    # Whoever made such a value has imported its module, so this one need not.
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_sandboxed(executor: object) -> bool:
    return _is_a(executor, "hatchway.smolagents", "HatchwayExecutor") or _is_a(
        executor, "smolagents.remote_executors", "RemotePythonExecutor"
    )


def members(root: Any) -> Iterator[tuple[Any, str]]:
    """A tool or an agent, and the agent's own tools and agents at any depth, each with its path."""
    waiting, seen = [(root, getattr(root, "name", None) or type(root).__name__)], set()
    while waiting:
        member, path = waiting.pop()
        if id(member) in seen:
            continue
        seen.add(id(member))
        yield member, path
        if _is_a(member, "smolagents.agents", "MultiStepAgent"):
            for name, inner in (member.tools | member.managed_agents).items():
                waiting.append((inner, f"{path}.{name}"))


def refuse_host_code(root: Any) -> None:
    for member, path in members(root):
        if _is_a(member, "smolagents.default_tools", "PythonInterpreterTool"):
            raise UsageError(f"tools: {path} would run code on the host; remove this tool")
        if hasattr(member, "python_executor") and not _is_sandboxed(member.python_executor):
            raise UsageError(
                f"tools: the agent {path} would run its code on the host; "
                "create it with executor=HatchwayExecutor(...)"
            )
