"""The codec with the real libraries and no sandbox. HATCHWAY_TEST_SEED picks other values."""

import copy
import datetime as dt
import json
import os
import sys
import tempfile
import tracemalloc
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
from samples import SCALARS, Samples, assert_same

from hatchway import Result
from hatchway._codec import libraries
from hatchway._codec.pack import Packer
from hatchway._codec.text import spell
from hatchway._codec.unpack import Unpacker
from hatchway._outgoing import ToolResult
from hatchway._values import decode

SEED = int(os.environ.get("HATCHWAY_TEST_SEED") or 1)


def document(value, packer=None):
    packed, notes = (packer or Packer()).whole(value)
    return decode(spell({"value": packed, "value_types": notes}).encode())


def answer(value):
    return Result(document(value))


def plain(value):
    return json.loads(spell(Packer().whole(value)[0]))


class Program(Unpacker):
    trusting = True

    def locate(self, path):
        return path

    def read(self, path):
        return Path(path).read_bytes()

    def decode(self, text):
        return decode(text.encode())


def to_program(value, *, as_files=False, without=()):
    with tempfile.TemporaryDirectory() as folder:
        packer = ToolResult(lambda: folder, reads_arrow=True)
        if as_files:
            packer.large_bytes = packer.large_cells = 1
        sent = document(value, packer)
        libraries._absent.update(without)
        try:
            return Program().whole(sent["value"], sent["value_types"])
        finally:
            libraries._absent.clear()


def refusal(function, *arguments):
    try:
        value = function(*arguments)
    except (TypeError, ValueError) as error:
        return str(error)
    raise AssertionError(f"it gave {value!r}")


def check_round_trips():
    samples = Samples(SEED)
    for value in [*SCALARS, *(samples.value() for _ in range(300))]:
        assert_same(answer(value).value_as(Any), value)
        assert_same(to_program(value), value)
        assert_same(to_program(value, as_files=True), value)
    special = [
        pd.DataFrame({"a": [1, None], "b": ["x", None]}).convert_dtypes(dtype_backend="pyarrow"),
        pd.Series([dt.date(2024, 1, 1), None], dtype=pd.ArrowDtype(pa.date32())),
        pd.Series([1, None], dtype=pd.ArrowDtype(pa.timestamp("ns", "Europe/Berlin"))),
        pd.Series(pd.interval_range(0, 3)),
        pd.DataFrame({"a": [1, 2, 3]})[lambda frame: frame.a > 1],
        pl.Series([[1.5, 2.5]], dtype=pl.Array(pl.Float32, 2)),
        np.ma.MaskedArray([1, 2], [True, False]),
        np.array(["2024-02", "NaT"], "M8[M]"),
        np.array([b"a", b"\xff"]),
        [{"day": None if i % 3 else SCALARS[0], "sum": Decimal(i)} for i in range(99)],
        {dt.date(2024, 1, 1) + dt.timedelta(i): Decimal("1.50") for i in range(99)},
    ]
    for value in special:
        assert_same(answer(value).value_as(Any), value)
        assert_same(to_program(value, as_files=True), value)
    assert len(document([{"day": SCALARS[0]}] * 10_000)["value_types"]) == 1


def check_that_another_library_has_the_same_cells():
    """Whichever the sandbox has, and whether the table comes as rows or as a file."""
    samples = Samples(SEED)
    lacks = [["pandas"], ["polars"], ["pyarrow"], ["pandas", "pyarrow"], ["pandas", "polars"]]
    for _ in range(60):
        frame = samples.polars_frame(3)
        for without in lacks[:3]:
            for as_files in False, True:
                got = to_program(frame, as_files=as_files, without=without)
                assert plain(got) == plain(frame), (frame, got, without, as_files)
    frame = pd.DataFrame(
        {
            "big": pd.array([2**63 - 1, None], "Int64"),
            "real": [0.1, np.nan],
            "at": pd.to_datetime(["2024-07-01T00:00:00.000001", None]).tz_localize("Europe/Berlin"),
            "kind": pd.Categorical(["a", None]),
            "day": [SCALARS[0], None],
            "sum": [Decimal("1.50"), None],
        },
        index=pd.Index(["x", "y"], name="id"),
    )
    for without in lacks:
        for as_files in False, True:
            got = to_program(frame, as_files=as_files, without=without)
            kind = pd.DataFrame if "pandas" not in without else pl.DataFrame
            assert type(got) is (list if without == lacks[-1] else kind)
            assert plain(got) == plain(frame), (got, without, as_files)
    rows = to_program(frame, without=lacks[-1])
    assert (rows[0]["day"], rows[0]["at"].tzinfo.key) == (SCALARS[0], "Europe/Berlin")
    for as_files in False, True:
        assert to_program(np.eye(2), as_files=as_files, without=["numpy"]) == [[1, 0], [0, 1]]


def check_the_documented_json():
    frame = pd.DataFrame({"r": ["EU", "US"], "v": [2**53 + 1, 1], "w": [np.nan, 0.5]})
    cases = [
        (frame[1:], [{"r": "US", "v": 1, "w": 0.5}]),
        (frame.set_index("r")[:1], [{"r": "EU", "v": 2**53 + 1, "w": None}]),
        (frame.set_index("r").w, {"EU": None, "US": 0.5}),
        (frame.set_index(["r", "v"]).w[1:], {'["US",1]': 0.5}),
        (frame.w, [None, 0.5]),
        (pl.DataFrame({"a": [float("nan")]}), [{"a": None}]),
        (pd.Series([pd.Timestamp(1, tz="Asia/Tokyo")]), ["1970-01-01T09:00:00.000000001+09:00"]),
        (pd.Series(pd.to_timedelta(["90s", None])), [90.0, None]),
        ([pd.NaT, pd.NA, np.datetime64("NaT", "s")], [None] * 3),
        (np.datetime64(1, "ns"), "1970-01-01T00:00:00.000000001"),
        (np.array([[1.5, np.nan]]), [[1.5, None]]),
        (b"\xff", "/w=="),
    ]
    for value, wanted in cases:
        assert plain(value) == wanted, value


def check_what_cannot_cross():
    repeated = pd.Series([1, 2], ["a", "a"])
    endless = [pd.DataFrame({"a": [np.inf]}), pl.Series([-np.inf]), np.array([np.inf])]
    for value in repeated, *endless:  # the program believes the host's notes, so these reach it
        assert_same(to_program(value), value)
    cases = [
        (repeated, "reset_index"),
        *((value, "replace") for value in endless),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' occurs twice"),
        ({1: 0, "1": 0}, "'1' occurs twice"),
        (pd.Series([object()]), "object"),
        (np.array([1j]), "complex"),
        (np.array([1], np.longdouble), "longdouble"),
        (pl.Series([1]).cast(pl.Time), "nanoseconds"),
        (pl.LazyFrame(), "collect"),
    ]
    for value, words in cases:
        assert words in refusal(plain, value), value


class Scan(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    day: dt.date
    data: bytes = b""
    table: pd.DataFrame | None = None
    price: Decimal = Decimal("1.50")
    pin: str = "1234"

    @pydantic.field_serializer("pin", when_used="json")
    def hide(self, pin):
        return "****"


def check_hints():
    rows = [{"id": 2**53 + 1, "day": SCALARS[0]}, {"id": None, "more": 0.5}]
    frame = answer(rows).value_as(pd.DataFrame)
    assert (frame.id[0], frame.day[0], frame.more[1]) == (2**53 + 1, SCALARS[0], 0.5)
    assert answer(rows).value_as(pl.DataFrame).to_dicts()[0] == {**rows[0], "more": None}
    table = pd.DataFrame({"a": [1]}, index=pd.Index(["x"], name="id"))
    cases = [
        (table, pl.DataFrame, pl.DataFrame({"id": ["x"], "a": [1]})),
        (table, list[dict], [{"id": "x", "a": 1}]),
        (table, list | None, [{"id": "x", "a": 1}]),
        ([table], list[list[dict] | pd.DataFrame], [table]),
        (pl.DataFrame({"a": [1]}), pd.DataFrame, pd.DataFrame({"a": [1]})),
        ({"x": 1}, pd.Series, pd.Series({"x": 1})),
        ([1, None], pl.Series, pl.Series([1, None])),
        ([[1, 2]], np.ndarray, np.array([[1, 2]])),
        ([1, 2], npt.NDArray[np.float32], np.array([1, 2], "float32")),
        (b"\xff", str | bytes, b"\xff"),
        ("/w==", bytes, b"\xff"),
        ({2024: Decimal("1.50")}, dict[int, Decimal], {2024: Decimal("1.50")}),
        (SCALARS[3], dt.datetime, SCALARS[3]),
        (pd.Timestamp(1), dt.datetime, pd.Timestamp(1)),
    ]
    for value, hint, wanted in cases:
        assert_same(answer(value).value_as(hint), wanted)
    for value, hint in [
        ([300], npt.NDArray[np.int8]),
        ([[1], [1, 2]], np.ndarray),
        ([1], pd.DataFrame),
        ([{str(i): 0} for i in range(2000)], pd.DataFrame),
        ("some text", bytes),
        ({"x": 1}, pl.Series),
    ]:
        refusal(answer(value).value_as, hint)
    untyped = answer([table, b"a", SCALARS[0], np.arange(2), {1: Decimal("1.5")}])
    assert_same(untyped.value, [table, b"a", "2024-02-29", [0, 1], {"1": 1.5}])
    assert untyped.raw["value"][:2] == [[{"id": "x", "a": 1}], "YQ=="]

    for members in {"data": b"a", "table": None}, {"data": b"\xff", "table": table}:
        scan = Scan(day=SCALARS[0], **members)
        wanted = {"day": SCALARS[0], **members, "price": Decimal("1.50"), "pin": "****"}
        assert_same(to_program(scan), wanted)
        back = answer(scan).value_as(Scan)
        assert_same([back.day, back.data, back.table], [scan.day, scan.data, scan.table])


def parts_of(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(part, (dict, list)):
            yield from parts_of(part)


def check_that_false_notes_change_nothing():
    samples = Samples(SEED)
    pool = [document(samples.value()) for _ in range(150)]
    lies = [owner[key] for each in pool for owner, key in parts_of(each["value_types"])]
    lies += [10**12, -1, "int8", "float16", "bool", "s", "wave.open", "../../etc/passwd", [10**9]]
    for honest in pool * 8:
        forged = copy.deepcopy(honest)
        if samples.random() < 0.2:
            forged["value_types"] = copy.deepcopy(samples.choice(pool)["value_types"])
        if places := list(parts_of(forged["value_types"])):
            owner, key = samples.choice(places)
            owner[key] = copy.deepcopy(samples.choice(samples.choice([lies, lies[-9:]])))
        result = Result(forged)
        for value in result.value, result.value_as(Any):
            assert document(value)["value"] == honest["value"], forged
        assert spell(forged["value"]) == spell(honest["value"])
    assert "wave" not in sys.modules

    def forged(value, **note):
        return Result({"value": value, "value_types": [{"at": [], **note}]}).value_as(Any)

    column = {"is": "series", "index": []}
    long = "k" * 100_000
    tracemalloc.start()
    for value, note in [
        ([300], {**column, "columns": [{"dtype": "int8"}]}),
        ([0.1], {**column, "columns": [{"dtype": "float32"}]}),
        ([2**53 + 1], {"is": "array", "shape": [1], "dtype": "float64"}),
        ([], {"is": "array", "shape": [0, 10**9], "dtype": "int8"}),
        ([], {"is": "array", "shape": [10**9, 0], "dtype": "int8"}),
        (["a"], {"is": "array", "shape": [1], "dtype": "U999999999"}),
        ("/etc/passwd", {"is": "bytes", "file": True}),
        ("/etc/passwd", {"is": "file"}),
        ("/etc/passwd", {"is": "image"}),
        ("inf", {"is": "infinity", "as": "float"}),
        ({"01": 1}, {"is": "dict", "keys": "int"}),
        (
            [{"a": 1}] * 5000,
            {"is": "table", "keys": ["a"], "index": [], "columns": [{"dtype": "int8"}]}
            | {"labels": [{"dtype": "str", "cells": [long]}]},
        ),
    ]:
        assert_same(forged(value, **note), value)
    assert_same(forged(1, **{"is": "decimal", "exponent": -(10**9), "text": "2"}), Decimal(1))
    texts = [long, *[""] * 5000]
    assert forged(texts, **{"is": "array", "shape": [5001], "dtype": "str"}).tolist() == texts
    assert tracemalloc.get_traced_memory()[1] < 20 << 20
    tracemalloc.stop()
    everywhere = [{"at": [[0, 2000]], "is": "decimal"}] * 100_000  # far past the bound on work
    assert_same(Result({"value": [1] * 2000, "value_types": everywhere}).value_as(Any), [1] * 2000)


for name in sys.argv[1:] or [name for name in dir() if name.startswith("check_")]:
    globals()[name]()
print("all checked")
