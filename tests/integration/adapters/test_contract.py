"""Each framework's adapter against the real package, by the checks in contract.py."""

from pathlib import Path

import pytest

from harness.python import FRAMEWORKS_PYTHON, start_python

HERE = Path(__file__).parent
# Its SDK starts a large program for each conversation.
LONG = {"claude_agent"}
DRIVERS = [
    pytest.param(path.stem, marks=[pytest.mark.long] if path.stem in LONG else [])
    for path in sorted(HERE.glob("drivers/[a-z]*.py"))
]


@pytest.mark.slow
@pytest.mark.parametrize("driver", DRIVERS)
def test_contract(cli, driver):
    def run(phase):
        process = start_python(cli, HERE / "contract.py", driver, phase, python=FRAMEWORKS_PYTHON)
        return process.finish().expect(0).stdout

    cli.env["HATCHWAY_PROGRAM"] = str(cli.binary)
    ending = run("first")
    assert (run("second") if ending == "paused\n" else ending) == "all checked\n"


def test_importing_hatchway_loads_no_framework(cli):
    code = """
import sys
before = set(sys.modules)
import hatchway, hatchway._code_tool
loaded = {name.partition(".")[0] for name in sys.modules.keys() - before}
print(*sorted(loaded - sys.stdlib_module_names))
"""
    process = start_python(cli, "-c", code, python=FRAMEWORKS_PYTHON)
    assert process.finish().expect(0).stdout == "hatchway\n"
