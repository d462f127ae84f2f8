"""`display()`, and IPython.display where the image lacks it: text is printed, pictures saved."""

from __future__ import annotations

import json
import sys
from typing import Any

__all__ = [
    "HTML",
    "JSON",
    "SVG",
    "Code",
    "FileLink",
    "Image",
    "Latex",
    "Markdown",
    "Math",
    "Pretty",
    "clear_output",
    "display",
]


class Pretty:
    def __init__(self, data: Any = None, url: Any = None, filename: Any = None, **_: Any) -> None:
        self.data = next((each for each in (data, filename, url) if each is not None), "")

    def __repr__(self) -> str:
        return str(self.data)


class JSON(Pretty):
    def __repr__(self) -> str:
        return json.dumps(self.data, indent=2, ensure_ascii=False, default=str)


class Image(Pretty):
    def __repr__(self) -> str:
        return "<image>" if isinstance(self.data, bytes) else f"<image {self.data}>"


HTML = SVG = Code = Latex = Markdown = Math = FileLink = Pretty


def clear_output(*_: object, **__: object) -> None:
    """What has been printed stays."""


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def display(*values: Any, **_: object) -> None:
    """Prints each value. A figure or an image is saved as figure-N.png."""
    for value in values:
        if _is_a(value, "matplotlib.figure", "Figure"):
            __import__("hatchway_figures").save(value)
        elif _is_a(value, "PIL.Image", "Image"):
            value.save(__import__("hatchway_figures").next_path())
        elif isinstance(value, Image) and isinstance(value.data, bytes):
            suffix = "jpg" if value.data.startswith(b"\xff\xd8") else "png"
            with open(__import__("hatchway_figures").next_path(suffix), "wb") as file:
                file.write(value.data)
        elif _is_a(value, "pandas.io.formats.style", "Styler"):
            print(value.data)
        else:
            print(value)
