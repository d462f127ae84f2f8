"""The sales example, as its README runs it, but with the tests' versions of the packages."""

import csv
import json
import shutil
import struct

import pytest

from harness.host import CHECKOUT

EXAMPLE = CHECKOUT / "examples/sales"


@pytest.mark.slow
def test_joins_a_csv_with_tool_data_and_draws_a_chart(cli, data_packages):
    shutil.copytree(EXAMPLE, cli.folder, dirs_exist_ok=True)
    pinned = f"--set=sandbox.packages={json.dumps(data_packages)}"
    arguments = "run", "program.py", "--input", "sales.csv", "--output", "out", "--json", pinned
    result = cli.command(*arguments).result().expect("ok")

    with open(EXAMPLE / "sales.csv") as file:
        revenue = sum(int(row["revenue"]) for row in csv.DictReader(file))
    assert result.value == {"revenue": revenue, "below_target": ["Cardiff", "Bristol", "Brighton"]}
    assert (result.outcomes, result.stderr) == (["ok"], "")
    assert [file["path"] for file in result.files] == ["sales.png"]
    picture = (cli.folder / "out/sales.png").read_bytes()
    assert struct.unpack_from(">x3s12xII", picture) == (b"PNG", 1200, 480)
