"""A program's own text, for one that looks for it."""

from __future__ import annotations

import os
import re

from hatchway_source import sources
from hatchway_workspace import WORKSPACE

# As in `open(__file__)`, `Path(__file__).read_text()` and `[sys.executable, __file__]`.
_READS = re.compile(
    r"(?:open|exists|isfile|getsize|getmtime|stat|copy\w*|run_path)\(\s*(?:[\w.]+\()*__file__\)*\s*[,)]"
    r"|__file__\)(?:\.resolve\(\))?\.(?:read_|open|exists|is_file|stat)"
    r"|,\s*(?:[\w.]+\()*__file__\)*\s*[],]"
)
_written: dict[str, bytes] = {}


def step_of_class(kind: type) -> str | None:
    """`inspect` would look in the latest step."""
    for member in vars(kind).values():
        filename = getattr(getattr(member, "__code__", None), "co_filename", None)
        if filename in sources:
            return str(filename)
    pattern = re.compile(rf"^\s*class {re.escape(kind.__name__)}\b", re.MULTILINE)
    return next((name for name in reversed(sources) if pattern.search(sources[name])), None)


def provide(filename: str) -> str:
    """Gives `__file__`. It is a file only if the program reads it, which others would list."""
    if not _READS.search(sources[filename]):
        return filename
    name = re.sub(r"[<> ]", "", os.path.basename(filename)).removesuffix(".py") + ".py"
    path, text = f"{WORKSPACE}/{name}", sources[filename].encode()
    try:
        with open(path, "xb") as file:
            file.write(text)
    except OSError:
        return filename
    _written[path] = text
    return path


def finish_step() -> None:
    """It is no output, unless the program has changed it."""
    while _written:
        path, text = _written.popitem()
        if os.path.isfile(path) and os.path.getsize(path) == len(text):
            with open(path, "rb") as file:
                if file.read() == text:
                    os.unlink(path)
