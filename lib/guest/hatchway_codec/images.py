"""Pillow's images and matplotlib's figures, which cross as files."""

from __future__ import annotations

import io
from typing import Any, BinaryIO

from .libraries import is_a, load

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def is_figure(value: object) -> bool:
    return is_a(value, "matplotlib.figure", "Figure")


def is_image(value: object) -> bool:
    return is_a(value, "PIL.Image", "Image") or is_figure(value)


def format_of(image: Any, *, only_png: bool) -> str:
    if is_figure(image):
        return "png"
    # A camera's JPEG may have a preview as a second frame.
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
        raise ValueError("this image has several frames; pass its file, or image.copy() for one")
    if image.mode in _PNG_MODES:
        return "png"
    if only_png:
        raise ValueError(f"a PNG cannot hold an image of mode {image.mode}; use .convert('RGB')")
    return "tiff"


def write(image: Any, kind: str, target: str | BinaryIO) -> None:
    if is_figure(image):
        image.savefig(target, format=kind, bbox_inches="tight")
    else:
        image.save(target, format=kind)


def read(data: bytes, formats: tuple[str, ...] | None) -> Any:
    """Reads only the header. Pillow decodes the pixels when they are first used."""
    pillow = load("PIL.Image")
    try:
        image = pillow.open(io.BytesIO(data), formats=formats)
    except (OSError, pillow.DecompressionBombError) as cause:
        raise ValueError(f"the file is not an image that can be read: {cause}") from cause
    if formats and image.width * image.height > (pillow.MAX_IMAGE_PIXELS or float("inf")):
        raise ValueError(f"an image of {image.width} by {image.height} pixels is too large")
    return image
