from contextlib import closing
from pathlib import Path

import pytest

from harness.host import output_of
from manual.mocks import open_shop
from manual.shell import Shell


@pytest.fixture(scope="session")
def python_folder():
    """A version manager's shim would slow the start of each tool."""
    return Path(output_of("python3", "-c", "import sys; print(sys.executable)")).parent


@pytest.fixture
def reader(cli, python_folder):
    """An operator whose state is in its usual place."""
    del cli.env["HATCHWAY_STATE_DIR"]
    cli.env["PATH"] = f"{python_folder}:{cli.env['PATH']}"
    return cli


@pytest.fixture
def shop(reader):
    """The same, in a copy of examples/refunds."""
    open_shop(reader)
    return reader


@pytest.fixture
def sh(reader):
    with closing(Shell(reader)) as shell:
        yield shell
