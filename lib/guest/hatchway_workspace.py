"""Gets the workspace ready to be collected when a step ends. With no files, that is one listing."""

from __future__ import annotations

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WORKSPACE = "/workspace"
NOT_OUTPUTS = {".hatch", "input"}


class _MatplotlibWatch:
    """Sees matplotlib being imported, so that a program without it pays nothing for figures."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> object:
        if name == "matplotlib":
            os.environ.setdefault("MPLBACKEND", "agg")
            os.environ.setdefault("MPLCONFIGDIR", "/tmp/.matplotlib")
        elif name == "matplotlib.pyplot":
            import hatchway_figures

            return hatchway_figures.find_pyplot(name, path, target)
        return None


def watch_imports() -> None:
    sys.meta_path.insert(0, _MatplotlibWatch())  # type: ignore[arg-type]


def _has_files() -> bool:
    try:
        return not NOT_OUTPUTS.issuperset(os.listdir(WORKSPACE))
    except OSError:
        return True


def _holds_a_file_open() -> bool:
    for fd in os.listdir("/proc/self/fd"):
        try:
            if os.readlink(f"/proc/self/fd/{fd}").startswith(WORKSPACE):
                return True
        except OSError:
            pass
    return False


def _flush_open_files() -> None:
    """The interpreter would do this at exit, but a step ends without one."""
    import gc

    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for candidate in gc.get_objects():
        if type(candidate) not in buffered:
            continue
        try:
            # Flushing a pipe could wait for ever.
            if candidate.writable() and os.path.isfile(candidate.fileno()):
                candidate.flush()
        except (OSError, ValueError, RuntimeError):
            pass


def finish_step(*, draw: bool) -> bool:
    """Returns whether the workspace holds anything. An interrupted step has no time to `draw`."""
    try:
        if draw and "hatchway_figures" in sys.modules:
            sys.modules["hatchway_figures"].show()
        if not _has_files():
            return False
        if _holds_a_file_open():
            _flush_open_files()
    except BaseException:  # whatever the program has broken, its result must still be sent
        pass
    return True
