"""The set-ups. Tests run one at a time, so that whatever appears on the machine is theirs."""

import socket
from collections.abc import Callable
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache

import pytest

from harness.host import output_of
from machine import Session, User, left_since, traces

# name: (user, sandbox.backend, sandbox.runtime)
SETUPS = {
    "oci-crun-root": ("root", "oci", "crun"),
    "oci-runc-root": ("root", "oci", "runc"),
    "oci-runsc-root": ("root", "oci", "runsc"),
    "oci-crun-user": ("alice", "oci", "crun"),
    "oci-runc-user": ("alice", "oci", "runc"),
    "oci-runsc-user": ("alice", "oci", "runsc"),
    "docker-runc-root": ("root", "docker", "runc"),
    "docker-runsc-root": ("root", "gvisor", "runsc"),
    "docker-runc-rootless": ("bob", "docker", "runc"),
}


def pytest_configure():
    if socket.gethostname() != "hatchway-vm":
        raise pytest.UsageError("these tests stop and start Docker; run scripts/test --modern-host")


def pytest_generate_tests(metafunc):
    """A test runs on each set-up, or on those that its `on` mark names."""
    if "setup" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("on")
        metafunc.parametrize("setup", mark.args if mark else SETUPS, indirect=True, scope="session")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """By set-up, so that each starts once."""

    def place(item):
        name = item.callspec.params.get("setup") if hasattr(item, "callspec") else None
        return [*SETUPS, None].index(name)

    items.sort(key=place)


@pytest.fixture(scope="session")
def login():
    """Gives the session of a user."""
    sessions = []

    @cache
    def session_of(name):
        sessions.append(Session(name))
        return sessions[-1]

    yield session_of
    for session in sessions:
        session.close()


@contextmanager
def rootful_engine():
    output_of("systemctl", "start", "docker")
    try:
        yield
    finally:
        output_of("systemctl", "stop", "docker.socket", "docker", "containerd")
        # systemd leaves the socket, which is a sign of an engine.
        output_of("rm", "-f", "/run/docker.sock")


@contextmanager
def rootless_engine(session):
    with closing(session.user()) as user:
        user.env["PATH"] += ":/usr/sbin:/usr/share/docker.io/contrib"
        user.spawn("dockerd-rootless-setuptool.sh", "install", "--force").finish().expect(0)
        try:
            yield
        finally:
            user.spawn("systemctl", "--user", "disable", "--now", "docker").finish().expect(0)


@dataclass
class Setup:
    make_user: Callable[[], User]
    doctor: dict


@pytest.fixture(scope="session")
def setup(request, login):
    name, backend, runtime = SETUPS[request.param]

    def make_user():
        sandbox = {"backend": backend, "runtime": runtime}
        return User(name, **sandbox) if name == "root" else login(name).user(**sandbox)

    if backend == "oci":
        engine = nullcontext()
    else:
        engine = rootful_engine() if name == "root" else rootless_engine(login(name))
    with engine:
        # The first sandbox makes what all of them share, which is not a leftover.
        with closing(make_user()) as user:
            doctor = user.command("doctor", "--json").json()
        yield Setup(make_user, doctor)


@pytest.fixture
def user(setup):
    """Whatever the test does as this user, nothing may be left."""
    before = traces()
    with closing(setup.make_user()) as user:
        yield user
    assert left_since(before) == []
