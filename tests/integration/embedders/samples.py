"""Values of every kind that crosses. They are seeded, so the host and a program have the same."""

import datetime as dt
import io
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

try:
    import polars as pl
    import pyarrow as pa
except ImportError:
    pl = pa = None

BERLIN = ZoneInfo("Europe/Berlin")
WORDS = ["", "a", "NaN", "null", "1", "inf", "é\0\n", "2024-01-01", "\U0001f600", "index"]
SCALARS = [
    dt.date(2024, 2, 29),
    dt.time(1, 2, 3, 4),
    dt.datetime(1, 1, 1),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=BERLIN),
    dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3.5))),
    dt.timedelta(days=999_999, microseconds=1),
    dt.timedelta(seconds=-0.1),
    Decimal("19.90"),
    Decimal("-0.00"),
    Decimal("1E+3"),
    Decimal("1E+400"),
    Decimal("100.000000000000000001"),
    b"",
    b"text",
    bytes(range(256)),
    {2024: 1.0},
    {None: 1, True: 2, 0.5: 3, "a": 4, (1, "b"): 5, dt.date(2024, 1, 1): Decimal("1.0")},
    2**64 + 1,
    "2024-01-01",
    1.0,
]


class Samples(random.Random):
    def some(self, count, make, missing=None):
        return [missing if self.random() < 0.2 else make() for _ in range(count)]

    def integers(self, count, name):
        low, high = np.iinfo(name).min, np.iinfo(name).max
        return [self.choice([low, high, 0, self.randint(low, high)]) for _ in range(count)]

    def times(self, count, kind):
        unit = self.choice(["s", "ms", "us", "ns"])
        reach = 4 * 10**9 * {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
        step = self.choice([1, 1000, 10**6])
        counts = self.some(count, lambda: self.randint(-reach, reach) // step * step, -(2**63))
        return np.array(counts, "i8").view(f"{kind}8[{unit}]")

    def flat_array(self, count):
        name = self.choice(["int8", "uint16", "int64", "uint64"])
        floats = self.some(count, lambda: self.uniform(-1e4, 1e4), np.nan)
        return self.choice(
            [
                lambda: np.array(self.integers(count, name), name),
                lambda: np.array(floats, self.choice(["float32", "float64"])),
                lambda: np.array([self.random() < 0.5 for _ in range(count)], bool),
                lambda: self.times(count, "M"),
                lambda: self.times(count, "m"),
            ]
        )()

    def array(self):
        shape = [self.randrange(4) for _ in range(self.randint(1, 3))]
        count = int(np.prod(shape))
        texts = np.array(self.choices(WORDS, k=count), str)
        flat = self.choice([texts, *(self.flat_array(count) for _ in range(4))])
        return flat.reshape(shape)

    def column(self, count):
        words = self.some(count, lambda: self.choice(WORDS))
        zone = self.choice([BERLIN, "America/St_Johns", "UTC", dt.timezone(dt.timedelta(hours=2))])
        mixed = [*SCALARS, [1, {"a": None}], np.nan, pd.NaT, pd.NA, pd.Timestamp(1)]
        small = self.some(count, lambda: self.randrange(9))
        makers = [
            *[lambda: pd.Series(self.flat_array(count))] * 5,
            lambda: pd.Series(words, dtype="str"),
            lambda: pd.Series(words, dtype="string"),
            lambda: pd.Series(words, dtype=object),
            lambda: pd.Series(self.some(count, lambda: self.choice(mixed)), dtype=object),
            lambda: pd.Series(self.some(count, lambda: SCALARS[0]), dtype=object),
            lambda: pd.Series(pd.array(self.some(count, lambda: 2**63 - 1), "Int64")),
            lambda: pd.Series(self.some(count, self.random), dtype="Float64"),
            lambda: pd.Series(self.some(count, lambda: True), dtype="boolean"),
            lambda: pd.Series(pd.Categorical(words, WORDS, ordered=True)),
            lambda: pd.Series(pd.Categorical(words, WORDS).remove_unused_categories()),
            lambda: pd.Series(pd.cut(np.array(small, float), [-1, 2.5, 9])),
            lambda: pd.Series(self.times(count, "M")).dt.tz_localize("UTC").dt.tz_convert(zone),
            lambda: pd.Series(pd.period_range("2023-11", periods=count, freq=self.choice("MQD"))),
        ]
        return self.choice(makers)()

    def index(self, count):
        numbers = self.sample(range(100), count) if count < 100 else list(range(count, 0, -1))
        texts = [f"r{number}" for number in numbers]
        return self.choice(
            [
                lambda: pd.RangeIndex(count),
                lambda: pd.Index(numbers, dtype="int64", name=self.choice(["id", 7, "c0"])),
                lambda: pd.Index(texts, dtype="str"),
                lambda: pd.date_range("2024-03-30", periods=count, freq="D", tz=BERLIN),
                lambda: pd.MultiIndex.from_arrays(
                    [pd.Index(texts, dtype="str"), pd.Index(numbers, dtype="int64")],
                    names=["a", None],
                ),
            ]
        )()

    def series(self, count=None):
        count = self.randrange(5) if count is None else count
        name = self.choice([None, "total", 0, ("a", 1)])
        return self.column(count).set_axis(self.index(count)).rename(name)

    def frame(self, count=None):
        count = self.randrange(5) if count is None else count
        width = self.randrange(5)
        columns = {f"c{i}": self.column(count) for i in range(width)}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(count))
        labels = [
            frame.columns,
            frame.columns.rename("year"),
            pd.Index(range(2020, 2020 + width)),
            pd.date_range("2024", periods=width)._with_freq(None),
            pd.MultiIndex.from_arrays([pd.Index(["v"] * width, dtype="str"), range(width)]),
        ]
        return frame.set_axis(labels[self.randrange(5)], axis=1).set_axis(self.index(count))

    def polars_column(self, count):
        def of(dtype, *values):
            return pl.Series(self.some(count, lambda: self.choice(values)), dtype=dtype)

        unit, far = self.choice(["ms", "us", "ns"]), self.randrange(10**12)
        zone = self.choice([None, "UTC", "Europe/Berlin"])
        return self.choice(
            [
                lambda: of(pl.Int64, 2**63 - 1, -1),
                lambda: of(pl.UInt8, 255),
                lambda: of(pl.Float32, 0.1, float("nan")),
                lambda: of(pl.Boolean, True),
                lambda: of(pl.String, *WORDS),
                lambda: of(pl.Categorical, *WORDS),
                lambda: of(pl.Enum(WORDS), *WORDS),
                lambda: of(pl.Int64, far, -far, 0).cast(pl.Datetime(unit, zone)),
                lambda: of(pl.Int64, far, -(2**62)).cast(pl.Duration(unit)),
                lambda: of(pl.Date, SCALARS[0]),
                lambda: of(pl.Time, SCALARS[1]),
                lambda: of(pl.Binary, b"\xff"),
                lambda: of(pl.Decimal(30, 2), Decimal("19.90"), Decimal(10**25)),
                lambda: of(pl.List(pl.Int8), [1, None], []),
                lambda: of(pl.Struct({"on": pl.Date}), {"on": SCALARS[0]}),
            ]
        )()

    def polars_frame(self, count=None):
        count = self.randrange(5) if count is None else count
        return pl.DataFrame({f"c{i}": self.polars_column(count) for i in range(self.randint(1, 4))})

    def leaf(self):
        kinds = [self.array, self.series, self.frame, self.frame, lambda: self.choice(SCALARS)]
        if pl:
            kinds += [self.polars_frame, lambda: self.polars_column(3).alias("s")]
        return self.choice(kinds)()

    def value(self, depth=2):
        shape = self.randrange(4) if depth else 0
        if shape < 2:
            return self.leaf()
        items = [self.value(depth - 1) for _ in range(self.randrange(4))]
        return items if shape == 2 else {self.choice(WORDS): item for item in items}


def picture():
    from PIL import Image

    return Image.frombytes("RGB", (4, 2), bytes(range(24)))


def png():
    picture().save(file := io.BytesIO(), "png")
    return file.getvalue()


def _object_cells(table):
    """pandas' own comparison takes 1 for 1.0, and one missing value for another."""
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return [repr(column.tolist()) for column in columns if column.dtype == object]


def assert_same(got, sent):
    assert type(got) is type(sent), (got, sent)
    if isinstance(sent, (pd.DataFrame, pd.Series)):
        check = pd.testing.assert_frame_equal if sent.ndim == 2 else pd.testing.assert_series_equal
        check(got, sent, check_exact=True)
        assert _object_cells(got) == _object_cells(sent), (got, sent)
    elif pl and isinstance(sent, (pl.DataFrame, pl.Series)):
        import polars.testing as testing

        is_frame = isinstance(sent, pl.DataFrame)
        check = testing.assert_frame_equal if is_frame else testing.assert_series_equal
        check(got, sent, check_exact=True)
    elif isinstance(sent, np.ndarray):
        np.testing.assert_array_equal(got, sent, strict=True)
    elif isinstance(sent, (list, dict)):
        if isinstance(sent, dict):
            assert repr(list(got)) == repr(list(sent)), (got, sent)
            got, sent = got.values(), sent.values()
        for one, other in zip(got, sent, strict=True):
            assert_same(one, other)
    else:
        assert repr(got) == repr(sent), (got, sent)
