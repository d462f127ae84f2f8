"""The budget example, as its README runs it, but with the tests' versions of the packages."""

import json
import shutil
import struct

import pytest

from harness.host import CHECKOUT, output_of
from harness.python import FRAMEWORKS_PYTHON, start_python

EXAMPLE = CHECKOUT / "examples/budget"
READ_BACK = """
import json, sys, openpyxl
sheets = openpyxl.load_workbook(sys.argv[1])
print(json.dumps({sheet.title: list(sheet.values) for sheet in sheets}, default=str))
"""


@pytest.mark.slow
def test_a_workbook_and_a_chart_are_sent_only_after_a_yes(cli, data_packages):
    shutil.copytree(EXAMPLE, cli.folder, dirs_exist_ok=True)
    start = f"import report; report.PACKAGES = {data_packages!r}; report.main()"

    def answer(word):
        return start_python(cli, "-c", start, python=FRAMEWORKS_PYTHON).finish(word)

    answer(b"n\n").expect(1)
    outbox = cli.folder / "outbox"
    assert not outbox.exists()

    over = answer(b"y\n").expect(0).stdout.partition("Over budget:")[2]
    workbook = outbox / "budget-2026-11.xlsx"
    sheets = json.loads(output_of(FRAMEWORKS_PYTHON, "-c", READ_BACK, workbook))
    heading, *rows = sheets["Departments"]
    assert (heading, len(rows)) == (["Department", "Budget", "Spent", "Left"], 5)
    assert sum(row[2] for row in rows) == pytest.approx(sum(row[1] for row in sheets["Days"][1:]))
    assert (
        [row[0] for row in rows if row[0] in over] == [row[0] for row in rows if row[3] < 0] != []
    )
    picture = (outbox / "chart.png").read_bytes()
    kind, width, height = struct.unpack_from(">x3s12xII", picture)
    assert (kind, round(width / height)) == (b"PNG", 2)
