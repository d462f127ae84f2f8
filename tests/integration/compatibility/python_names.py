"""Prints the Python package's public names and signatures, one fact a line.

Run as a program, by a Python that has the adapters' frameworks if it is to list those.
"""

import ast
import dataclasses
import importlib
import inspect
import re
import sys
import textwrap

PROTOCOLS = "__call__", "__enter__", "__exit__", "__aenter__", "__aexit__"


def is_ours(value):
    return getattr(value, "__module__", "").startswith("hatchway")


def keywords(function, parameter):
    """Those of `**options: Unpack[Options]`."""
    found = re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation))
    return function.__globals__[found[1]].__annotations__ if found else ()


def of_function(name, function):
    yield f"{name}: {'coroutine' if inspect.iscoroutinefunction(function) else 'function'}"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, p in enumerate(parameters, 1):
        if p.kind == p.VAR_KEYWORD:
            yield from (f"{name}: keyword {key}" for key in keywords(function, p))
        elif p.kind != p.VAR_POSITIONAL:
            if p.kind != p.KEYWORD_ONLY:
                yield f"{name}: argument {position} is {p.name}"
            if p.kind != p.POSITIONAL_ONLY:
                yield f"{name}: keyword {p.name}"
            if p.default is p.empty:
                yield f"{name}: needs {p.name}"
            elif p.default is not None:
                yield f"{name}: {p.name} defaults to {p.default!r}"


def attributes(owner):
    """Its own: declared, or assigned to `self`."""
    if dataclasses.is_dataclass(owner):
        yield from (field.name for field in dataclasses.fields(owner))
    yield from (name for name in vars(owner) if not name.startswith("model_"))  # pydantic's
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(owner)))):
        is_stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_stored and ast.unparse(node.value) == "self":
            yield node.attr


def is_made_by_users(cls):
    made_by_us = "Record", "Session", "CallInfo", "Tool", "Exception"
    return not any(base.__name__ in made_by_us for base in cls.__mro__)


def of_class(name, cls):
    for base in cls.__mro__[1:]:
        is_public = base.__name__ in sys.modules["hatchway"].__all__
        if is_public or (base.__module__ == "builtins" and issubclass(base, Exception)):
            yield f"{name}: derives from {base.__name__}"
    if is_made_by_users(cls):
        yield from of_function(name, cls.__init__)
    for member in {m for base in filter(is_ours, cls.__mro__) for m in attributes(base)}:
        if not member.startswith("_") or member in PROTOCOLS:
            yield f"{name}.{member}"
            value = inspect.getattr_static(cls, member, None)
            if inspect.isfunction(value) and member not in PROTOCOLS:
                yield from of_function(f"{name}.{member}", value)


def of_module(path):
    module = importlib.import_module(path)
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == path]
    for name in getattr(module, "__all__", [n for n in own if not n.startswith("_")]):
        value = getattr(module, name)
        yield f"{path}.{name}"
        yield from (of_class if inspect.isclass(value) else of_function)(f"{path}.{name}", value)


if __name__ == "__main__":
    print(*sorted({fact for path in sys.argv[1:] for fact in of_module(path)}), sep="\n")
