"""Edits a step's code so that it gives what smolagents' local executor would. No line moves."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

_FIRST_LINE = "exec(_smolagents, {'names': globals(), 'end': final_answer})\n"
# Compiling the module for each step would take longer than most steps do.
_LOADER = """\
import sys
if "_hatchway_smolagents" not in sys.modules:
    module = type(sys)("_hatchway_smolagents")
    exec({source!r}, vars(module))
    sys.modules[module.__name__] = module
sys.modules["_hatchway_smolagents"].begin(names, end)
"""
_KEEP = "_out.value = "
_LAST_LINE = "\n\n_out.take()"
# Longer code could nest deeply enough to overflow the stack of an older Python's parser.
_MAX_PARSED = 50_000

_NOTEBOOK_LINE = re.compile(r"^([ \t]*)[%!](?!=).*", re.MULTILINE)
_OUR_FRAME = re.compile(r'  File "<string>", line \d+, in final_answer\n(    .*\n)*')
_PLACE = re.compile(r'(File "<step \d+>", line )(\d+)')
_KEPT_LINE = re.compile(rf"^(.*){re.escape(_KEEP)}(.*\n)(?:[ ~^]+\n)?", re.MULTILINE)

# A line from 1, a column in bytes, the same for its end, and the text that takes its place.
_Edit = tuple[int, int, int, int, str]


@functools.cache
def variables() -> dict[str, str]:
    """Those that a prepared step needs."""
    source = resources.files("hatchway").joinpath("_smolagents_guest.py").read_text("utf-8")
    return {"_smolagents": _LOADER.format(source=source)}


def _parse(code: str) -> list[ast.stmt]:
    if len(code) <= _MAX_PARSED:
        for text in code, _NOTEBOOK_LINE.sub(r"\1pass", code):
            try:
                return ast.parse(text).body
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue
    return []  # the sandbox will say what is wrong


def _keep(statement: ast.stmt) -> Iterator[_Edit]:
    """The local executor gives the value of these statements, and None for most others."""
    start = statement.lineno, statement.col_offset
    end = statement.end_lineno or 0, statement.end_col_offset or 0
    if isinstance(statement, (ast.Assign, ast.Expr)):
        yield *start, *start, _KEEP
    elif isinstance(statement, (ast.AugAssign, ast.AnnAssign)) and statement.value:
        # The target is read again, which must have no effect.
        plain = ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.expr_context
        if all(isinstance(node, plain) for node in ast.walk(statement.target)):
            yield *end, *end, f"; {_KEEP}{ast.unparse(statement.target)}"
    elif isinstance(statement, (ast.If, ast.For)):
        for inner in *statement.body, *statement.orelse:
            yield from _keep(inner)


def prepare(code: str) -> str:
    """Adds one line before it."""
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    body = _parse(code)
    try:
        edits = list(_keep(body[-1])) if body and not isinstance(body[-1], ast.Expr) else []
    except RecursionError:
        edits = []
    first, last = _FIRST_LINE, _LAST_LINE if edits else ""
    for node in body:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":  # these come first
            first = f"{ast.unparse(node)}; {first}"
            end = node.end_lineno or 0, node.end_col_offset or 0
            blank = "(None" + "\n" * (end[0] - node.lineno) + ")"
            edits.append((node.lineno, node.col_offset, *end, blank))
    text = code.encode()
    starts = [0, 0, *(found.end() for found in re.finditer(b"\n", text))]
    for line, column, end_line, end_column, new in sorted(edits, reverse=True):
        text = text[: starts[line] + column] + new.encode() + text[starts[end_line] + end_column :]
    return first + text.decode() + last


def arguments_of(answer: object) -> tuple[list[Any], dict[str, Any]]:
    """Those of final_answer. A program may also reach the sandbox's own, as by importing it."""
    match answer:
        case {"_arguments": list(arguments), "_keywords": dict(keywords)}:
            return arguments, {str(key): value for key, value in keywords.items()}
    return [answer], {}


def as_written(traceback: str) -> str:
    """Takes what prepare() has added out of a traceback."""
    traceback = _OUR_FRAME.sub("", traceback)
    traceback = re.sub(rf"; {re.escape(_KEEP)}.*", "", traceback)
    traceback = _KEPT_LINE.sub(r"\1\2", traceback).replace(_KEEP, "")
    return _PLACE.sub(lambda at: f"{at[1]}{int(at[2]) - 1}", traceback)
