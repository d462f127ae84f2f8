"""The container's command: receives the runner's modules on standard input, and starts them."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


class Modules:
    """Imports from source held in memory, so a module that a run never needs is never compiled."""

    def __init__(self, sources: "dict[str, bytes]") -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> object:
        if name not in self.sources:
            return None
        return type(sys.__spec__)(name, self)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        exec(compile(self.sources[name], "<hatchway>/" + name, "exec"), module.__dict__)


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return data


if sys.hexversion < 0x03090000:
    sys.exit("its python3 is " + sys.version.split()[0] + ", and 3.9 or later is needed")
parts = read(int.from_bytes(read(5)[1:], "big")).split(b"\0")
sources = {parts[i].decode(): parts[i + 1] for i in range(0, len(parts) - 1, 2)}
sys.meta_path.insert(0, Modules(sources))  # type: ignore[arg-type]
__import__("hatchway_init").main()
