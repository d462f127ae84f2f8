"""Lists matplotlib's own fonts as its cache would, and runs none of its code.

Standard input has what install.py printed. The list goes into matplotlib's data, for the guest.
The rules are those of matplotlib.font_manager, as far as the fonts that it ships need them. For a
version of the cache that is not known here nothing is written, and matplotlib makes its own.
"""

from __future__ import annotations

import json
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# FontManager.__version__, and whether its entries have an index and fonts their other names.
VERSIONS = {"330": False, "390": False, "'3.11.0'": True}

MAC_ENGLISH, WINDOWS_ENGLISH = (1, 0, 0), (3, 1, 0x409)
FAMILY, SUBFAMILY, FULL_NAME, TYPOGRAPHIC_FAMILY, WWS_FAMILY = 1, 2, 4, 16, 21
AFM_WEIGHTS = """
    ultralight light normal regular book medium roman semibold demibold demi bold heavy black
"""
STRETCHES = {"narrow|cond": "condensed", "wide|expanded|extended": "expanded"}

Entry = dict[str, object]


def entry(name: str, full_name: str, style: str, weight: object) -> Entry:
    stretches = (value for words, value in STRETCHES.items() if re.search(words, full_name.lower()))
    return {
        "name": name,
        "style": style,
        "variant": "normal",
        "weight": weight,
        "stretch": next(stretches, "normal"),
        "size": "scalable",
    }


def afm_entries(font: bytes) -> Iterator[Entry]:
    header = font.decode("latin-1").partition("StartCharMetrics")[0]
    fields = dict(re.findall(r"^(\w+) +(.*?)\s*$", header, re.MULTILINE))
    weight = fields["Weight"].lower()
    yield entry(
        fields["FamilyName"],
        fields["FontName"],
        "italic" if float(fields["ItalicAngle"]) else "normal",
        weight if weight in AFM_WEIGHTS.split() else "normal",
    )


def tables_of(font: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from(">4xH", font)
    rows = struct.iter_unpack(">4s4xII", font[12 : 12 + 16 * count])
    wanted = b"name", b"OS/2"
    return {tag: font[start : start + size] for tag, start, size in rows if tag in wanted}


def names_in(table: bytes) -> dict[int, str]:
    count, texts = struct.unpack_from(">2xHH", table)
    rows = list(struct.iter_unpack(">6H", table[6 : 6 + 12 * count]))
    names = {}
    for language, encoding in (WINDOWS_ENGLISH, "utf-16-be"), (MAC_ENGLISH, "latin-1"):
        for *key, number, size, start in rows:
            if tuple(key) == language and number <= WWS_FAMILY:
                names[number] = table[texts + start : texts + start + size].decode(encoding)
    return names


def ttf_entries(font: bytes, *, with_other_names: bool) -> Iterator[Entry]:
    tables = tables_of(font)
    names = names_in(tables[b"name"])
    (weight,) = struct.unpack_from(">4xH", tables[b"OS/2"])
    full_name = names[FULL_NAME].lower()
    style = next((style for style in ("oblique", "italic") if style in full_name), "normal")
    family = names.get(TYPOGRAPHIC_FAMILY) or names[FAMILY]
    yield entry(family, full_name, style, weight)
    if with_other_names and names[FAMILY] != family:
        is_bold = "bold" in names[SUBFAMILY].lower()
        yield entry(names[FAMILY], full_name, style, 700 if is_bold else 400)


def write_list(package: Path) -> None:
    source = (package / "font_manager.py").read_text()
    (version,) = re.findall(r"^    __version__ = (.*)", source, re.MULTILINE)
    is_indexed = VERSIONS[version]
    data = package / "mpl-data"
    lists: dict[str, list[Entry]] = {".afm": [], ".ttf": []}
    for path in sorted(data.glob("fonts/*/*.*")):
        if path.suffix == ".afm":
            entries = afm_entries(path.read_bytes())
        elif path.suffix == ".txt":
            continue
        else:
            entries = ttf_entries(path.read_bytes(), with_other_names=is_indexed)
        place = {"fname": str(path.relative_to(data)), **({"index": 0} if is_indexed else {})}
        lists[path.suffix] += [{**place, **each, "__class__": "FontEntry"} for each in entries]
    manager = {
        "_version": json.loads(version.replace("'", '"')),
        "_FontManager__default_weight": "normal",
        "default_size": None,
        "defaultFamily": {"ttf": "DejaVu Sans", "afm": "Helvetica"},
        "afmlist": lists[".afm"],
        "ttflist": lists[".ttf"],
        "__class__": "FontManager",
    }
    (data / f"fontlist-v{manager['_version']}.json").write_text(json.dumps(manager))


if __name__ == "__main__":
    # No matplotlib, or not one that is known.
    with suppress(OSError, ValueError, KeyError, struct.error):
        write_list(Path(json.load(sys.stdin)["folder"], "matplotlib"))
