"""Which frames of a traceback are shown."""

from __future__ import annotations

import os

from hatchway_source import CALL_FRAME, RUNNER_FILES, sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from traceback import FrameSummary

_LIBRARY = os.path.dirname(os.__file__) + "/"
# These only pass a program's exception on.
_SCHEDULERS = tuple(
    _LIBRARY + name for name in ("asyncio/", "concurrent/", "multiprocessing/", "threading.py")
)


def _is_boot(frame: FrameSummary) -> bool:
    return frame.filename == "<string>" and frame.name in ("<module>", "exec_module")


def without_ours(frames: Iterable[FrameSummary]) -> list[FrameSummary]:
    frames = list(frames)
    if len(frames) > 1 and _is_boot(frames[0]) and frames[1].filename.startswith(RUNNER_FILES):
        del frames[0]
    kept: list[FrameSummary] = []
    for frame in frames:
        # Python would leave out those of an import, but for our frames among them.
        if frame.filename.startswith((RUNNER_FILES, "<frozen importlib._bootstrap")):
            continue
        place = frame.filename, frame.lineno
        if frame.name != CALL_FRAME or not kept or (kept[-1].filename, kept[-1].lineno) != place:
            kept.append(frame)
    return kept


def without_schedulers(frames: list[FrameSummary]) -> list[FrameSummary]:
    """For an error's report, where they would bury the program's own lines."""
    if not any(frame.filename in sources for frame in frames):
        return frames
    idle = _LIBRARY + "selectors.py"
    return [frame for frame in frames if not frame.filename.startswith((*_SCHEDULERS, idle))]
