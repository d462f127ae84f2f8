"""Follows the walk-throughs of CONTRIBUTING.md in a copy of the tree, and builds it."""

import re
import shutil
import subprocess

import pytest

from harness.host import CHECKOUT
from harness.packages import BUILD_PATIENCE
from manual import pages
from manual.examples import example

PAGE = "CONTRIBUTING.md"
SOURCES = "backends", "cmake", "cmd", "deploy", "lib", "seccomp-profiles", "systemd", "tests"


def follow(heading, code, tree):
    """Each takes one new file, and one row after another in a table."""
    write, add = re.findall(r"^\d\. (.*(?:\n +\S.*)*)", pages.section(PAGE, heading), re.MULTILINE)
    (tree / pages.code_in(write)[0]).write_text(code.text())
    name, row, previous, _table = pages.code_in(add)
    text = (tree / name).read_text()
    assert text.count(previous) == 1
    (tree / name).write_text(text.replace(previous, f"{previous} {row}"))


def build(tree):
    """Unoptimised, which is several times as quick."""
    for command in (
        ("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Debug", "-DHATCHWAY_WERROR=ON"),
        ("cmake", "--build", "build", "--target", "hatchway_cli", "--parallel", "2"),
    ):
        done = subprocess.run(
            command, cwd=tree, capture_output=True, text=True, timeout=BUILD_PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
@pytest.mark.slow
@example(
    PAGE,
    backend="hw_runc_new",
    doctor="doctor --backend",
    tool="hw_constant_tool",
    call="print(answer())",
    stage="hw_stage_freeze",
    refusal="pay()",
)
def test_the_walk_throughs(reader, sh, backend, doctor, tool, call, stage, refusal):
    tree = reader.folder
    shutil.copy(CHECKOUT / "CMakeLists.txt", tree)
    for folder in SOURCES:
        shutil.copytree(CHECKOUT / folder, tree / folder, ignore=lambda *_: {"__pycache__"})
    follow("Add a backend", backend, tree)
    follow("Add a kind of tool", tool, tree)
    follow("Add a gate stage", stage, tree)
    build(tree)

    assert re.search(r"^ok +runtime +runc$", sh.run(doctor.next()).stdout, re.MULTILINE)
    assert sh.run(call.next()).stdout == "42\n"
    frozen = refusal.next()
    assert frozen.partition("# ")[2] in sh.run(frozen, 1).stderr
    sh.run(frozen.replace(": true", ": false"))
