"""Has what programs use by habit work without a terminal, a notebook or a file of their own."""

from __future__ import annotations

import builtins
import sys

import hatchway_offline as offline
from hatchway_calls import EXCEPTIONS
from hatchway_imports import after_import
from hatchway_modules import modules
from hatchway_source import share_lines, sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


#: The host's latest messages, which a spawned process needs.
_context: dict[str, Any] = {}


def display(*values: object, **options: object) -> None:
    """Prints each value. A figure or an image is saved as figure-N.png."""
    import hatchway_display

    hatchway_display.display(*values, **options)


def _exit(code: Any = None) -> NoReturn:
    """The usual one closes standard input, which the next step needs."""
    raise SystemExit(code)


def _patch_traceback(traceback: Any) -> None:
    """For those that the program, `logging` or a pool formats."""
    real = traceback.StackSummary.format

    def format(self: Any, *args: Any, **kwargs: Any) -> Any:
        from hatchway_frames import without_ours

        return real(traceback.StackSummary(without_ours(self)), *args, **kwargs)

    traceback.StackSummary.format = format


def _patch_inspect(inspect: Any) -> None:
    real = inspect.getfile

    def getfile(object: Any) -> Any:
        """Works out which source or compiled file an object was defined in."""
        if isinstance(object, type) and object.__module__ == "__main__":
            from hatchway_own_file import step_of_class

            return step_of_class(object) or real(object)
        return real(object)

    inspect.getfile = getfile


def _patch_spawn(spawn: Any) -> None:
    import hatchway_spawn

    hatchway_spawn.patch(spawn, _context)


def install(setup: Any) -> None:
    _context["setup"] = setup
    vars(builtins).update(display=display, exit=_exit, quit=_exit)
    for exception in EXCEPTIONS:  # so that a traceback gives the name by which it is caught
        exception.__module__ = "builtins"
        setattr(builtins, exception.__name__, exception)
    sys.meta_path.append(modules)  # type: ignore[arg-type]
    offline.is_offline = setup["offline"]
    patches: dict[str, Any] = {
        "linecache": share_lines,
        "traceback": _patch_traceback,
        "inspect": _patch_inspect,
        "multiprocessing.spawn": _patch_spawn,
    }
    if offline.is_offline:
        patches["socket"] = offline.patch_socket
    after_import(patches)


def begin_step(message: Any) -> str:
    """Gives the step's `__file__`."""
    _context["step"] = message
    filename: str = message["filename"]
    if "__file__" not in sources[filename]:
        return filename
    from hatchway_own_file import provide

    return provide(filename)
