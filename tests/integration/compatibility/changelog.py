"""The changes to a release's surface that the changelog names.

Each stands as a comment in a row of a table, beside the row's upgrade step.
"""

import re

from harness.host import CHECKOUT

ROW = re.compile(r"^\| (.+) \| (\S.*) \|$", re.MULTILINE)


def named_since(version, text=None):
    text = (CHECKOUT / "CHANGELOG.md").read_text() if text is None else text
    later, heading, _ = text.partition(f"\n## {version}\n")
    assert heading, f"CHANGELOG.md has no section for {version}"
    return {
        fact for change, _ in ROW.findall(later) for fact in re.findall(r"<!-- (.+?) -->", change)
    }
