"""Rewrites what a script cannot have: `return` outside a function, and a notebook's imports."""

from __future__ import annotations

import ast
import importlib.util
from typing import Any

_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_LOOPS = ast.For, ast.AsyncFor, ast.While
_RETURNED = "__hatchway_returned__"
_STAND_INS = {
    "IPython": "hatchway_ipython",
    "IPython.display": "hatchway_display",
    "IPython.core.display": "hatchway_display",
    "nest_asyncio": "hatchway_loop",
}


def parse_at(text: str, place: ast.AST) -> Any:
    """Statements that a traceback attributes to `place`."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body


def _break_out(statements: list[Any], filename: str, *, is_in_loop: bool) -> bool:
    """Returns whether they had a `return`."""
    found = False
    for index, node in reversed(list(enumerate(statements))):
        if isinstance(node, (ast.Break, ast.Continue)) and not is_in_loop:
            # The loop that is put around the program would make it legal.
            word = type(node).__name__.lower()
            raise SyntaxError(f"'{word}' outside loop", (filename, node.lineno, 1, None))
        if isinstance(node, ast.Return):
            keep, leave = parse_at(f"{_RETURNED} = [None]\nbreak", node)
            keep.value.elts[0] = node.value or keep.value.elts[0]
            statements[index : index + 1] = keep, leave
            found = True
        elif not isinstance(node, _SCOPES):
            for block in _BLOCKS:
                is_loop = block == "body" and isinstance(node, _LOOPS)
                if _break_out(getattr(node, block, []), filename, is_in_loop=is_in_loop or is_loop):
                    found = True
                    if is_loop:
                        statements.insert(index + 1, *parse_at(f"if {_RETURNED}: break", node))
    return found


def replace_returns(tree: ast.Module, filename: str) -> None:
    """With `break`, which unlike an exception no `except` catches and no `with` rolls back on."""
    body: list[Any] = tree.body
    if isinstance(body[-1], ast.Expr):
        body[-1] = ast.copy_location(ast.Return(body[-1].value), body[-1])
    first = int(ast.get_docstring(tree) is not None)
    while isinstance(body[first], ast.ImportFrom) and body[first].module == "__future__":
        first += 1
    frame = f"{_RETURNED} = []\nwhile True: break\n(globals().pop('{_RETURNED}') or [None])[0]"
    start, loop, value = parse_at(frame, body[-1])
    statements = body[first:]
    _break_out(statements, filename, is_in_loop=False)
    loop.body[:0] = statements
    body[first:] = start, loop, value


def _is_replaced(module: str | None) -> bool:
    return module in _STAND_INS and not importlib.util.find_spec(str(module).partition(".")[0])


def replace_imports(tree: ast.Module) -> None:
    """Not through `sys.modules`, where matplotlib and pandas would take ours for the real ones."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and not node.level and _is_replaced(node.module):
            node.module = _STAND_INS[str(node.module)]
        for alias in node.names if isinstance(node, ast.Import) else ():
            if _is_replaced(alias.name):
                bound = alias.name if alias.asname else alias.name.partition(".")[0]
                alias.name, alias.asname = _STAND_INS[bound], alias.asname or bound
