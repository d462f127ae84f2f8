"""What `hatchway doctor` runs in a real sandbox, as an ordinary program that ends in probe()."""

from __future__ import annotations

import sys
from types import ModuleType


def probe(sources: dict[str, str], *arguments: object) -> object:
    """Each of `sources` may import those before it."""
    for filename, source in sources.items():
        name = filename.removesuffix(".py")
        sys.modules[name] = ModuleType(name)
        exec(compile(source, filename, "exec"), vars(sys.modules[name]))
    return sys.modules["probe_report"].report(*arguments)
