"""The hints for tables, arrays, bytes, images and files.

Whoever wrote such a hint has imported its library, so it is known without importing any.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any, get_args

from ._codec import scalars
from ._codec.notes import Noted, bare
from ._file import File
from ._incoming import current
from ._values import encode

Schema = dict[str, Any]

_ROWS = {"type": "array", "items": {"type": "object"}}
_FILE = {"type": "string", "format": "file"}
_BYTES = {"type": "string", "contentEncoding": "base64", "x-python": "bytes"}
#: The kind of note that goes with each `x-python`.
_KINDS = {
    "pd.DataFrame": "table",
    "pl.DataFrame": "table",
    "pd.Series": "series",
    "pl.Series": "series",
    "np.ndarray": "array",
    "bytes": "bytes",
    "Image": "image",
}


def is_noted_as(value: Any, schema: Schema) -> bool:
    kind = _KINDS.get(schema.get("x-python", ""))
    return kind is not None and isinstance(value, Noted) and value.note.get("is") == kind


def _by_note(value: Any, kind: str, library: str | None = None) -> Any:
    """None unless it has such a note, and that fits."""
    if not isinstance(value, Noted) or value.note.get("is") != kind:
        return None
    built = current().attempt(value, library)
    return None if built is value else built


def _members(value: Any, *kinds: type) -> Any:
    """With the types that their own notes give them."""
    if not isinstance(bare(value), kinds):
        raise TypeError(f"expected {kinds[0].__name__}, not {type(bare(value)).__name__}")
    is_whole = isinstance(value, Noted) and value.note.get("is") in ("table", "series", "array")
    return bare(value) if is_whole else current().unpack(value)


def _to_table(library: str, value: Any) -> Any:
    from ._codec import tables

    table = _by_note(value, "table", library)
    return tables.from_rows(current(), _members(value, list), library) if table is None else table


def _to_series(library: str, value: Any) -> Any:
    from ._codec import tables

    series = _by_note(value, "series", library)
    if series is not None:
        return series
    return tables.from_values(current(), _members(value, list, dict), library)


def _to_array(dtype: Any, value: Any) -> Any:
    from ._codec import arrays

    array = _by_note(value, "array")
    array = arrays.from_lists(current(), _members(value, list)) if array is None else array
    if dtype is None or array.dtype == dtype:
        return array
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        cast = array.astype(dtype)
        # A float hint asks for the nearest number, as `float` does.
        is_near = dtype.kind == "f" and (numpy.isfinite(cast) == numpy.isfinite(array)).all()
    if not is_near and cast.tolist() != array.tolist():
        raise ValueError(f"its values do not fit {dtype}")
    return cast


def _dtype_of(arguments: tuple[Any, ...]) -> Any:
    """That of NDArray[np.float32], if it is one of numbers."""
    numpy = sys.modules["numpy"]
    scalar = next(iter(get_args(arguments[-1]) or arguments[-1:]), None) if arguments else None
    is_number = any(scalar is kind for kind in numpy.sctypeDict.values())
    return numpy.dtype(scalar) if is_number and numpy.dtype(scalar).kind in "biuf" else None


def _to_bytes(value: Any) -> bytes:
    if not isinstance(bare(value), str):
        raise TypeError(f"expected bytes, not {type(bare(value)).__name__}")
    return scalars.read_base64(bare(value))


def _to_image(value: Any) -> Any:
    return current().image(bare(value))


def _is(hint: object, module: str, name: str) -> bool:
    return hint is getattr(sys.modules.get(module), name, _is)


def find(
    hint: object, arguments: tuple[Any, ...] = (), *, is_result: bool
) -> tuple[Schema, Callable[[Any], Any]] | None:
    """Its schema, and its converter."""
    for library, short in ("pandas", "pd"), ("polars", "pl"):
        if _is(hint, library, "DataFrame"):
            schema = _ROWS | {"x-python": f"{short}.DataFrame"}
            return schema, functools.partial(_to_table, library)
        if _is(hint, library, "Series"):
            kinds = ["array", "object"] if library == "pandas" else "array"
            schema = {"type": kinds, "x-python": f"{short}.Series"}
            return schema, functools.partial(_to_series, library)
    if _is(hint, "numpy", "ndarray") or _is(hint, "numpy.typing", "NDArray"):
        schema = {"type": "array", "x-python": "np.ndarray"}
        return schema, functools.partial(_to_array, _dtype_of(arguments))
    if hint is bytes:
        return dict(_BYTES), _to_bytes
    if hint is File:
        return dict(_FILE), lambda value: current().file(value)
    # With `format: file`, text that the tool returned in its place would name a file of the host.
    is_figure = is_result and _is(hint, "matplotlib.figure", "Figure")
    if is_figure or _is(hint, "PIL.Image", "Image"):
        return ({"type": "string"} if is_result else _FILE) | {"x-python": "Image"}, _to_image
    return None


def without_paths(schema: Any) -> Any:
    """For a result that may be a File or something else: text there names no file of the host."""
    if isinstance(schema, list):
        return list(map(without_paths, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "file":
        return {"type": "string", "x-python": "FilePath"}
    return {key: without_paths(part) for key, part in schema.items()}


@functools.cache
def schema_generator() -> Any:
    """For a pydantic model that has these among its arbitrary types."""
    from pydantic.json_schema import GenerateJsonSchema

    class Generator(GenerateJsonSchema):
        def is_instance_schema(self, schema: Any) -> Any:
            found = find(schema["cls"], is_result=self.mode == "serialization")
            return found[0] if found else super().is_instance_schema(schema)

        def bytes_schema(self, schema: Any) -> Any:
            return dict(_BYTES)  # its lengths are not those of the base64, and pydantic checks them

    return Generator


def _with_hints(schema: Any, value: Any, definitions: dict[str, Any]) -> Any:
    """`value` with what pydantic's core `schema` wants and cannot make from JSON."""
    kind, members = schema["type"], value.members if isinstance(value, Noted) else value
    for definition in (schema, *schema.get("definitions", ())):
        definitions[definition.get("ref")] = definition
    if bare(value) is None:
        return None
    if kind == "definition-ref":
        return _with_hints(definitions[schema["schema_ref"]], value, definitions)
    if kind == "is-instance" and (found := find(schema["cls"], is_result=False)):
        return found[1](value)
    if kind == "bytes":  # pydantic would take the base64 for the bytes themselves
        return _to_bytes(value)
    fields = schema.get("fields")
    if fields is not None and isinstance(members, dict):
        named = fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
        known = {
            key: field
            for name, field in named
            for key in (name, field.get("validation_alias"))
            if isinstance(key, str)
        }
        return {
            key: _with_hints(known[key], item, definitions) if key in known else bare(item)
            for key, item in members.items()
        }
    if isinstance(items := schema.get("items_schema"), dict) and isinstance(members, list):
        return [_with_hints(items, item, definitions) for item in members]
    if (items := schema.get("values_schema")) and isinstance(members, dict):
        return {key: _with_hints(items, item, definitions) for key, item in members.items()}
    if "schema" in schema:
        return _with_hints(schema["schema"], value, definitions)
    return (
        current().untyped(value)
        if kind in ("any", "union", "tagged-union", "tuple")
        else bare(value)
    )


def validate(adapter: Any, value: Any) -> Any:
    """From its JSON, as a strict model needs, unless it holds what JSON cannot."""
    prepared = _with_hints(adapter.core_schema, value, {})
    if _is_json(prepared):
        return adapter.validate_json(encode(bare(value), "the argument"))
    return adapter.validate_python(prepared, strict=False)


def _is_json(value: Any) -> bool:
    if isinstance(value, (list, dict)):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, (str, int, float, Decimal))
