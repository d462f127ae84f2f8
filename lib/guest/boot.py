"""The container's command: receives the runner's modules on standard input, and starts them."""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

# Bytecode works only in the kind of Python that made it.
MAGIC = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER


class Modules:
    """Imports from memory, so a module that a run never needs is never compiled or loaded."""

    def __init__(self, sources: bytes, bytecode: bytes) -> None:
        parts = sources.split(b"\0")
        self.sources = {parts[i].decode(): parts[i + 1] for i in range(0, len(parts) - 1, 2)}
        self.compiled = marshal.loads(bytecode[len(MAGIC) :]) if bytecode.startswith(MAGIC) else {}

    def compile(self, name: str) -> "CodeType":
        return compile(self.sources[name], "<hatchway>/" + name, "exec", optimize=0)

    def compile_all(self) -> bytes:
        """For the host to keep, and to send to this image's later containers."""
        self.compiled = {name: marshal.dumps(self.compile(name)) for name in self.sources}
        return bytes(MAGIC + marshal.dumps(self.compiled))

    def find_spec(self, name: str, *_: object) -> object:
        if name not in self.sources:
            return None
        return type(sys.__spec__)(name, self)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        code = marshal.loads(self.compiled[name]) if self.compiled else self.compile(name)
        exec(code, module.__dict__)


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return data


def receive() -> bytes:
    return read(int.from_bytes(read(5)[1:], "big"))


if sys.hexversion < 0x03090000:
    sys.exit("its python3 is " + sys.version.split()[0] + ", and 3.9 or later is needed")
modules = Modules(receive(), receive())
sys.meta_path.insert(0, modules)  # type: ignore[arg-type]
__import__("hatchway_init").main(modules.compile_all)
