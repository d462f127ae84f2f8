"""The recorded releases."""

import re

import pytest

from harness.host import CHECKOUT

FOLDER = CHECKOUT / "tests/release"
RELEASES = sorted(path for path in FOLDER.glob("*.*.*") if path.is_dir())
VERSION = re.search(r"hatchway\s+VERSION ([\d.]+)", (CHECKOUT / "CMakeLists.txt").read_text())[1]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
