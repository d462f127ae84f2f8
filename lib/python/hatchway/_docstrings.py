"""What a Google, NumPy or Sphinx docstring says of a function, its parameters and its result."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

_PARAMETERS = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters"
_GOOGLE = re.compile(rf"^({_PARAMETERS}|Returns?):[ \t]*\n((?:[ \t]+.*\n|\n)+)", re.M)
_NUMPY = re.compile(rf"^({_PARAMETERS}|Returns)\n-{{3,}}\n((?:(?!.+\n-{{3,}}\n).*\n)*)", re.M)
_SPHINX = re.compile(r"^:(param|parameter|arg|keyword|type|returns?|rtype)\b([^:\n]*):"
                     r"(.*\n(?:[ \t]+.*\n)*)", re.M)  # fmt: skip
_GOOGLE_ENTRY = re.compile(r"\**(\w+)\s*(?:\(.*?\))?\s*:(.*)")


@dataclass
class Docstring:
    description: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    returns: str = ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _entries(section: str) -> Iterator[tuple[str, str]]:
    """Each line at the margin, with the indented lines below it."""
    for entry in re.split(r"\n(?=\S)", textwrap.dedent(section).strip()):
        head, _, rest = entry.partition("\n")
        yield head, _one_line(rest)


def parse(text: str | None) -> Docstring:
    found = Docstring()

    def google(section: re.Match[str]) -> str:
        if section[1].startswith("Return"):
            found.returns = _one_line(section[2])
            return ""
        for head, rest in _entries(section[2]):
            if entry := _GOOGLE_ENTRY.match(head):
                found.parameters[entry[1]] = _one_line(f"{entry[2]} {rest}")
        return ""

    def numpy(section: re.Match[str]) -> str:
        for head, rest in _entries(section[2]):
            if section[1] == "Returns":
                found.returns = _one_line(f"{found.returns} {rest or head}")
            else:
                names = re.findall(r"\w+", head.partition(":")[0])
                found.parameters.update(dict.fromkeys(names, rest))
        return ""

    def sphinx(entry: re.Match[str]) -> str:
        if entry[1].startswith("return"):
            found.returns = _one_line(entry[3])
        elif not entry[1].endswith("type") and (words := entry[2].split()):
            found.parameters[words[-1]] = _one_line(entry[3])
        return ""

    rest = inspect.cleandoc(text or "") + "\n"
    found.description = _SPHINX.sub(sphinx, _NUMPY.sub(numpy, _GOOGLE.sub(google, rest))).strip()
    return found
