"""A program written against a release still works: the C ABI, and every other public name."""

import re

import pytest

from compatibility import abi, changelog, facts
from compatibility.releases import FOLDER, VERSION, each_release
from harness.host import CHECKOUT, output_of

PROMISE = "this breaks programs written against a release; see docs/compatibility.md\n"


def test_this_version_is_recorded():
    assert (FOLDER / VERSION).is_dir(), "run scripts/record-release"


@pytest.fixture(scope="module")
def description():
    return abi.describe(abi.LIBRARY, abi.HEADER)


@each_release
def test_the_abi(release, description, tmp_path):
    report = abi.breaks(release / "libhatchway.abi", description, tmp_path)
    assert not report, PROMISE + report


@each_release
def test_the_header(release):
    report = abi.conflicts(release / "hatchway.h", abi.HEADER)
    assert not report, PROMISE + report


def released(release, *, adapters):
    lines = (release / "surface.txt").read_text().splitlines()
    return {line for line in lines if line.startswith("adapter ") == adapters}


def check_surface(release, current, *, adapters):
    broken = set(facts.broken(released(release, adapters=adapters), current))
    unnamed = sorted(broken - changelog.named_since(release.name))
    assert not unnamed, PROMISE + "\n".join(unnamed)


@each_release
def test_the_surface(cli, release):
    check_surface(release, facts.of_product(cli), adapters=False)


@pytest.mark.long
@each_release
def test_the_adapters(release):
    check_surface(release, facts.of_adapters(), adapters=True)


@each_release
def test_a_break_that_the_changelog_does_not_name_fails(release):
    with pytest.raises(AssertionError, match="gone: exit ok: 0"):
        check_surface(release, released(release, adapters=False) - {"exit ok: 0"}, adapters=False)


def test_only_a_later_row_with_an_upgrade_step_names_a_break():
    text = """
## 0.2.0
| A <!-- gone: a --> <!-- new: b --> | Do this. |
| C <!-- gone: c --> | |
D <!-- gone: d -->
## 0.1.0
| E <!-- gone: e --> | Do that. |
"""
    assert changelog.named_since("0.1.0", text) == {"gone: a", "new: b"}


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("a", "a|b|b: needs x|a: keyword y", True),
        ("a|b", "a", False),
        ("a|a: defaults to 1", "a|a: defaults to 2", False),
        ("a|a: needs x", "a", True),
        ("a", "a|a: needs x", False),
        ("a: from 1KiB to 1GiB", "a: from 16B to 1TiB", True),
        ("a: from 1KiB to 1GiB", "a: from 1KiB to 512MiB", False),
        ("a: from 1ms to 1d", "a: from 1s to 2d", False),
        ("a: from 0 to 9", "b: from 0 to 9", False),
    ],
)
def test_which_changes_break_the_surface(before, after, is_kept):
    assert (facts.broken(set(before.split("|")), set(after.split("|"))) == []) == is_kept


# An edit of the header, and a word of the report, or None if old programs still work.
HEADER_EDITS = {
    "nothing": ("", "", None),
    "a new function": (r"HW_API void hw_free\(", "HW_API void hw_more(void);\n\\g<0>", None),
    "a hook at the end": ("} hw_hooks;", "void *more; \\g<0>", None),
    "a renamed parameter": (r"hw_free\(void \*\w+", "hw_free(void *other", None),
    "a removed function": (r"HW_API void hw_free\(.*", "", "hw_free"),
    "a new parameter": (r"hw_free\(", "hw_free(int more, ", "hw_free"),
    "another result": ("int hw_call_return", "long hw_call_return", "hw_call_return"),
    "a callback's parameter": (r"typedef void hw_event_fn\(", "\\g<0>int more, ", "hw_hooks"),
    "a hook in the middle": ("    hw_event_fn \\*on_event;", "void *more; \\g<0>", "hw_hooks"),
    "a changed hook and a new one": (
        r"(?s)hw_cancel \*cancel;(.*)} hw_hooks;",
        "long cancel;\\1 void *more; } hw_hooks;",
        "hw_hooks",
    ),
    "a longer error": (r"message\[\d+]", "message[4096]", "hw_error"),
}


def stand_in(header_text, folder):
    """Describes a library of empty functions, built from that header."""
    header, library = folder / "hatchway.h", folder / "libhatchway.so"
    header.write_text(header_text)
    functions = re.findall(r"^HW_API ([^;]+);", header_text, re.MULTILINE)
    (folder / "empty.c").write_text('#include "hatchway.h"\n' + "{}\n".join(functions) + "{}\n")
    flags = "-g", "-shared", "-fPIC", "-Wl,-soname,libhatchway.so.0", "-Wl,--undefined-version"
    script = f"-Wl,--version-script={folder}/names.map"
    names = (CHECKOUT / "lib/api/hatchway.map").read_text()
    (folder / "names.map").write_text(names + "LATER { global: hw_more; };\n")
    output_of("cc", *flags, script, folder / "empty.c", "-o", library)
    return abi.describe(library, header)


@pytest.mark.long
@pytest.mark.parametrize("edit", HEADER_EDITS)
def test_which_changes_break_the_abi(edit, tmp_path):
    pattern, replacement, word = HEADER_EDITS[edit]
    text, count = re.subn(pattern, replacement, abi.HEADER.read_text(), count=1)
    assert count == 1
    report = abi.breaks(FOLDER / VERSION / "libhatchway.abi", stand_in(text, tmp_path), tmp_path)
    assert word in report if word else report == ""
    if not word:
        assert abi.conflicts(FOLDER / VERSION / "hatchway.h", tmp_path / "hatchway.h") == ""


@each_release
def test_abidiff_looks_at_every_function(release, description, tmp_path):
    """With one more parameter on each, in this build's own description."""
    parameter = re.search(r"<parameter .*", description)[0]
    changed = re.sub(r"<function-decl .*", lambda found: found[0] + parameter, description)
    report = abi.breaks(release / "libhatchway.abi", changed, tmp_path)
    names = re.findall(r"^HW_API [^(]*?(\w+)\(", (release / "hatchway.h").read_text(), re.M)
    assert [name for name in names if f" {name}(" not in report] == []
    assert names


@pytest.mark.long
@pytest.mark.parametrize(
    ("before", "after", "word"),
    [
        ("int hw_call_return", "long hw_call_return", "hw_call_return"),
        ("typedef int hw_check_fn", "typedef long hw_check_fn", "hw_check_fn"),
        ("define HW_HOOKS_INIT", "define HW_HOOKS_START", "HW_HOOKS_INIT is gone"),
    ],
)
def test_which_changes_break_the_source(before, after, word, tmp_path):
    header = tmp_path / "hatchway.h"
    header.write_text(abi.HEADER.read_text().replace(before, after))
    assert word in abi.conflicts(FOLDER / VERSION / "hatchway.h", header)
