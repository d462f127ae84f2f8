"""The shared library's binary interface, as libabigail sees it."""

import itertools
import re
import subprocess
from xml.etree import ElementTree

from harness.host import CHECKOUT, PATIENCE, PLAIN_BUILD, output_of

HEADER = CHECKOUT / "lib/include/hatchway.h"
LIBRARY = PLAIN_BUILD / "lib/libhatchway.so"

# Nothing of the machine or the checkout, and nothing that the header does not declare.
OPTIONS = (
    "--exported-interfaces-only",
    "--drop-private-types",
    "--drop-undefined-syms",
    "--no-architecture",
    "--no-comp-dir-path",
    "--no-corpus-path",
    "--no-elf-needed",
    "--no-parameter-names",
    "--no-show-locs",
    "--type-id-style",
    "hash",
)


def describe(library, header):
    text = output_of("abidw", *OPTIONS, "--headers-dir", header.parent, library)
    # Without debugging information, or the header's types, nothing could ever differ.
    assert "<var-decl name='on_event'" in text, f"abidw cannot see the types of {library}"
    # Not --short-locs: of two source files with one base name, abidiff would skip the second.
    number = itertools.count(1)
    return re.sub(r" path='[^']*'", lambda _: f" path='unit-{next(number)}'", text) + "\n"


def _growing(tree):
    """The structs that start with their own size, and so may gain members at the end."""
    for struct in tree.iter("class-decl"):
        first = struct.find("data-member/var-decl")
        if first is not None and first.get("name") == "size":
            yield struct


def _without_growth(released, current):
    """abidiff's own suppression for this would also hide changes to the struct's other members."""
    sizes = {struct.get("name"): struct.get("size-in-bits") for struct in _growing(released)}
    for struct in _growing(current):
        if size := sizes.get(struct.get("name")):
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= int(size):
                    struct.remove(member)
                    struct.set("size-in-bits", size)
    return current


def breaks(baseline, description, folder):
    """abidiff's report of what would break a program built against the baseline, else ""."""
    current = _without_growth(ElementTree.parse(baseline), ElementTree.fromstring(description))
    path = folder / "current.abi"
    path.write_text(ElementTree.tostring(current, encoding="unicode").replace('"', "'"))
    command = ["abidiff", "--no-default-suppression", "--no-added-syms", baseline, path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode & 3 == 0, done.stderr  # the bits for abidiff's own failures
    return done.stdout if done.returncode else ""


def conflicts(released, header):
    """The same for its source: names that are gone, and what a compiler finds changed."""
    old, new = (re.sub(r"(?s)/\*.*?\*/", "", path.read_text()) for path in (released, header))
    names = re.compile(r"\b(?:hw|HW)_\w+")
    gone = sorted(set(names.findall(old)) - set(names.findall(new)))
    again = re.findall(r"^(?:HW_API|typedef) [^;{]+;", old, re.MULTILINE)
    command = "cc", "-std=c11", "-fsyntax-only", "-x", "c", "-"
    source = "\n".join([new, *again])
    done = subprocess.run(command, input=source, capture_output=True, text=True, timeout=PATIENCE)
    return "".join(f"{name} is gone\n" for name in gone) + done.stderr
