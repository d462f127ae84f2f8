"""The tools as functions, which a program finds among its globals."""

from __future__ import annotations

from hatchway_calls import EXCEPTIONS
from hatchway_modules import modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Tools:
    def __init__(self, call: Callable[[str, Any], Any]) -> None:
        def call_tool(name: str, arguments: dict[str, Any] | None = None, **named: Any) -> Any:
            """Calls any tool by its exact name."""
            return call(name, {**(arguments or {}), **named} if named else arguments)

        call_tool.__module__, call_tool.__qualname__ = "__main__", "call_tool"  # for pickle
        self.call_tool = call_tool
        self._made: tuple[list[Any], dict[str, object]] = [], {}

    def globals(self, tools: list[Any], final_answer: object) -> dict[str, object]:
        """All that a step starts with. It may also import them."""
        own: dict[str, object] = {exception.__name__: exception for exception in EXCEPTIONS}
        own.update(call_tool=self.call_tool, final_answer=final_answer)
        functions = self.functions(tools)
        modules.begin_step(tools, functions, own)
        return {**functions, **own}

    def functions(self, tools: list[Any]) -> dict[str, object]:
        """A session's steps mostly have the same tools."""
        if tools != self._made[0]:
            self._made = tools, self._make(tools)
        return self._made[1]

    def _make(self, tools: list[Any]) -> dict[str, object]:
        stubs: dict[str, Any] = {}
        source = "".join(f"def {tool['function']}{tool['signature']}: ...\n" for tool in tools)
        exec(source, stubs)  # inherits this module's postponed annotations
        return {tool["function"]: self._function(tool, stubs[tool["function"]]) for tool in tools}

    def _function(self, tool: Any, stub: Any) -> object:
        """The stub only shows the signature. The host judges arguments, so that faults count."""
        keys = {argument["name"]: argument["key"] for argument in tool["arguments"]}
        optional = {argument["key"] for argument in tool["arguments"] if argument["omit_none"]}

        def function(*args: object, **kwargs: object) -> object:
            if len(args) > len(keys):
                raise TypeError(
                    f"{stub.__name__}() takes {len(keys)} positional arguments "
                    f"but {len(args)} were given"
                )
            given = dict(zip(keys.values(), args))
            for name, value in kwargs.items():
                key = keys.get(name, name)
                if key in given:
                    raise TypeError(f"{stub.__name__}() got multiple values for argument '{name}'")
                given[key] = value
            arguments = {k: v for k, v in given.items() if v is not None or k not in optional}
            return self.call_tool(tool["name"], arguments)

        function.__name__ = function.__qualname__ = stub.__name__
        function.__module__ = "__main__"  # where pickle, and so multiprocessing, looks for it
        function.__doc__ = tool["doc"]
        function.__annotations__ = stub.__annotations__
        function.__dict__["__wrapped__"] = stub
        return function
