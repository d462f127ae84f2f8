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


def place(text, how, name):
    """Where the reader would add something `to` a list or a type, or `after` a line."""
    if how == "after":
        return re.search(rf"\b{name}\b.*\n", text).end()
    return re.search(rf"\b{name}\[\] = \{{|(?=\}} {name};)|\b{name} (?=\w+\.c\b)", text).end()


def follow(heading, code, tree):
    steps = re.findall(r"^\d\. (.*(?:\n +\S.*)*)", pages.section(PAGE, heading), re.MULTILINE)
    for step in steps:
        path = tree / pages.code_in(step)[0]
        if step.startswith("Write"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(code.text())
            continue
        additions = re.findall(r"`([^`]+)`\s+(to|after)\s+`(\w+)`", step)
        assert additions, step
        for addition, how, name in additions:
            text = path.read_text()
            at = place(text, how, name)
            path.write_text(f"{text[:at]}{addition}\n{text[at:]}")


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
    tool="hw_constant_invoke",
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
