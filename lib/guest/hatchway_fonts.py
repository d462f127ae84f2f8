"""Hands matplotlib the list of its fonts that the default image holds, as its cache."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The list has only matplotlib's own. An image that is built on ours, or a program, may add more.
OTHER_FONTS = """
    /usr/X11R6/lib/X11/fonts /usr/X11/lib/X11/fonts /usr/share/fonts /usr/local/share/fonts
    /usr/lib/openoffice/share/fonts ~/.fonts ~/.local/share/fonts $XDG_DATA_HOME/fonts
"""


def install_list(matplotlib: Any) -> None:
    folders = (os.path.expanduser(os.path.expandvars(path)) for path in OTHER_FONTS.split())
    if any(map(os.path.isdir, folders)):
        return
    for source in glob.glob(os.path.join(matplotlib.get_data_path(), "fontlist-v*.json")):
        with contextlib.suppress(OSError):  # matplotlib then makes its own
            cache = os.path.join(matplotlib.get_cachedir(), os.path.basename(source))
            with open(source, "rb") as original, open(cache, "xb") as copy:
                shutil.copyfileobj(original, copy)
