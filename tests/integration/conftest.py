"""Fixtures. scripts/test builds the binaries, starts an engine and names it in DOCKER_HOST."""

import fcntl
import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.engine import Engine
from harness.host import CHECKOUT, PLAIN_BUILD, output_of
from harness.operating import operating
from harness.operator import BACKENDS, CLUSTER, LIKE_POD, POD, USUAL_BACKENDS

pytest_plugins = ["harness.packages"]

DOCKER_HOST = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
ENGINE = Cluster(Path(CLUSTER)) if CLUSTER else Engine(DOCKER_HOST)
collect_ignore = [] if CLUSTER else ["test_pods.py"]

# A second engine, and an image with pandas in it.
COSTLY_FIXTURES = {"newcomer", "data_packages"}


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, which every child would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # For the Python package in the tree. Python cannot load a sanitized library.
    os.environ["HATCHWAY_LIBRARY"] = str(PLAIN_BUILD / "lib/libhatchway.so")


def pytest_report_header():
    return f"engine: {ENGINE.host} ({'private' if ENGINE.is_private else 'not private'})"


def applies_to_pods(item):
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if marker := item.get_closest_marker("not_on_pods"):
        assert marker.kwargs["reason"]
        return False
    return backend == LIKE_POD or item.path.name == "test_pods.py"


def pytest_itemcollected(item):
    if COSTLY_FIXTURES.intersection(item.fixturenames):
        item.add_marker("long")


def pytest_collection_modifyitems(config, items):
    if CLUSTER:
        config.hook.pytest_deselected(items=[item for item in items if not applies_to_pods(item)])
        items[:] = filter(applies_to_pods, items)
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and ENGINE.is_private:
        report.outcome = "failed"
        report.longrepr = f"this machine can run an engine, so nothing may skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def engine():
    try:
        ENGINE.get("/version")
    except OSError as error:
        pytest.skip(f"no engine answers at {ENGINE.host}: {error}")
    return ENGINE


@pytest.fixture(scope="session")
def cache(engine, tmp_path_factory):
    """A cache folder for all workers, in which the first of them has built the default image."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    # scripts/mutants starts pytest dozens of times, and keeps one folder for them all.
    folder = Path(os.environ.get("HATCHWAY_TEST_CACHE", folder))
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with operating(engine, BACKENDS[0], folder) as operator:
            operator.command("image", "build", *operator.backend.flags).expect(0)
    return folder


@pytest.fixture(
    params=[
        pytest.param(backend, marks=[] if str(backend) in USUAL_BACKENDS else [pytest.mark.long])
        for backend in BACKENDS
    ],
    ids=str,
)
def backend(request, engine):
    engine.require_runtime(request.param.runtime)
    return POD if CLUSTER else request.param


@pytest.fixture
def hatchway(engine, backend, cache):
    """An operator, once for each runtime and transport. The test fails if anything is left."""
    with operating(engine, backend, cache) as operator:
        yield operator


@pytest.fixture
def cli(engine, cache):
    """The same, once only: for what does not depend on the backend."""
    with operating(engine, BACKENDS[0], cache) as operator:
        yield operator


@pytest.fixture
def newcomer(engine, cache):
    """An operator with an engine to themselves: it has no image, and no other test reaps there."""
    engine.require_private("a second engine")
    script = CHECKOUT / "scripts/engine"
    folder = tempfile.mkdtemp(prefix="hatchway-engine.", dir="/tmp")
    try:
        with operating(Engine(output_of(script, "start", folder)), BACKENDS[0], cache) as operator:
            yield operator
    finally:
        output_of(script, "stop", folder)
