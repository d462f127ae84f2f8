"""A notebook's `%` and `!` lines. Only a line that Python has refused is taken for one."""

from __future__ import annotations

import ast
import os
import re
import sys
import time
import warnings
from typing import Any

_HERE = "__import__('hatchway_magics')"
_MAGIC = re.compile(
    r"(?P<indent>\s*)(?:(?P<target>\w+)\s*=\s*(?=!))?"
    r"(?P<mark>%%|%|!|```|(?=pip3? install ))(?P<text>.*)"
)
_IGNORED = "matplotlib", "load_ext", "reload_ext", "autoreload", "config", "precision", "xmode"
_COMMANDS = "pip", "conda", "mamba", "uv", "ls", "cat", "mkdir", "cp", "mv", "rm", "rmdir", "pwd"
_INSTALL = re.compile(r"\b(?:pip3?|conda|mamba|apt|apt-get|uv|npm)\s+(?:-\S+\s+)*(?:install|add)\b")
_TIMING_OPTIONS = re.compile(r"^(?:-[nrp]\s*\d+\s+|-[qo]\s+)*")


def _translate_line(name: str, rest: str) -> str | None:
    if name in _IGNORED:
        return "pass"
    if name in _COMMANDS:
        return f"{_HERE}.shell({f'{name} {rest}'!r})"
    if name in ("cd", "env"):
        return f"{_HERE}.{name}({rest!r})"
    if name not in ("time", "timeit"):
        return None
    code = _TIMING_OPTIONS.sub("", rest)  # run once, since it may call a tool
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return f"with {_HERE}.Timer(): {code}"
    return f"{_HERE}.Timer().stop({code.partition('  #')[0]})"


def _translate_cell(name: str, rest: str, body: str) -> str | None:
    if name in ("bash", "sh"):
        return f"{_HERE}.shell({body!r}, is_cell=True)"
    if name == "writefile" and rest:
        return f"{_HERE}.write_file({rest!r}, {body!r})"
    return None


def _translate(lines: list[str], index: int, found: re.Match[str]) -> str | None:
    mark, text = found["mark"], found["text"].strip()
    name, _, rest = text.partition(" ")
    if mark == "```":
        return ""
    if mark == "%":
        return _translate_line(name, rest.strip())
    if mark != "%%":
        target = found["target"]
        if target:
            return f"{target} = {_HERE}.shell({text!r}, captures=True)"
        return f"{_HERE}.shell({text!r})"
    if name in ("time", "timeit"):
        return f"{_HERE}.time_step()"
    body = "".join(line + "\n" for line in lines[index + 1 :]).rstrip("\n") + "\n"
    del lines[index + 1 :]
    return _translate_cell(name, rest.strip(), body)


def parse_cell(source: str, filename: str) -> Any:
    lines = source.split("\n")
    changed: set[int] = set()
    tree: Any = None
    while tree is None:
        try:
            with warnings.catch_warnings():  # or each round would repeat them
                warnings.simplefilter("ignore")
                # Under its own name, Python would quote a file that happens to have it.
                text = "\n".join(lines)
                tree = compile(text, "<cell>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        except SyntaxError as error:
            error.filename = filename
            index = _find_magic(lines, error.lineno or 0, changed)
            found = None if index is None else _MAGIC.match(lines[index])
            if index is None or not found:
                raise
            place = filename, index + 1, len(found["indent"]) + 1, lines[index]
            python = _translate(lines, index, found)
            if python is None:
                word = found["mark"] + found["text"].partition(" ")[0]
                raise SyntaxError(f"{word} works only in IPython; use Python", place) from None
            lines[index] = found["indent"] + python
            changed.add(index + 1)
    for node in ast.walk(tree):
        if getattr(node, "lineno", 0) in changed:  # its columns are not those of the line shown
            vars(node).update(col_offset=-1, end_col_offset=-1)
    return tree


def _find_magic(lines: list[str], number: int, changed: set[int]) -> int | None:
    """Python may report a later line first, such as an unclosed quote in a cell of shell."""
    for index, line in enumerate(lines[:number]):
        if line.startswith("%%") and index < 2:  # an adapter may have put a line before it
            return index
    return number - 1 if 0 < number <= len(lines) and number not in changed else None


# ---- What the translated lines call ----


class Timer:
    def __init__(self) -> None:
        self.began = time.perf_counter()

    def stop(self, value: object = None) -> object:
        print(f"Wall time: {time.perf_counter() - self.began:.3f} s")
        return value

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.stop()


_step_timers: list[Timer] = []


def time_step() -> None:
    _step_timers.append(Timer())


def finish_step() -> None:
    while _step_timers:
        _step_timers.pop().stop()


def _expand(text: str, frame: Any) -> str:
    """`{name}` and `$name` stand for the program's variables, where it has them."""
    variables = {**frame.f_globals, **frame.f_locals}

    def value(found: re.Match[str]) -> str:
        return str(variables.get(found[1] or found[2], found[0]))

    return re.sub(r"(?<!\$)\{(\w+)\}|\$(\w+)", value, text)


def cd(path: str) -> None:
    os.chdir(os.path.expanduser(_expand(path, sys._getframe(1)).strip("'\"") or "~"))


def env(text: str) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", _expand(text, sys._getframe(1)), maxsplit=1)
    if value:
        os.environ[name] = value[0]
        return None
    return os.environ[name] if name else dict(os.environ)


def write_file(words: str, text: str) -> None:
    path = words.removeprefix("-a ").strip()
    with open(path, "w" if path == words else "a") as file:
        file.write(text)


def shell(command: str, *, captures: bool = False, is_cell: bool = False) -> list[str] | None:
    """Unlike in a notebook, a failure is an error: the next lines count on the command."""
    import shutil
    import subprocess

    import hatchway_offline as offline

    command = command if is_cell else _expand(command, sys._getframe(1))
    if offline.is_offline and _INSTALL.search(command):
        offline.require_installed(command)
        return None
    output = subprocess.PIPE if captures else None
    done = subprocess.run(
        command, shell=True, executable=shutil.which("bash"), stdout=output, text=True, check=True
    )
    return done.stdout.splitlines() if captures else None
