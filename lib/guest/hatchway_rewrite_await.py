"""Finds the calls whose results a program means to await, and rewrites them.

A tool's function returns its value. Only a call whose result goes nowhere but to `await` or to
asyncio is deferred, and only if it turns out to be a tool's. Any other runs where it stands, and
its value may still be awaited. So what this analysis misses loses concurrency, but no call.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from typing import Any

from hatchway_rewrite import parse_at

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp

# asyncio's functions, and what in hatchway_awaited prepares their first argument.
_TAKERS = {
    "gather": "one",
    "create_task": "one",
    "ensure_future": "one",
    "run_coroutine_threadsafe": "one",
    "shield": "one",
    "wait_for": "one",
    "run": "main",
    "as_completed": "each",
    "wait": "tasks",
}
# Of loops and task groups. Whose method it is shows only when it is called.
_METHODS = "create_task", "run_until_complete"

_Variable = tuple[ast.AST, str]


def _wrap(helper: str, node: Any) -> Any:
    call = parse_at(f"__import__('hatchway_awaited').{helper}()", node)[0].value
    call.args.append(node)
    return call


class _Names:
    """Which uses of a name are of the same variable."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.nodes = list(ast.walk(tree))
        self.parents: dict[ast.AST, Any] = {
            child: node for node in self.nodes for child in ast.iter_child_nodes(node)
        }
        self.shared = {
            name
            for node in self.nodes
            if isinstance(node, (ast.Global, ast.Nonlocal))
            for name in node.names
        }
        self.stores: dict[_Variable, list[ast.AST]] = {}
        for node in self.nodes:
            if name := self._bound_by(node):
                self.stores.setdefault((self.scope(node), name), []).append(node)
        self.loads: dict[_Variable, list[ast.Name]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self.loads.setdefault(self.variable(node), []).append(node)

    @staticmethod
    def _bound_by(node: ast.AST) -> str | None:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            return node.id
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            return node.name
        return node.arg if isinstance(node, ast.arg) else None

    def scope(self, node: ast.AST) -> ast.AST:
        while node is not self.tree:
            node = self.parents[node]
            if isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
                break
        return node

    def variable(self, name: ast.Name) -> _Variable:
        scope = self.scope(name)
        while scope is not self.tree and (scope, name.id) not in self.stores:
            scope = self.scope(scope)
        return scope, name.id

    def is_in_function(self, node: ast.AST) -> bool:
        while node is not self.tree and not isinstance(node, _FUNCTIONS):
            node = self.scope(node)
        return node is not self.tree


class _Flow:
    """Follows awaited values backwards, through collections and variables, to their calls."""

    def __init__(self, names: _Names) -> None:
        self.names = names
        self.calls: set[ast.Call] = set()
        self.maps: set[ast.Call] = set()
        self.awaited: set[ast.Name] = set()

    def one(self, node: Any) -> None:
        """`node` is awaited."""
        if isinstance(node, ast.Call):
            self.calls.add(node)
        elif isinstance(node, ast.IfExp):
            self.one(node.body)
            self.one(node.orelse)
        elif isinstance(node, (ast.Starred, ast.Subscript)):
            self.many(node.value)
        elif isinstance(node, ast.Name):
            self._follow(node, self.one)

    def many(self, node: Any) -> None:
        """What `node` holds is awaited."""
        if isinstance(node, (ast.List, ast.Tuple, ast.Set, ast.Dict)):
            for item in node.values if isinstance(node, ast.Dict) else node.elts:
                self.one(item)
        elif isinstance(node, _COMPREHENSIONS):
            self.one(node.value if isinstance(node, ast.DictComp) else node.elt)
        elif isinstance(node, ast.BinOp):
            self.many(node.left)
            self.many(node.right)
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            self.many(node.value)
        elif isinstance(node, ast.Name):
            self._follow(node, self.many)
        elif isinstance(node, ast.Call):
            function = getattr(node.func, "id", None)
            if isinstance(node.func, ast.Attribute) and node.func.attr == "values":
                self.many(node.func.value)
            elif function in ("list", "tuple", "set") and node.args:
                self.many(node.args[0])
            elif function == "map" and node.args and not isinstance(node.args[0], ast.Starred):
                self.maps.add(node)

    def _follow(self, name: ast.Name, mark: Callable[[Any], None]) -> None:
        if name in self.awaited or name.id in self.names.shared:
            return
        self.awaited.add(name)
        variable = self.names.variable(name)
        stores = self.names.stores.get(variable, [])
        others = [load for load in self.names.loads[variable] if load not in self.awaited]
        if others and mark == self.one:
            return
        if not all(self._ignores_items(load, stores) for load in others):
            return
        for store in stores:
            self._mark_source(store, mark)
        for load in others:
            self._mark_addition(load)

    def _ignores_items(self, load: ast.Name, stores: list[ast.AST]) -> bool:
        parents = self.names.parents
        user = parents[load]
        values = [getattr(parents[store], "value", None) for store in stores]
        is_dict = all(isinstance(value, (ast.Dict, ast.DictComp)) for value in values)
        if isinstance(user, ast.Attribute):
            return user.attr in ("append", "add", "extend", "clear", "keys")
        if isinstance(user, ast.Subscript):
            return user.value is load and isinstance(user.ctx, ast.Store)
        if isinstance(user, ast.Call):
            function = getattr(user.func, "id", None)
            return function == "len" or (is_dict and function in ("zip", "list", "enumerate"))
        if isinstance(user, (ast.For, ast.comprehension)):
            return is_dict
        return isinstance(user, ast.UnaryOp) or getattr(user, "test", None) is load

    def _mark_addition(self, load: ast.Name) -> None:
        user = self.names.parents[load]
        outer = self.names.parents[user]
        if isinstance(user, ast.Subscript):
            self._mark_source(user, self.one)
        elif isinstance(user, ast.Attribute) and isinstance(outer, ast.Call) and outer.args:
            (self.many if user.attr == "extend" else self.one)(outer.args[0])

    def _mark_source(self, store: ast.AST, mark: Callable[[Any], None]) -> None:
        parent = self.names.parents[store]
        if isinstance(parent, ast.Assign):
            if len(parent.targets) == 1:
                mark(parent.value)
        elif isinstance(parent, ast.Tuple):
            values = getattr(getattr(self.names.parents[parent], "value", None), "elts", [])
            is_paired = len(values) == len(parent.elts)
            if is_paired and not any(isinstance(v, ast.Starred) for v in [*values, *parent.elts]):
                mark(values[parent.elts.index(store)])  # type: ignore[arg-type]
        elif isinstance(parent, (ast.AnnAssign, ast.AugAssign)):
            mark(parent.value)
        elif isinstance(parent, (ast.For, ast.comprehension)) and mark == self.one:
            self.many(parent.iter)
        elif isinstance(parent, ast.arguments) and store in parent.args:
            self._mark_arguments(self.names.parents[parent], parent.args.index(store), mark)  # type: ignore[arg-type]

    def _mark_arguments(self, function: Any, index: int, mark: Callable[[Any], None]) -> None:
        """For a function such as `async def limited(call)`, which awaits under a semaphore."""
        if not isinstance(function, ast.AsyncFunctionDef):
            return
        variable = self.names.scope(function), function.name
        if function.decorator_list or function.args.posonlyargs or self.names.stores[variable][1:]:
            return
        for load in self.names.loads.get(variable, []):
            call = self.names.parents[load]
            given = call.args[: index + 1] if getattr(call, "func", None) is load else []
            if len(given) > index and not any(isinstance(each, ast.Starred) for each in given):
                mark(given[index])


def _asyncio_names(names: _Names, namespace: dict[str, object]) -> dict[str, str]:
    """What the program, or an earlier step, calls asyncio (as "") and its functions."""
    known: dict[str, str] = {}
    if module := sys.modules.get("asyncio"):
        meanings = {id(module): ""} | {id(getattr(module, name, names)): name for name in _TAKERS}
        items = list(namespace.items())
        known = {name: meanings[id(value)] for name, value in items if id(value) in meanings}
    for node in names.nodes:
        if isinstance(node, ast.Import):
            known |= {each.asname or each.name: "" for each in node.names if each.name == "asyncio"}
        elif isinstance(node, ast.ImportFrom) and node.module == "asyncio":
            for each in node.names:
                found = _TAKERS if each.name == "*" else [each.name]
                known |= {each.asname or name: name for name in found}
    return known


def _taker(call: ast.expr, known: dict[str, str], names: _Names) -> str | None:
    """Which of asyncio's functions is called."""
    function = getattr(call, "func", None)
    root = function.value if isinstance(function, ast.Attribute) else function
    if not isinstance(root, ast.Name) or names.variable(root) in names.stores:
        return None
    meaning = known.get(root.id)
    if isinstance(function, ast.Attribute):
        meaning = function.attr if meaning == "" else None
    return meaning if meaning in _TAKERS else None


def _refuse_unawaited(names: _Names, filename: str) -> None:
    """Python would only warn of `main()` alone on a line, and the program would end well."""
    for variable, (function, *others) in names.stores.items():
        if others or not isinstance(function, ast.AsyncFunctionDef) or function.decorator_list:
            continue
        for load in [] if function.name in names.shared else names.loads.get(variable, []):
            call = names.parents[load]
            if getattr(call, "func", None) is load and isinstance(names.parents[call], ast.Expr):
                message = f"{load.id}() is async, so nothing in it would run; await it"
                raise SyntaxError(message, (filename, load.lineno, load.col_offset + 1, None))


def rewrite(tree: ast.Module, filename: str, namespace: dict[str, object]) -> None:
    names = _Names(tree)
    _refuse_unawaited(names, filename)
    flow = _Flow(names)
    known = _asyncio_names(names, namespace)
    awaits, takers, methods = [], [], []
    for node in names.nodes:
        if isinstance(node, ast.Await):
            flow.one(node.value)
            awaits.append(node)
        elif not isinstance(node, ast.Call) or not node.args:
            continue
        elif taker := _taker(node, known, names):
            takers.append((node, taker))
            for argument in node.args if taker == "gather" else node.args[:1]:
                is_many = _TAKERS[taker] in ("each", "tasks") or _is_collection(argument)
                (flow.many if is_many else flow.one)(argument)
            runs_gather = taker == "run" and _taker(node.args[0], known, names) == "gather"
            if (taker == "create_task" or runs_gather) and not names.is_in_function(node):
                vars(tree)["makes_tasks"] = True
        elif getattr(node.func, "attr", None) in _METHODS:
            flow.one(node.args[0])
            methods.append(node)

    for node in awaits:
        node.value = _wrap("one", node.value)
    for node, taker in takers:
        for index, argument in enumerate(node.args if taker == "gather" else node.args[:1]):
            if isinstance(argument, ast.Starred):
                if taker == "gather":
                    argument.value = _wrap("each", argument.value)
            elif _TAKERS[taker] != "one" or not _is_collection(argument):
                node.args[index] = _wrap(_TAKERS[taker], argument)
    for node in flow.calls:
        node.func = _wrap("defer", node.func)
    for node in methods:
        node.func = _wrap("method", node.func)
    for node in flow.maps:
        node.args[0] = _wrap("defer", node.args[0])


def _is_collection(node: ast.AST) -> bool:
    """As in `gather([a, b])`, which lacks its star and must fail as it does anywhere."""
    return isinstance(node, (ast.List, ast.Tuple, ast.Set, *_COMPREHENSIONS))
