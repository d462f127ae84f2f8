"""Compiles and runs a program's text. One that is plain Python is compiled as it stands."""

from __future__ import annotations

import _ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RUNNER_FILES = "<hatchway>/"
#: The frame that gives a call in another thread the line on which the program made it.
CALL_FRAME = "<call>"
_IS_COROUTINE = 0x80

#: Each step's text, by its file name.
sources: dict[str, str] = {}


def remember(filename: str, text: str) -> str:
    source = sources[filename] = text.replace("\r\n", "\n").replace("\r", "\n")
    if hasattr(sys.modules.get("linecache"), "cache"):
        share_lines(sys.modules["linecache"], [filename])
    return source


def share_lines(linecache: Any, filenames: list[str] | None = None) -> None:
    """For tracebacks, warnings and `inspect`, which would look for a file."""
    for name in filenames or sources:
        lines = [line + "\n" for line in sources[name].split("\n")]
        linecache.cache[name] = (len(sources[name]), None, lines, name)


def _refuse_unused_map(statements: list[Any], filename: str, *, is_top: bool = True) -> None:
    """Written for its effects, it has none. On the last line, it is refused as the value."""
    for node in statements[:-1] if is_top and isinstance(statements[-1], _ast.Expr) else statements:
        call = node.value if isinstance(node, _ast.Expr) else None
        if isinstance(call, _ast.Call) and getattr(call.func, "id", None) == "map":
            where = (filename, node.lineno, node.col_offset + 1, None)
            raise SyntaxError("map() is lazy, so nothing in it would run; use a for loop", where)
        for part in "body", "orelse", "finalbody", "handlers":
            _refuse_unused_map(getattr(node, part, []), filename, is_top=False)


def _returns(statements: list[Any]) -> bool:
    for node in statements:
        if isinstance(node, _ast.Return):
            return True
        if not isinstance(node, (_ast.FunctionDef, _ast.AsyncFunctionDef, _ast.ClassDef)):
            for part in "body", "orelse", "finalbody", "handlers", "cases":
                if _returns(getattr(node, part, [])):
                    return True
    return False


def parse(source: str, filename: str, namespace: dict[str, object]) -> Any:
    """Gives the tree that is to run. Its nodes keep the lines that the program gave them."""
    tree: Any = None
    try:  # noqa: SIM105
        tree = compile(source, filename, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    except SyntaxError:
        pass
    if tree is None:
        from hatchway_magics import parse_cell

        tree = parse_cell(source, filename)
    if tree.body and "map(" in source:
        _refuse_unused_map(tree.body, filename)
    if "await" in source or "async" in source or "asyncio" in sys.modules:
        from hatchway_rewrite_await import rewrite

        rewrite(tree, filename, namespace)
    if "IPython" in source or "nest_asyncio" in source:
        from hatchway_rewrite import replace_imports

        replace_imports(tree)
    if "return" in source and _returns(tree.body):
        from hatchway_rewrite import replace_returns

        replace_returns(tree, filename)
    return tree


def evaluate(source: str, filename: str, namespace: dict[str, object]) -> object:
    """Runs a program, and returns the value of its last statement if that is an expression."""
    tree = parse(source, filename, namespace)
    flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
    parts = [compile(tree, filename, "exec", flags, dont_inherit=True)]
    if last:
        parts.append(compile(_ast.Expression(last), filename, "eval", flags, dont_inherit=True))
    if (parts[0].co_flags | parts[-1].co_flags) & _IS_COROUTINE or hasattr(tree, "makes_tasks"):
        from hatchway_loop import run

        return run(parts, namespace)
    exec(parts[0], namespace)
    return eval(parts[1], namespace) if last else None
