"""Gives a process of the `spawn` or `forkserver` context the program's definitions.

On a host it would run the program's file again, and so repeat any call outside the guard for
`__main__`. Here it gets the imports, functions and classes, and the variables that those name.
"""

from __future__ import annotations

import ast
import dis
import inspect
import io
import marshal
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

import hatchway_repeatable as repeatable
import hatchway_source
from hatchway_modules import modules

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"

#: In a process that was itself spawned, what it was given.
inherited: dict[str, Any] | None = None
_parsed: dict[tuple[str, str], list[_Statement]] = {}


def _module_level(statements: list[Any]) -> Iterator[Any]:
    for node in statements:
        yield node
        if not isinstance(node, _DEFINITIONS):
            for block in _BLOCKS:
                yield from _module_level(getattr(node, block, []))


def _globals_of(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _globals_of(constant)


class _Statement:
    def __init__(self, node: Any, filename: str, flags: int, *, is_top: bool) -> None:
        self.node, self.filename, self.is_top = node, filename, is_top
        self.code = compile(ast.Module([node], []), filename, "exec", flags, dont_inherit=True)
        self.uses = set(_globals_of(self.code))
        self.is_definition = isinstance(node, _DEFINITIONS)
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self.binds = {node.name} if self.is_definition else stored

    def holds(self, code: types.CodeType) -> bool:
        first = min(each.lineno for each in (self.node, *getattr(self.node, "decorator_list", ())))
        is_within = first <= code.co_firstlineno <= self.node.end_lineno
        return is_within and code.co_filename == self.filename

    def may_repeat(self, value: object) -> bool:
        """A host would not run what is under `if __name__`. Opening a file may empty it."""
        if self.is_definition or _is_own_class(value) or isinstance(value, types.FunctionType):
            return True
        return self.is_top and not isinstance(value, io.IOBase)


def _statements(filename: str, source: str, namespace: dict[str, Any]) -> list[_Statement]:
    if (filename, source) not in _parsed:
        try:
            body = hatchway_source.parse(source, filename, namespace).body
        except SyntaxError:  # that step never ran
            body = []
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        for node in body:
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                for alias in node.names:
                    flags |= getattr(__import__("__future__"), alias.name).compiler_flag
        kinds = (*_DEFINITIONS, ast.Assign, ast.AnnAssign)
        nodes = [node for node in _module_level(body) if isinstance(node, kinds)]
        try:
            made = [_Statement(node, filename, flags, is_top=node in body) for node in nodes]
        except SyntaxError:
            made = []
        _parsed[filename, source] = made
    return _parsed[filename, source]


def _origin(name: str, value: Any, statements: list[_Statement]) -> _Statement | None:
    """Of several that bind the name, the one with the value's code, or else the last."""
    found = [statement for statement in statements if name in statement.binds]
    members = vars(value).values() if isinstance(value, type) else [value]
    functions = [inspect.unwrap(each) for each in members if isinstance(each, types.FunctionType)]
    exact = [s for s in found if any(s.holds(function.__code__) for function in functions)]
    return (exact or found)[-1] if found else None


def _recipes(namespace: dict[str, Any], own: set[str]) -> list[tuple[str, str, Any]]:
    """How to make each name again, in the order in which the program first bound them."""
    texts = list(hatchway_source.sources.items())
    statements = [each for name, text in texts for each in _statements(name, text, namespace)]
    recipes: dict[str, tuple[str, Any]] = {}
    wanted = [name for each in statements if each.is_definition for name in each.binds]
    wanted += [name for name, value in namespace.items() if _is_own_class(value)]
    while wanted:
        name = wanted.pop()
        if name in recipes or name not in namespace or name.startswith("__"):
            continue
        value = namespace[name]
        origin = _origin(name, value, statements)
        if name in own and not origin:  # the child makes its own tools
            continue
        recipe: tuple[str, Any] | None = None
        if type(value) is types.ModuleType:
            prefix = value.__name__ + "."
            used = {n for s in statements if name in s.uses for n in _attributes(s.node)}
            inner = [
                m for m in list(sys.modules) if m.startswith(prefix) and m.split(".")[-1] in used
            ]
            recipe = "module", [value.__name__, *inner]
        elif not (origin and (_is_own_class(value) or (origin.is_definition and callable(value)))):
            recipe = _pickled(value)
        if not recipe and origin and origin.may_repeat(value):
            recipe = "code", marshal.dumps(origin.code)
            wanted += origin.uses
        if recipe:
            recipes[name] = recipe
    return [(name, *recipes[name]) for name in namespace if name in recipes]


def _attributes(node: ast.AST) -> set[str]:
    return {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}


def _is_own_class(value: object) -> bool:
    return isinstance(value, type) and value.__module__ == "__main__"


def _pickled(value: object) -> tuple[str, bytes] | None:
    try:
        return "pickle", pickle.dumps(value)
    except Exception:  # such as a lock or a connection, which the child makes for itself
        return None


class _Bootstrap:
    """Runs hatchway_spawned in the child, as that unpickles what it is sent first."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    def __reduce__(self) -> Any:
        text = "import marshal; exec(marshal.loads(state['modules']['hatchway_spawned']))"
        return exec, (text, {"__name__": "hatchway_spawned", "state": self.state})


def _state(context: dict[str, Any]) -> dict[str, Any]:
    loader: Any = __spec__.loader
    if not loader.compiled:
        loader.compile_all()
    namespace = dict(vars(sys.modules["__main__"]))
    return {
        "modules": {name: bytes(code) for name, code in loader.compiled.items()},
        "setup": context["setup"],
        "step": {key: context["step"][key] for key in ("step", "filename", "tools")},
        "sources": hatchway_source.sources,
        "file": namespace.get("__file__"),
        "recipes": _recipes(namespace, {*modules.paths, *modules.own}),
    }


def patch(spawn: Any, context: dict[str, Any]) -> None:
    real = spawn.get_preparation_data

    def get_preparation_data(name: str) -> Any:
        data = real(name)
        data.pop("init_main_from_path", None)
        if name != "ignore":  # the fork server's own, of which it takes only the path
            data["hatchway"] = _Bootstrap(inherited or _state(context))
            repeatable.note_process()
        return data

    spawn.get_preparation_data = get_preparation_data
