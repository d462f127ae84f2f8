"""Gets the workspace ready to be collected when a step ends. With no files, next to no work."""

from __future__ import annotations

import io
import os
import select
import sys

from hatchway_surroundings import NOT_OUTPUTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WORKSPACE = "/workspace"
BRIDGE = "/workspace/.hatch"
# Then it looks for itself, which under gVisor is many times faster than a listing from here.
HOST_SEES_WORKSPACE = os.path.isdir(BRIDGE)
READY = select.POLLIN | select.POLLOUT


class _MatplotlibWatch:
    """Sees matplotlib being imported, so that a program without it pays nothing for figures."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> object:
        if name == "matplotlib":
            os.environ.setdefault("MPLBACKEND", "agg")
            os.environ.setdefault("MPLCONFIGDIR", "/tmp/.matplotlib")
        elif name == "matplotlib.font_manager":
            import hatchway_figures

            hatchway_figures.mute_font_cache_notice()
        elif name == "matplotlib.pyplot":
            import hatchway_figures

            return hatchway_figures.find_pyplot(name, path, target)
        return None


def watch_imports() -> None:
    sys.meta_path.insert(0, _MatplotlibWatch())  # type: ignore[arg-type]


def _holds_a_file_open() -> bool:
    """One poll() rules out the pipes and sockets: a file is always ready both ways."""
    poller = select.poll()
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd > 0:  # standard input is /dev/null
            poller.register(fd, READY)
    targets = (os.readlink(f"/proc/self/fd/{fd}") for fd, can in poller.poll(0) if can == READY)
    return any(path.startswith(WORKSPACE) and not path.startswith(BRIDGE) for path in targets)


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
    """Returns whether the workspace may hold files. An interrupted step has no time to `draw`."""
    try:
        if draw and "hatchway_figures" in sys.modules:
            sys.modules["hatchway_figures"].finish_step()
        if "hatchway_own_file" in sys.modules:
            sys.modules["hatchway_own_file"].finish_step()
        if not HOST_SEES_WORKSPACE and NOT_OUTPUTS.issuperset(os.listdir(WORKSPACE)):
            return False
        if _holds_a_file_open():
            _flush_open_files()
    except BaseException:  # whatever the program has broken, its result must still be sent
        pass
    return True
