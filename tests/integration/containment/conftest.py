"""A well-behaved run works beside every test here that has the `hatchway` fixture."""

from contextlib import ExitStack, contextmanager

import pytest

from harness.driver import Driver
from harness.operating import operating
from harness.operator import USUAL_BACKENDS, Result
from harness.tools import ECHO, shell

IS_OVER = shell(
    "touch working; for _ in 1 2 3 4 5; do [ -e over ] && break; sleep 0.05; done;"
    "[ -e over ] && echo true || echo false",
    effect="read",
)
SETTLE = """
    import os, pathlib
    data = os.urandom(1 << 16)
    pathlib.Path("kept").write_bytes(data)
"""
WORK = """
    while not is_over():
        pass
    echo(data.hex()) == {"value": pathlib.Path("kept").read_bytes().hex()}
"""


def pytest_itemcollected(item):
    """The other pairs are in the long suite, even for a test that names its own backends."""
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if backend and str(backend) not in USUAL_BACKENDS:
        item.add_marker("long")


class Neighbour:
    """A session, so that each test pays for a step and not for a container."""

    def __init__(self, operator):
        self.operator = operator
        self.driver = Driver(
            operator,
            {"timeout": "15m"},
            tools={"is_over": IS_OVER, "echo": ECHO},
            max_tool_calls=10_000,
            sessions={"idle_timeout": "1h"},
        )
        self.driver.do("open")
        self.driver.step(SETTLE).expect("ok")

    @contextmanager
    def at_work(self):
        for name in "working", "over":
            (self.operator.folder / name).unlink(missing_ok=True)
        self.driver.send("step", WORK)
        self.operator.wait_for_file("working", self.driver.process)
        yield
        self.operator.write("over", "")
        result = Result(self.driver.receive()).expect("ok")
        assert (result.value, set(result.outcomes), result.files) == (True, {"ok"}, [])


@pytest.fixture(scope="package")
def neighbour_on(engine, cache):
    neighbours = {}
    with ExitStack() as stack:

        def find(backend):
            if backend not in neighbours:
                neighbours[backend] = Neighbour(
                    stack.enter_context(operating(engine, backend, cache))
                )
                stack.enter_context(neighbours[backend].driver)
            return neighbours[backend]

        yield find


@pytest.fixture
def hatchway(hatchway, neighbour_on):
    with neighbour_on(hatchway.backend).at_work():
        yield hatchway
