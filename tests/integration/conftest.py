"""Fixtures. scripts/test builds the binaries, starts an engine and names it in DOCKER_HOST."""

import fcntl
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.engine import Engine
from harness.host import CHECKOUT, IS_ROOT, PLAIN_BUILD, output_of
from harness.operating import operating
from harness.operator import (
    BACKENDS,
    CLUSTER,
    DOCKER,
    FASTEST,
    LIKE_POD,
    POD,
    ordinary_cache,
    usually,
)

pytest_plugins = ["harness.packages"]

DOCKER_HOST = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
ENGINE = Cluster(Path(CLUSTER)) if CLUSTER else Engine(DOCKER_HOST)
collect_ignore = [] if CLUSTER else ["test_pods.py"]

# A second engine, and images with pandas in them.
COSTLY_FIXTURES = {"newcomer", "data_packages", "pandas_alone"}

OPA = PLAIN_BUILD / "opa/bin/opa"
# Where scripts/setup can install it, a test that misses it fails.
CAN_HAVE_OPA = OPA.exists() or shutil.which("micromamba")


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, which every child would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # For the Python package in the tree. Python cannot load a sanitized library.
    os.environ["HATCHWAY_LIBRARY"] = str(PLAIN_BUILD / "lib/libhatchway.so")


def pytest_report_header():
    lines = [f"engine: {ENGINE.host} ({'private' if ENGINE.is_private else 'not private'})"]
    if not IS_ROOT:
        lines.append("the oci backend's tests are left out: they need root")
    if not CAN_HAVE_OPA:
        lines.append("the tests of examples/opa are left out: they need micromamba")
    return lines


def pytest_sessionfinish(session):
    if IS_ROOT and "PYTEST_XDIST_WORKER" not in os.environ:
        shutil.rmtree(ordinary_cache(cache_folder(session.config._tmp_path_factory)))


def backend_of(item):
    return item.callspec.params.get("backend") if hasattr(item, "callspec") else None


def needs_no_root(item):
    return item.path.parent.name != "oci" and getattr(backend_of(item), "name", "") != "oci"


def applies_to_pods(item):
    if marker := item.get_closest_marker("not_on_pods"):
        assert marker.kwargs["reason"]
        return False
    return backend_of(item) == LIKE_POD or item.path.name == "test_pods.py"


def pytest_itemcollected(item):
    if COSTLY_FIXTURES.intersection(item.fixturenames):
        item.add_marker("long")


def spread_the_slow(items):
    """Run together they would leave the cores idle, and run last they would hold up the end."""
    slow = [item for item in items if item.get_closest_marker("slow")]
    items[:] = [item for item in items if not item.get_closest_marker("slow")]
    stride = len(items) * 2 // 3 // max(len(slow), 1) + 1
    for number, item in enumerate(slow):
        items.insert(number * stride, item)


def keep_only(applies, config, items):
    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


def pytest_collection_modifyitems(config, items):
    if CLUSTER or not IS_ROOT:
        keep_only(applies_to_pods if CLUSTER else needs_no_root, config, items)
    if not CAN_HAVE_OPA:
        keep_only(lambda item: "opa" not in item.fixturenames, config, items)
    spread_the_slow(items)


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


def cache_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    # scripts/mutants starts pytest dozens of times, and keeps one folder for them all.
    return Path(os.environ.get("HATCHWAY_TEST_CACHE", folder))


@pytest.fixture(scope="session")
def cache(engine, tmp_path_factory):
    """A cache folder for all workers, in which the first of them has built the default image."""
    folder = cache_folder(tmp_path_factory)
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for backend in {DOCKER, FASTEST}:
            with operating(engine, backend, folder) as operator:
                operator.command("image", "build", *operator.backend.flags).expect(0)
    return folder


@pytest.fixture(params=usually(BACKENDS), ids=str)
def backend(request, engine):
    if request.param.name != "oci":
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
    with operating(engine, FASTEST, cache) as operator:
        yield operator


@pytest.fixture
def docker(engine, cache):
    """The same, for what is particular to an engine."""
    with operating(engine, DOCKER, cache) as operator:
        yield operator


@pytest.fixture
def newcomer(engine, cache):
    """An operator with an engine to themselves: it has no image, and no other test reaps there."""
    engine.require_private("a second engine")
    script = CHECKOUT / "scripts/engine"
    folder = tempfile.mkdtemp(prefix="hatchway-engine.", dir="/tmp")
    try:
        with operating(Engine(output_of(script, "start", folder)), DOCKER, cache) as operator:
            yield operator
    finally:
        output_of(script, "stop", folder)


@pytest.fixture
def opa(cli):
    """Puts the real one on the operator's PATH."""
    assert OPA.exists(), "scripts/setup test installs it"
    cli.env["PATH"] += f":{OPA.parent}"
