"""The container's command: receives the runner's modules on standard input, and starts them."""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any

# Bytecode works only in the kind of Python that made it.
MAGIC = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER


class Modules:
    """Imports from memory, so a module that a run never needs is never compiled or loaded."""

    def __init__(self) -> None:
        """Each page that this touches delays the start, so nothing is copied or kept in vain."""
        self.compiled: dict[str, Any] = {}  # bytes, or a view of them
        self.sources: dict[str, bytes] = {}
        bytecode = memoryview(read(next_size()))
        if bytecode[: len(MAGIC)] != MAGIC:
            parts = bytes(read(next_size())).split(b"\0")
            self.sources = {parts[i].decode(): parts[i + 1] for i in range(0, len(parts) - 1, 2)}
            return
        end = len(bytecode)
        for name, size in marshal.loads(bytecode[len(MAGIC) :]):
            self.compiled[name] = bytecode[end - size : end]
            end -= size
        left = next_size()
        while left:
            left -= len(os.read(0, min(left, 1 << 16)) or sys.exit(1))

    def compile(self, name: str) -> "CodeType":
        return compile(self.sources[name], "<hatchway>/" + name, "exec", optimize=0)

    def compile_all(self) -> bytes:
        """For the host to keep, and to send to this image's later containers."""
        self.compiled |= {name: marshal.dumps(self.compile(name)) for name in self.sources}
        sizes = [(name, len(code)) for name, code in reversed(self.compiled.items())]
        return b"".join([MAGIC, marshal.dumps(sizes), *self.compiled.values()])

    def find_spec(self, name: str, *_: object) -> object:
        if name not in self.compiled and name not in self.sources:
            return None
        make: Any = type(sys.__spec__)
        return make(name, self, is_package=name == "hatchway_codec")

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        code = marshal.loads(self.compiled[name]) if self.compiled else self.compile(name)
        exec(code, module.__dict__)


def read(size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        rest = rest[os.readv(0, [rest]) or sys.exit(1) :]
    return data


def next_size() -> int:
    return int.from_bytes(read(5)[1:], "big")


if sys.hexversion < 0x03090000:
    sys.exit("its python3 is " + sys.version.split()[0] + ", and 3.9 or later is needed")
modules = Modules()
sys.meta_path.insert(0, modules)  # type: ignore[arg-type]
__import__("hatchway_init").main(modules.compile_all)
