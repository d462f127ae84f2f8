"""Holds includes to the direction that docs/architecture.md gives them. Reads only the source."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# What a front end may use besides the public header: none of these knows a run or a setting.
OPEN_TO_CMD = {"lib/base", "lib/catalog", "lib/mcp", "lib/sql"}
# Each of these libraries has one module of ours around it.
WRAPPED = {"cJSON.h": "lib/base/json", "sqlite3.h": "lib/sql/", "microhttpd.h": "lib/server/http/"}


def includes(pattern):
    """Each C file of the product with each header that it names, as (file, name)."""
    return [
        (path.relative_to(ROOT).as_posix(), name)
        for top in ("backends", "cmd", "lib")
        for path in sorted((ROOT / top).rglob("*.[ch]"))
        for name in re.findall(pattern, path.read_text(), re.MULTILINE)
    ]


def own_includes():
    """With the header's path from the root."""
    for file, name in includes(r'^#include "(.+)"'):
        (header,) = (
            path for path in (name, f"lib/{name}", f"lib/include/{name}") if (ROOT / path).exists()
        )
        yield file, header


@pytest.fixture(scope="module")
def rows():
    """The folders of the page's table, from the top down."""
    page = (ROOT / "docs/architecture.md").read_text()
    return re.findall(r"^\| `((?:backends|cmd|lib)\b[\w/.]*)` \|", page, re.MULTILINE)


def row_of(path, rows):
    found = [row for row in rows if f"{path}/".startswith(f"{row}/")]
    assert found, f"docs/architecture.md has no row for {path}"
    return max(found, key=len)


def test_the_table_has_every_folder_and_no_other(rows):
    folders = [*ROOT.glob("lib/*/"), *ROOT.glob("backends/*/")]
    assert {path.relative_to(ROOT).as_posix() for path in folders} <= set(rows)
    assert [row for row in rows if not (ROOT / row).exists()] == []


def test_includes_point_down_the_table(rows):
    upward = [
        f"{file} includes {header}"
        for file, header in own_includes()
        if rows.index(row_of(header, rows)) < rows.index(row_of(file, rows))
    ]
    assert upward == []


def test_front_ends_use_the_public_header(rows):
    used = {
        row_of(header, rows)
        for file, header in own_includes()
        if file.startswith("cmd/") and not header.startswith("cmd/")
    }
    assert used == OPEN_TO_CMD | {"lib/include"}


@pytest.mark.parametrize("library", WRAPPED)
def test_a_wrapped_library_stays_in_its_module(library):
    users = [file for file, name in includes(r"^#include <(.+)>") if Path(name).name == library]
    assert users
    assert [file for file in users if not file.startswith(WRAPPED[library])] == []
