"""Saves matplotlib's figures where a desktop would show them: as PNG files in the workspace.

A backend of our own would not do: programs often choose Agg, and child processes could not load it.
"""

from __future__ import annotations

import functools
import itertools
import logging
import os
import sys
from importlib.machinery import PathFinder

from hatchway_workspace import WORKSPACE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_numbers = itertools.count(1)


def mute_font_cache_notice() -> None:
    """Every sandbox builds that cache; only on a busy host would matplotlib say so."""
    logger = logging.getLogger("matplotlib.font_manager")
    logger.addFilter(lambda record: "building the font cache" not in str(record.msg))


def find_pyplot(name: str, path: Any, target: Any) -> object:
    """Finds it as usual, and arranges to adapt it once it is loaded."""
    spec: Any = PathFinder.find_spec(name, path, target)
    if spec:
        load = spec.loader.exec_module

        def load_and_adapt(pyplot: Any) -> None:
            load(pyplot)
            pyplot.show = show
            pyplot.Figure.savefig = _noting_saves(pyplot.Figure.savefig)

        spec.loader.exec_module = load_and_adapt
    return spec


def _noting_saves(savefig: Any) -> Any:
    @functools.wraps(savefig)
    def save_and_note(figure: Any, fname: Any, *args: Any, **kwargs: Any) -> None:
        savefig(figure, fname, *args, **kwargs)
        if not isinstance(fname, (str, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(fname))
        if path.startswith(WORKSPACE + "/") and os.path.splitext(path)[1].lower() in (".png", ""):
            figure.hatchway_saved = True
            figure.stale = False  # until it is next changed

    return save_and_note


def _save(figure: Any) -> None:
    is_saved = getattr(figure, "hatchway_saved", False) and not figure.stale
    is_blank = len(figure.get_children()) <= 1  # its background
    if is_saved or is_blank:
        return
    paths = (f"{WORKSPACE}/figure-{number}.png" for number in _numbers)
    path = next(path for path in paths if not os.path.lexists(path))
    try:
        figure.savefig(path, format="png", bbox_inches="tight")
    except Exception as error:
        print(f"a figure could not be saved: {type(error).__name__}: {error}", file=sys.stderr)


def show(*_: object, **__: object) -> None:
    """Saves each open figure, and closes it, as closing its window would."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot:
        for number in pyplot.get_fignums():
            _save(pyplot.figure(number))
            pyplot.close(number)
