"""Installs wheels with pip, and runs none of their code. Arguments: a folder, then requirements.

Prints what survey.py needs, as a JSON object:

    folder     where the packages are
    libraries  the shared libraries that they link to and do not bring along
"""

from __future__ import annotations

import io
import json
import mmap
import os
import re
import runpy
import site
import struct
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib.util import find_spec
from typing import Any

PIP_OPTIONS = "--no-input --disable-pip-version-check --no-color"
INSTALL_OPTIONS = "--only-binary=:all: --no-compile --no-user --no-warn-conflicts"
OWN_IMAGE = "set sandbox.image to an image that has it"
PYTHON = "Python {}.{}".format(*sys.version_info)

PT_LOAD, PT_DYNAMIC = 1, 2
DT_NEEDED, DT_STRTAB = 1, 5


class SourceBuild(BaseException):
    """Passes pip's own handlers, or is logged by its last one."""


class Guard:
    """--only-binary lets a dependency given by URL be built. Every build starts another Python."""

    tripped = False

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and arguments[0] == sys.executable:
            self.tripped = True
            raise SourceBuild


def find_pip() -> None:
    if not find_spec("pip") and sys.prefix == sys.base_prefix:
        sys.path.append(site.getusersitepackages())  # which -I leaves out
    if not find_spec("pip"):
        sys.exit(
            f"{sys.executable} has no pip; install it (`python3 -m ensurepip`, or the system's "
            "python3-pip), or put a python3 that has it first on PATH"
        )


def run_pip(arguments: list[str]) -> tuple[bool, str]:
    """Runs it in this process, under the guard. Gives whether it succeeded, and what it said."""
    guard, log, status = Guard(), io.StringIO(), None
    sys.addaudithook(guard)
    sys.argv = ["pip", *PIP_OPTIONS.split(), *arguments]
    try:
        with redirect_stdout(log), redirect_stderr(log), suppress(SourceBuild):
            runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        status = end.code
    if guard.tripped:
        sys.exit(
            "a dependency is given as source code, and building it would run that code on this "
            f"machine; choose another version, or {OWN_IMAGE}"
        )
    return not status, log.getvalue()


def has_releases(name: str) -> bool:
    """Of any kind. This only reads the index."""
    return run_pip(["index", "versions", "--pre", name])[0]


def explain_absence(requirement: str, versions: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    if versions != "none":
        newest = ", ".join(versions.split(", ")[-5:])
        return f"no wheel for {PYTHON} fits {requirement}; choose a version that has one: {newest}"
    if has_releases(name):
        return (
            f"{name} has no wheel for {PYTHON} on this machine, and building one would run its "
            f"code here; check the name, give pip your own wheel (PIP_FIND_LINKS), or {OWN_IMAGE}"
        )
    return (
        f"pip finds no package named {name} for {PYTHON}; check the spelling (the name to install "
        "can differ from the name to import) and the index (`pip config list`)"
    )


def explain(log: str) -> str:
    absent = re.search(r"satisfies the requirement (\S+).*\(from versions: (.*)\)", log)
    unreachable = re.findall(r"(?:connection broken by|Could not fetch URL) (.*)", log)
    if absent and unreachable:
        return (
            "pip cannot reach its index; check the network, and the index, proxy and certificates "
            f"in `pip config list`: {unreachable[-1]}"
        )
    if absent:
        return explain_absence(*absent.groups())
    conflict = re.search(r"conflict is caused by:\n(.*?)\n\s*\n", log, re.DOTALL)
    if conflict:
        causes = "; ".join(line.strip() for line in conflict[1].splitlines())
        return f"the versions conflict, so loosen one of them: {causes}"
    errors = re.findall(r"^(?:ERROR|error): (.*)", log, re.MULTILINE)
    last = log.strip().splitlines()[-1:]
    return "pip failed: " + "; ".join(last if "Traceback" in log else errors or last)


def needs_of(elf: mmap.mmap) -> Iterator[str]:
    """Read from the file, because a loader that lists a library can be made to run its code."""
    table, row_size, rows = struct.unpack_from("=32xQ14xHH", elf)
    segments = [struct.unpack_from("=I4xQQ8xQ", elf, table + i * row_size) for i in range(rows)]
    tags = [
        tag
        for kind, offset, _, size in segments
        if kind == PT_DYNAMIC
        for tag in struct.iter_unpack("=qQ", elf[offset : offset + size])
    ]
    names = dict(tags).get(DT_STRTAB, -1)
    for kind, offset, address, size in segments:
        if kind == PT_LOAD and address <= names < address + size:
            for start in (names - address + offset + at for tag, at in tags if tag == DT_NEEDED):
                yield os.fsdecode(elf[start : elf.find(b"\0", start)])


def libraries_wanted(root: str) -> list[str]:
    wanted: set[str] = set()
    brought: set[str] = set()
    for folder, _, names in os.walk(root):
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                if file.read(5) != b"\x7fELF\x02":
                    continue
                brought.add(name)
                elf = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with elf, suppress(struct.error, OverflowError):
                wanted.update(needs_of(elf))
    return sorted(name for name in wanted - brought if re.fullmatch(r"lib[\w.+-]+", name))


def main(stage: str, *requirements: str) -> None:
    find_pip()
    folder = os.path.join(stage, "packages")
    # Its temporary files go with the stage, and the host's Python is not what it installs into.
    os.environ.update(TMPDIR=stage, PIP_REQUIRE_VIRTUALENV="0", PIP_QUIET="0")
    options = [*INSTALL_OPTIONS.split(), "--progress-bar=off", f"--target={folder}"]
    succeeded, log = run_pip(["install", *options, "--", *requirements])
    if not succeeded:
        sys.exit(explain(log))
    sys.stdout.write(json.dumps({"folder": folder, "libraries": libraries_wanted(folder)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
