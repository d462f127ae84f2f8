"""The Python package without a sandbox: schemas, conversions, values and settings."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NotRequired, Optional, TypedDict, TypeVar

import pytest

from hatchway import Approval, Hatchway, ToolError, UsageError, current_call, tool
from hatchway._docstrings import Docstring, parse
from hatchway._tools import implement
from hatchway._values import decode, encode


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Line(TypedDict):
    size: Size
    note: NotRequired[str]


@dataclasses.dataclass
class Tree:
    day: datetime.date
    children: list[Tree] = dataclasses.field(default_factory=list)


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("HATCHWAY_STATE_DIR", str(tmp_path / "state"))


def taking(hint):
    def take(x):
        return x

    take.__annotations__ = {"x": hint}
    return take


DAY = datetime.date(2030, 1, 2)
NOON = datetime.datetime(2030, 1, 2, 12, tzinfo=datetime.UTC)
HINTS = [
    (int, "int", "1.0", 1),
    (int, "int", "1e23", 10**23),
    (float, "float", "890", 890.0),
    (float, "float", str(2**53 + 1), 2**53 + 1),
    (Decimal, "Decimal", "0.1", Decimal("0.1")),
    (Decimal, "Decimal", "100.000000000000000001", Decimal("100.000000000000000001")),
    (Optional[Size], 'Literal["s", "l"] | None', '"l"', Size.LARGE),  # noqa: UP045
    (Size | None, 'Literal["s", "l"] | None', "null", None),
    (int | float, "float", "1.0", 1.0),
    (Literal[1, True], "Literal[1, True]", "true", True),
    (list[Size], 'list[Literal["s", "l"]]', '["s"]', [Size.SMALL]),
    (set[int], "list[int]", "[1, 1]", {1}),
    (tuple[int, Path], None, '[1, "a"]', (1, Path("a"))),
    (dict[int, float], "dict[int, Any]", '{"1": 2}', {1: 2.0}),
    (datetime.datetime, "datetime", '"2030-01-02T12:00:00Z"', NOON),
    (uuid.UUID, "str", f'"{uuid.UUID(int=1)}"', uuid.UUID(int=1)),
    (Annotated[int, "How many.", {"minimum": 1}], "int", "2", 2),
    (Line, "dict", '{"size": "s"}', {"size": Size.SMALL}),
    (Line | Tree, "dict", '{"day": "2030-01-02"}', Tree(DAY)),
    (
        Tree,
        "dict",
        '{"day":"2030-01-02","children":[{"day":"2030-01-02"}]}',
        Tree(DAY, [Tree(DAY)]),
    ),
    (Any, None, "[1.0]", [1.0]),
]


@pytest.mark.parametrize(("hint", "shown", "given", "received"), HINTS, ids=lambda x: str(x)[:30])
def test_a_hint_becomes_a_schema_and_its_argument_comes_back(hint, shown, given, received):
    with Hatchway([taking(hint)]) as hw:
        (info,) = hw.tools()
    assert info.signature.startswith(f"(x: {shown})" if shown else "(x")
    assert repr(implement(taking(hint)).call({"x": decode(given.encode())})) == repr(received)


@pytest.mark.parametrize(
    ("hint", "given"), [(datetime.date, '"soon"'), (float, "1e999"), (int, "1e999999999")]
)
def test_an_argument_that_cannot_be_converted_is_named(hint, given):
    with pytest.raises(ToolError, match=r"^x: "):
        implement(taking(hint)).call({"x": decode(given.encode())})


def test_a_whole_definition():
    @tool(effect="read", cost=2)
    def find(line: Line, /, limit: int = 5, *, size: Size = Size.SMALL) -> list[str]:
        """Find things.

        Args:
            limit: The most.
        """
        return [line, limit, size]

    made, sizes = implement(find), {"enum": ["s", "l"]}
    members = {"size": sizes, "note": {"type": "string"}}
    assert made.definition == {
        "description": "Find things.",
        "effect": "read",
        "cost": 2,
        "parameters": {
            "type": "object",
            "properties": {
                "line": {"type": "object", "properties": members, "required": ["size"]},
                "limit": {"type": "integer", "default": 5, "description": "The most."},
                "size": {**sizes, "default": "s"},
            },
            "required": ["line"],
        },
        "returns": {"type": "array", "items": {"type": "string"}},
    }
    assert made.call({"line": {"size": "l"}}) == [{"size": Size.LARGE}, 5, Size.SMALL]
    assert (find.__name__, find(1)) == ("find", [1, 5, Size.SMALL])


def test_methods_serve_and_what_partial_fixed_stays_hidden():
    class Shop:
        @tool(effect="read")
        def stock(self, item: str):
            return self, item

    def query(text: str, tenant: str, **more: int):
        return tenant

    shop, fixed = Shop(), implement(functools.partial(query, tenant="acme"))
    assert implement(shop.stock).call({"item": "tea"}) == (shop, "tea")
    assert "acme" not in str(fixed.definition)
    assert fixed.call({"text": "", "page": 1}) == "acme"
    with pytest.raises(ToolError, match="tenant"):
        fixed.call({"text": "", "tenant": 1})


Deps = TypeVar("Deps")


@dataclasses.dataclass
class RunContextWrapper(Generic[Deps]):
    context: Deps


class OurContext(RunContextWrapper[Deps]): ...


RunContext = dataclasses.make_dataclass("RunContext", ["deps"])
McpContext = type("Context", (), {"__module__": "mcp.server.fastmcp"})


@pytest.mark.parametrize(
    "hint",
    [
        RunContextWrapper,
        RunContextWrapper[Line],
        OurContext[Line] | None,
        Annotated[RunContext, "The context."],
        McpContext,
        "unimported.RunContext[Unknown]",
    ],
    ids=str,
)
def test_a_frameworks_context_is_hidden(hint):
    def orders(ctx, /, city: str, **more):
        return city

    orders.__annotations__["ctx"] = hint
    made = implement(orders)
    assert list(made.definition["parameters"]["properties"]) == ["city"]
    assert made.call({"city": "Oslo"}) == "Oslo"
    with pytest.raises(ToolError, match="ctx"):
        made.call({"city": "Oslo", "ctx": {"context": {"user": "bob"}}})


def test_a_context_of_the_users_own_is_an_argument():
    made = implement(taking(dataclasses.make_dataclass("Context", [("topic", str)])))
    assert made.call({"x": {"topic": "tea"}}).topic == "tea"


def test_a_wrapped_tool_keeps_its_effect():
    @tool(effect="irreversible")
    def pay(amount: int, tenant: str): ...

    for wrapped in functools.cache(pay), functools.partial(pay, tenant="a"), tool(pay, cost=2):
        made = implement(wrapped)
        assert (made.name, made.definition["effect"]) == ("pay", "irreversible")
        assert made.definition["parameters"]["properties"]["amount"] == {"type": "integer"}


DOCSTRINGS = {
    "google": "Pay.\n\nArgs:\n    to (str): Whom\n        to pay.\n    n: Sum: cents.\n\n"
    "Returns:\n    An id.",
    "numpy": "Pay.\n\nParameters\n----------\nto : str\n    Whom\n    to pay.\nn\n    Sum: cents.\n"
    "\nReturns\n-------\nstr\n    An id.",
    "sphinx": "Pay.\n\n:param str to: Whom\n    to pay.\n:param n: Sum: cents.\n:type n: int\n"
    ":returns: An id.\n:rtype: str",
}


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_docstrings(style):
    wanted = Docstring("Pay.", {"to": "Whom to pay.", "n": "Sum: cents."}, "An id.")
    assert parse(DOCSTRINGS[style]) == wanted


def test_values_are_exact_and_bounded():
    assert decode(encode([-(7**20000), 1.0, 0.1 + 0.2], "")) == [-(7**20000), 1.0, 0.1 + 0.2]
    assert decode(b"9" * 200_000) == Decimal("9" * 200_000)
    rich = {DAY: Decimal("19.90"), 1: {Size.SMALL}}
    assert encode(rich, "") == b'{"2030-01-02":19.90,"1":["s"]}'
    loop = []
    loop.append(loop)
    for bad in float("nan"), Decimal("inf"), b"", loop, "\ud800":
        with pytest.raises(UsageError, match=r"^it: "):
            encode(bad, "it")


MISTAKES = [
    ({"sandbox": {"memroy": "1g"}}, "did you mean 'memory'"),
    ({"sandbx": {"memory": "1g"}}, "did you mean 'sandbox'"),
    ({"config": "absent.yaml"}, "absent.yaml"),
    ({"approval": Approval(tools=["absent"])}, "absent"),
    ({"tools": [tool(taking(int), effect="harmless")]}, "effect"),
    ({"tools": [tool(taking(int), efect="read")]}, "did you mean 'effect'"),
    ({"tools": [taking(int), taking(str)]}, "take"),
    ({"tools": [taking(Callable)]}, "parameter x of take.*parameters="),
    ({"tools": [taking("Absent")]}, "parameter x of take.*Absent"),
    ({"tools": [lambda: 1]}, "needs a name"),
    ({"tools": [42]}, "no function"),
    ({"tools": taking(int)}, "list"),
]


@pytest.mark.parametrize(("settings", "words"), MISTAKES, ids=[words for _, words in MISTAKES])
def test_a_mistake_is_named(settings, words):
    with pytest.raises(UsageError, match=words):
        Hatchway(**settings)


def test_a_file_and_keywords_combine_and_bad_calls_run_nothing(tmp_path):
    config = tmp_path / "réglages.yaml"
    config.write_text("tools: {date: {command: date, effect: read}}")
    tools = {"one": lambda: 1, "id": {"command": ["id"]}}
    with Hatchway(tools, config=config, effects={"date": "irreversible"}) as hw:
        effects = {info.name: info.effect for info in hw.tools()}
        assert effects == {"date": "irreversible", "id": "write", "one": "write"}
        with pytest.raises(UsageError, match="NUL"):
            hw.run("1\0 + 1")
        with pytest.raises(UsageError, match="goes under 'limits'"):
            hw.run("1", timeout=3)
        with pytest.raises(UsageError, match="did you mean 'caller'"):
            hw.run("1", calller="ada")
        with pytest.raises(TypeError, match="Path"):
            hw.run("1", inputs={"notes.txt": "some text"})
    with pytest.raises(UsageError, match="tool"):
        current_call()
