"""Values that are not plain JSON, on their way out of the program and into it."""

from __future__ import annotations

import io
import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import hatchway_wire as wire
from hatchway_codec import images
from hatchway_codec.notes import here
from hatchway_codec.pack import Packed, Packer
from hatchway_codec.text import Digits, spell
from hatchway_codec.unpack import Unpacker
from hatchway_planned import PlannedResult, refuse
from hatchway_workspace import WORKSPACE

if TYPE_CHECKING:
    from hatchway_attachments import Attachments


class Outgoing(Packer):
    def __init__(self, *, lenient: bool, allow_nan: bool) -> None:
        self.lenient = lenient
        self.allow_nan = allow_nan

    def special(self, value: Any) -> Packed | None:
        if isinstance(value, PlannedResult):
            return repr(value), ()
        if type(value).__module__ == "hatchway_exact":
            return Digits(repr(value)), ()
        return None

    def image(self, image: Any) -> Packed:
        # A last line such as plt.figure() has drawn nothing but the background.
        if self.lenient and images.is_figure(image) and len(image.get_children()) <= 1:
            return repr(image), ()
        kind = images.format_of(image, only_png=True)
        stem = "figure" if images.is_figure(image) else "image"
        names = (f"{stem}-{number}.{kind}" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(f"{WORKSPACE}/{name}"))
        images.write(image, kind, f"{WORKSPACE}/{name}")
        return name, here("image")

    def texts(self, value: object) -> tuple[str, str]:
        """Its JSON, and that of its notes if it has any."""
        packed, notes = self.whole(value)
        return spell(packed), spell(notes) if notes else ""


class ForTool(Outgoing):
    def __init__(self, attachments: Callable[[], Attachments] | None) -> None:
        super().__init__(lenient=False, allow_nan=True)
        self.attachments = attachments

    def special(self, value: Any) -> Packed | None:
        return refuse(value) if isinstance(value, PlannedResult) else super().special(value)

    def image(self, image: Any) -> Packed:
        if not self.attachments:
            raise TypeError("an image cannot stand here; pass it in a list or dict")
        png = io.BytesIO()
        images.write(image, images.format_of(image, only_png=True), png)
        return self.attachments().send(png, "image.png"), here("image")


class Incoming(Unpacker):
    trusting = True

    def __init__(self, give_back: Callable[[str], None] | None = None) -> None:
        self.give_back = give_back

    def locate(self, path: str) -> str:
        return os.path.join(WORKSPACE, path)

    def release(self, path: str) -> None:
        if self.give_back:
            self.give_back(path)

    def read(self, path: Any) -> bytes:
        with open(self.locate(path), "rb") as file:
            data = file.read()
        self.release(path)
        return data

    def decode(self, text: str) -> Any:
        return wire.decode(text.encode())
