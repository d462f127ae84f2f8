"""Type hints as JSON Schema, and the way back from JSON to the hinted type.

The gate validates. A converter checks only enough to tell the members of a union apart.
"""

from __future__ import annotations

import dataclasses
import datetime
import enum
import math
import pathlib
import re
import types
import typing
import uuid
from collections import abc
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from . import _data_hints, _incoming
from ._codec import scalars
from ._codec.notes import Noted, bare
from ._errors import UsageError
from ._values import MAX_INT_DIGITS, decode, encode

Schema = dict[str, Any]


class Shape(NamedTuple):
    schema: Schema
    convert: Callable[[Any], Any]


def _expect(value: Any, *kinds: type) -> Any:
    """The members of a list or dict keep their notes."""
    value = value.members if isinstance(value, Noted) else value
    if type(value) not in kinds:
        raise TypeError(f"expected {kinds[0].__name__}, not {type(value).__name__}")
    return value


def _to_decimal(value: Any) -> Decimal:
    note = value.note if isinstance(value, Noted) else {}
    return scalars.read_decimal(_expect(value, Decimal, int, float), note)


def _to_int(value: Any) -> int:
    value = bare(value)
    if type(value) is int:
        return value
    exact = _to_decimal(value)  # JSON Schema counts 1.0 and 1e3 as integers
    if not exact.is_finite() or exact.adjusted() >= MAX_INT_DIGITS or exact != int(exact):
        raise ValueError(f"expected an integer of under {MAX_INT_DIGITS} digits")
    return int(exact)


def _to_float(value: Any) -> float:
    value = bare(value)
    near = float(_expect(value, float, int, Decimal))
    if not math.isfinite(near):
        raise ValueError("too large for a float")
    # An int is a float to a type checker, so one that a float would round stays as it is.
    return value if type(value) is int and near != value else near


def _text(parse: Callable[[str], object], **keywords: str) -> Shape:
    return Shape({"type": "string", **keywords}, lambda value: parse(_expect(value, str)))


def _zoned(parse: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: parse(text.replace("Z", "+00:00"))  # Python 3.10 does not read Z


def _noted(kind: str, shape: Shape) -> Shape:
    """A note has the zone, and nanoseconds. Without one that fits, the JSON alone decides."""

    def convert(value: Any) -> Any:
        if isinstance(value, Noted) and value.note.get("is") == kind:
            built = _incoming.current().attempt(value)
            if built is not value:
                return built
        return shape.convert(value)

    return _named(kind, Shape(shape.schema, convert))


def _named(name: str, shape: Shape) -> Shape:
    """Signatures show the name, since the program has that type too."""
    return Shape({**shape.schema, "x-python": name}, shape.convert)


def _to_datetime(text: str) -> object:
    if re.search(r"[.,]\d{6}0*[1-9]", text):
        raise ValueError("a datetime holds no nanoseconds; round it to microseconds")
    return _zoned(datetime.datetime.fromisoformat)(text)


ANYTHING = Shape({}, lambda value: _incoming.current().untyped(value))

_SCALARS: dict[object, Shape] = {
    Any: ANYTHING,
    object: ANYTHING,
    type(None): Shape({"type": "null"}, lambda value: _expect(value, type(None))),
    bool: Shape({"type": "boolean"}, lambda value: _expect(value, bool)),
    int: Shape({"type": "integer"}, _to_int),
    float: Shape({"type": "number"}, _to_float),
    Decimal: _named("Decimal", Shape({"type": "number"}, _to_decimal)),
    str: _text(str),
    pathlib.Path: _text(pathlib.Path),
    uuid.UUID: _text(uuid.UUID, format="uuid"),
    datetime.date: _named("date", _text(datetime.date.fromisoformat, format="date")),
    datetime.time: _named("time", _text(_zoned(datetime.time.fromisoformat), format="time")),
    datetime.datetime: _noted("datetime", _text(_to_datetime, format="date-time")),
    datetime.timedelta: _noted(
        "timedelta",
        Shape({"type": "number"}, lambda value: datetime.timedelta(seconds=_to_float(value))),
    ),
}

_COLLECTIONS: dict[object, type] = {
    list: list,
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Collection: list,
    abc.Iterable: list,
    set: set,
    abc.Set: set,
    frozenset: frozenset,
}


def _plain(value: object) -> Any:
    return decode(encode(value, "a type hint"))


def with_default(schema: Schema, default: object) -> Schema:
    try:
        return {**schema, "default": _plain(default)}
    except UsageError:  # a sentinel, which the function still gets
        return schema


def _choice(options: list[Any]) -> Shape:
    values = _plain(options)

    def convert(value: Any) -> Any:
        value = bare(value)
        for option, plain in zip(options, values, strict=True):
            if plain == value and isinstance(plain, bool) == isinstance(value, bool):
                return option
        raise ValueError(f"expected one of {values}")

    return Shape({"enum": values}, convert)


def _is_typed_dict(hint: object) -> bool:
    return isinstance(hint, type) and hasattr(hint, "__required_keys__")


def _is_for_pydantic(note: object) -> bool:
    return type(note).__module__.startswith(("pydantic", "annotated_types"))


def _marker(hint: object) -> str:
    """By name, because these may come from typing_extensions."""
    name = getattr(get_origin(hint), "_name", "")
    return name if name in ("Required", "NotRequired", "ReadOnly") else ""


class Shaper:
    """Shapes the hints of one schema, and collects the `$defs` that they refer to."""

    def __init__(self, mode: Literal["validation", "serialization"] = "validation") -> None:
        self._mode = mode
        self._definitions: dict[str, Schema] = {}
        self._named: dict[object, Shape] = {}
        self._recursive: set[object] = set()

    def finish(self, schema: Schema) -> Schema:
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def shape(self, hint: Any) -> Shape:
        hint = type(None) if hint is None else hint
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin is Annotated:
            return self._annotated(hint, *arguments)
        if origin is Literal:
            return _choice(list(arguments))
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments)
        if origin in _SCALARS:
            return _SCALARS[origin]
        if found := _data_hints.find(origin, arguments, is_result=self._mode == "serialization"):
            return Shape(*found)
        if origin in _COLLECTIONS:
            return self._collection(_COLLECTIONS[origin], *arguments)
        if origin is tuple:
            return self._tuple(arguments)
        if origin in (dict, Mapping, abc.MutableMapping):
            return self._mapping(*arguments)
        return self.shape(arguments[0]) if _marker(hint) else self._declared(origin)

    def _declared(self, hint: Any) -> Shape:
        if isinstance(hint, type) and issubclass(hint, enum.Enum):
            return _choice(list(hint))
        if hasattr(hint, "__get_pydantic_core_schema__") or hasattr(hint, "__pydantic_validator__"):
            return self._pydantic(hint)
        if dataclasses.is_dataclass(hint):
            return self._once(hint, self._dataclass)
        if _is_typed_dict(hint):
            return self._once(hint, self._typed_dict)
        if isinstance(hint, typing.NewType):
            return self.shape(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return self._once(hint, lambda alias: self.shape(alias.__value__))
        if isinstance(hint, typing.TypeVar):
            return self.shape(hint.__bound__ or Any)
        raise UsageError(f"{getattr(hint, '__name__', hint)} has no JSON form")

    def _once(self, hint: Any, build: Callable[[Any], Shape]) -> Shape:
        """Builds a named type in place, and under `$defs` too if it contains itself."""
        if hint in self._named:
            self._recursive.add(hint)
            return self._named[hint]
        name = f"{hint.__name__}{len(self._named)}"
        self._named[hint] = Shape({"$ref": f"#/$defs/{name}"}, lambda value: built.convert(value))
        built = build(hint)
        if hint in self._recursive:
            self._definitions[name] = built.schema
        else:
            del self._named[hint]
        return built

    def _annotated(self, whole: object, hint: object, *notes: object) -> Shape:
        constrained = any(map(_is_for_pydantic, notes))
        schema, convert = self._pydantic(whole) if constrained else self.shape(hint)
        for note in notes:
            if isinstance(note, (str, Mapping)):
                schema = {**schema, **({"description": note} if isinstance(note, str) else note)}
        return Shape(schema, convert)

    def _pydantic(self, hint: object) -> Shape:
        import pydantic

        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hint)
        prefix = f"m{len(self._definitions)}_"  # two models may share a name
        schema = adapter.json_schema(
            ref_template=f"#/$defs/{prefix}{{model}}",
            mode=self._mode,
            schema_generator=_data_hints.schema_generator(),
        )
        if self._mode == "serialization":  # a File in a model is known by its note
            schema = _data_hints.without_paths(schema)
        self._definitions.update({prefix + k: v for k, v in schema.pop("$defs", {}).items()})
        return Shape(schema, lambda value: _data_hints.validate(adapter, value))

    def _union(self, hints: tuple[Any, ...]) -> Shape:
        members = [self.shape(hint) for hint in hints]

        def convert(value: Any) -> Any:
            noted = [m for m in members if _data_hints.is_noted_as(value, m.schema)]
            if not noted and type(bare(value)) in hints:
                return _incoming.current().within(value)
            faults = []
            for member in noted or members:
                try:
                    return member.convert(value)
                except (TypeError, ValueError, ArithmeticError) as fault:
                    faults.append(str(fault))
            raise ValueError("; or ".join(faults))

        schemas = [member.schema for member in members]
        if self._mode == "serialization" and sum(hint is not type(None) for hint in hints) > 1:
            schemas = _data_hints.without_paths(schemas)
        return Shape({"anyOf": schemas}, convert)

    def _collection(self, kind: type, item: object = Any) -> Shape:
        schema, convert = self.shape(item)
        return Shape(
            {"type": "array", **({"items": schema} if schema else {})},
            lambda value: kind(map(convert, _expect(value, list))),
        )

    def _tuple(self, hints: tuple[Any, ...]) -> Shape:
        if not hints or hints[-1] is ...:
            return self._collection(tuple, *hints[:1])
        items = [self.shape(hint) for hint in hints]
        size = {"minItems": len(items), "maxItems": len(items)}
        return Shape(
            {"type": "array", "prefixItems": [item.schema for item in items], **size},
            lambda value: tuple(
                item.convert(part) for item, part in zip(items, _expect(value, list), strict=True)
            ),
        )

    def _mapping(self, key: object = Any, item: object = Any) -> Shape:
        keys, (schema, convert) = self.shape(key), self.shape(item)

        def convert_key(name: str) -> Any:
            try:
                return keys.convert(name)
            except (TypeError, ValueError):  # JSON has put quotes around it
                return keys.convert(decode(name.encode()))

        def convert_all(value: Any) -> dict[Any, Any]:
            members = {convert_key(k): convert(v) for k, v in _expect(value, dict).items()}
            return _incoming.current().with_keys(members, value) if keys is ANYTHING else members

        whole = Shape(
            {"type": "object", **({"additionalProperties": schema} if schema else {})}, convert_all
        )
        return _named("dict[int, Any]", whole) if key is int else whole

    def _typed_dict(self, hint: Any) -> Shape:
        hints = typing.get_type_hints(hint, localns={hint.__name__: hint}, include_extras=True)
        # Under `from __future__ import annotations`, __required_keys__ misses the markers.
        required = [
            name
            for name, member in hints.items()
            if _marker(member) == "Required"
            or (name in hint.__required_keys__ and _marker(member) != "NotRequired")
        ]
        return object_of({name: self.shape(member) for name, member in hints.items()}, required)

    def _dataclass(self, hint: Any) -> Shape:
        hints = typing.get_type_hints(hint, localns={hint.__name__: hint}, include_extras=True)
        members, required = {}, []
        for field in dataclasses.fields(hint):
            if not field.init and self._mode == "validation":
                continue
            schema, convert = self.shape(hints[field.name])
            if field.default is not dataclasses.MISSING:
                schema = with_default(schema, field.default)
            elif field.default_factory is dataclasses.MISSING:
                required.append(field.name)
            members[field.name] = Shape(schema, convert)
        whole = object_of(members, required)
        return Shape(whole.schema, lambda value: hint(**whole.convert(value)))


def object_of(members: dict[str, Shape], required: list[str], others: Shape | None = None) -> Shape:
    def convert(value: Any) -> dict[str, Any]:
        converted = {}
        for name, item in _expect(value, dict).items():
            if not (shape := members.get(name, others)):
                raise ValueError(f"{name}: is not declared")
            try:
                converted[name] = shape.convert(item)
            except (TypeError, ValueError, ArithmeticError) as fault:
                raise ValueError(f"{name}: {fault}") from fault
        for name in required:
            if name not in converted:
                raise ValueError(f"{name}: is missing")
        return converted

    properties = {name: member.schema for name, member in members.items()}
    schema: Schema = {"type": "object", "properties": properties, "required": required}
    if others:
        schema["additionalProperties"] = others.schema or True
    return Shape(schema, convert)
