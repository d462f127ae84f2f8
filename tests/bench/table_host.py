"""A Python embedder whose tools return tables. It needs the Python in build/frameworks."""

from __future__ import annotations

import json
import re
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from host import requests

from hatchway import Hatchway, tool

numpy, pandas, pyarrow = map(import_module, ("numpy", "pandas", "pyarrow"))

ROWS = 1_000_000
JSON_ROWS = 100_000


def make_table() -> Any:
    random = numpy.random.default_rng(1)
    return pandas.DataFrame(
        {
            "id": numpy.arange(ROWS),
            "amount": random.integers(0, 100_000, ROWS) / 100,
            "at": pandas.date_range("2024", periods=ROWS, freq="s"),
            "customer": [f"C-{number}" for number in random.integers(0, 100_000, ROWS)],
            "paid": random.random(ROWS) < 0.5,
        }
    )


TABLE = make_table()


@tool(effect="read")
def fetch() -> Any:
    return TABLE


@tool(effect="read")
def count(table: Any) -> int:
    assert isinstance(table, pandas.DataFrame)
    return len(table)


def write_and_read() -> None:
    table = pyarrow.Table.from_pandas(TABLE)
    with tempfile.NamedTemporaryFile() as file:
        with pyarrow.ipc.new_file(file.name, table.schema) as writer:
            writer.write_table(table)
        with pyarrow.OSFile(file.name) as source:
            pyarrow.ipc.open_file(source).read_all().to_pandas()


def dump_and_load() -> None:
    pandas.DataFrame(json.loads(json.dumps(TABLE[:JSON_ROWS].to_dict("records"), default=str)))


def kib(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    settings = json.loads(sys.argv[1])
    settings["sandbox"]["packages"] = [f"{m.__name__}=={m.__version__}" for m in (pandas, pyarrow)]
    with Hatchway([fetch, count], **settings) as hw, hw.session() as session:
        for verb, _, code in requests():
            pyarrow.default_memory_pool().release_unused()
            Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
            before, began = kib("VmRSS"), time.perf_counter()
            if verb == "run":
                value = session.run(code).raise_for_status().value
            else:
                {"arrow": write_and_read, "json": dump_and_load}[verb]()
                value = time.perf_counter() - began
            extra = (kib("VmHWM") - before) * 1024 / TABLE.memory_usage(deep=True).sum()
            print(json.dumps({"value": value, "extra": extra}), flush=True)


if __name__ == "__main__":
    main()
