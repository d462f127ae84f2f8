"""The table of docs/limits.md against the settings' defaults.

Those come from docs/configuration.md, which tests/unit/config/test_docs.c holds to the code. The
other files of this folder send input past the limits.
"""

import re
from fnmatch import fnmatch

import pytest

from harness.host import CHECKOUT

TABLE = (CHECKOUT / "docs/limits.md").read_text()


@pytest.fixture(scope="module")
def settings():
    """The default of each setting that has a range."""
    text = (CHECKOUT / "docs/configuration.md").read_text()
    return dict(re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\| \S+ to \S+ \|", text, re.M))


def test_each_default_is_that_of_its_setting(settings):
    cited = re.findall(r"(\d[\d,]* ?(?:[KMG]iB)?) <!-- ([\w.]+) -->", TABLE)
    assert len(cited) == TABLE.count("<!-- ")
    said = {name: re.sub("[ ,]", "", figure) for figure, name in cited}
    assert said == {name: settings[name] for name in said}


def test_each_setting_that_limits_has_a_row(settings):
    rows = [line.split("|")[1:-1] for line in TABLE.splitlines() if line.startswith("| ")][1:]
    globs = [name for _, _, cell, _ in rows for name in re.findall(r"`(.+?)`", cell)]
    assert [glob for glob in globs if not any(fnmatch(name, glob) for name in settings)] == []
    limits = [name for name in settings if re.search(r"\bmax(?!_lifetime)|_size$", name)]
    assert [name for name in limits if not any(fnmatch(name, glob) for glob in globs)] == []
