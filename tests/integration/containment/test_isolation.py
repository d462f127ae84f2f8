"""A look for the host's files, variables and listeners, and for other runs."""

import socket
import sys
import uuid

import pytest

from harness.host import program
from harness.operator import only, with_an_engine
from harness.tools import PAUSE

CONNECT = """
import socket

def reaches(family, address):
    with socket.socket(family) as client:
        client.settimeout(5)
        return client.connect_ex(address) == 0
"""


def canary():
    return f"canary-{uuid.uuid4()}"


def test_nothing_of_the_host_is_visible(hatchway):
    secret, given = canary(), canary()
    hatchway.write(secret, secret)
    hatchway.write(given, given)
    hatchway.env.update(SECRET=secret, GIVEN=given)
    hatchway.configure(sandbox={"env": {"GIVEN": "${GIVEN}"}})
    paths = [hatchway.folder / secret, hatchway.runtime_dir, hatchway.engine.socket]
    code = f"canaries(), list(filter(os.path.lexists, {list(map(str, paths))})), list(os.environ)"
    found, visible, variables = hatchway.value_of(program("search") + code, f"--input={given}")

    assert secret not in found["in processes"] + found["in files"]
    # What it was given shows that the search works.
    assert found == {"in processes": [given], "in files": [given]}
    assert visible == []
    assert "DOCKER_HOST" not in variables


def test_another_run_is_not_visible(hatchway):
    name = canary()
    hatchway.configure(tools={"pause": PAUSE})
    keeper = f"""
        import os, socket
        paths = [folder + "/{name}" for folder in ("/workspace", "/tmp", "/dev/shm")]
        for path in paths:
            open(path, "w").close()
        listener = socket.create_server("\\0{name}", family=socket.AF_UNIX)
        pause()
        all(map(os.path.exists, paths))
    """
    look = f"canaries(), reaches(socket.AF_UNIX, '\\0{name}')"
    with hatchway.paused(keeper, f"--set=sandbox.env.KEPT={name}") as other:
        found, reached = hatchway.value_of(program("search") + CONNECT + look)
    assert found == {"in processes": [], "in files": []}
    assert reached is False
    assert other.finish().result().expect("ok").value is True


@only(transport="files")
def test_inputs_stay_read_only_for_a_guest_that_owns_them(hatchway):
    hatchway.write("given", "as it was")
    hatchway.become_ordinary_user()
    code = """
        import contextlib, os, pathlib
        given = pathlib.Path("input/given")
        with contextlib.suppress(OSError):
            given.chmod(0o600)
            given.write_text("changed")
        given.stat().st_uid == os.getuid(), given.read_text()
    """
    assert hatchway.value_of(code, "--input=given") == [True, "as it was"]


def test_one_run_leaves_nothing_for_the_next(hatchway):
    code = """
        import os
        paths = ["/workspace/mark", "/tmp/mark", "/dev/shm/mark"]
        found = [path for path in paths if os.path.exists(path)]
        for path in paths:
            open(path, "w").close()
        found
    """
    assert [hatchway.value_of(code), hatchway.value_of(code)] == [[], []]


@pytest.mark.not_on_pods(reason="needs an IP socket to try with")
def test_listeners_on_the_host_are_out_of_reach(hatchway):
    abstract = f"\0hatchway-test-{uuid.uuid4()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(abstract, family=socket.AF_UNIX) as unix,
    ):
        targets = [(int(s.family), a) for s, a in [(tcp, tcp.getsockname()), (unix, abstract)]]
        assert hatchway.value_of(CONNECT + f"[reaches(*t) for t in {targets!r}]") == [False, False]
        for listener in tcp, unix:
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()


@pytest.fixture
def gateway_listener(engine):
    """A listener where a container with a network would find it: on the private engine's bridge."""
    engine.require_private("a listener on the engine's bridge")
    listen = (
        "import fcntl, signal, socket\n"
        "SIOCGIFADDR = 0x8915\n"
        "bridge = fcntl.ioctl(socket.socket(), SIOCGIFADDR, b'docker0'.ljust(40, b'\\0'))\n"
        "server = socket.create_server((socket.inet_ntoa(bridge[20:24]), 0))\n"
        "print(*server.getsockname(), flush=True)\n"
        "signal.pause()\n"
    )
    with engine.service(sys.executable, "-c", listen) as listener:
        host, port = listener.stdout.readline().split()
        yield host, int(port)


@pytest.mark.not_on_pods(reason="needs Docker's bridge")
@with_an_engine
def test_engine_network_is_out_of_reach(hatchway, gateway_listener):
    assert hatchway.value_of(CONNECT + f"reaches(socket.AF_INET, {gateway_listener})") is False


def test_full_network_is_granted_with_a_warning(docker, gateway_listener):
    code = CONNECT + f"print(reaches(socket.AF_INET, {gateway_listener}))"
    done = docker.run_plainly(code, "--set=sandbox.network=full").expect(0, "network", "gate")
    assert done.stdout == "True\n"
