"""What the sandbox keeps from a program, tried from inside."""

import json
import socket
import sys
import uuid

import pytest

from harness.host import CHECKOUT, program
from harness.tools import PAUSE

REFUSALS = {"EPERM", "ENOSYS", "EAFNOSUPPORT"}

CONNECT = """
import socket

def reaches(family, address):
    with socket.socket(family) as client:
        client.settimeout(5)
        return client.connect_ex(address) == 0
"""


def check_confinement(operator):
    result = operator.run(program("confinement")).expect("ok")
    seen = result.value

    shares_files = operator.backend.transport == "files"
    guest_uid = operator.uid if operator.uid and shares_files else 65532
    assert seen["ids"][:3] == [guest_uid] * 3
    assert 0 not in seen["ids"]
    assert seen["become_root"] in REFUSALS
    assert seen["give_away"] in REFUSALS
    assert seen["capabilities"] == [0] * 6
    assert seen["bounding_set"] == []
    assert seen["no_new_privileges"] == 1
    assert seen["raise_limit"] != "done"

    assert seen["cwd"] == "/workspace"
    assert set(seen["writable"].values()) == {"done"}
    assert set(seen["unwritable"].values()) <= {"EROFS", "EACCES"}
    assert seen["forge_response"] in ({"EROFS", "EACCES"} if shares_files else {"ENOENT"})
    assert seen["root_is_read_only"]
    assert seen["devices"] == []

    assert seen["interfaces"] == ["lo"]
    assert seen["localhost"] == "127.0.0.1"
    assert seen["processes"] <= 3
    assert result.protections["network"] == "none"
    return result


@pytest.mark.not_on_pods(reason="a pod has an interface and a uid of its own; see test_pods.py")
def test_confinement_under_root(hatchway):
    hatchway.become_root()
    assert check_confinement(hatchway).protections["workspace"] == "own size"


@pytest.mark.not_on_pods(reason="a pod has an interface and a uid of its own; see test_pods.py")
def test_confinement_under_an_ordinary_user(hatchway):
    hatchway.become_ordinary_user()
    bound = "memory limit" if hatchway.backend.transport == "files" else "own size"
    assert check_confinement(hatchway).protections["workspace"] == bound


@pytest.mark.not_on_pods(reason="inspects Docker; test_pods.py has its like")
def test_engine_is_asked_for_every_protection(hatchway):
    hatchway.configure(tools={"pause": PAUSE})
    with hatchway.paused("pause()") as process:
        container = hatchway.inspect_container()
    result = process.finish().result().expect("ok")

    host = container["HostConfig"]
    assert host["Runtime"] == hatchway.backend.runtime
    assert host["ReadonlyRootfs"]
    assert not host["Privileged"]
    assert host["CapDrop"] == ["ALL"]
    assert host["Memory"] == host["MemorySwap"] == 1 << 30
    assert host["LogConfig"]["Type"] == "none"
    assert container["Name"].startswith("/hatchway-")
    assert int(container["Config"]["Labels"]["hatchway.deadline"]) > 0
    assert result.backend == hatchway.backend.name


def test_nothing_of_the_host_is_visible(hatchway):
    secret = hatchway.write("secret.txt", "hunter2")
    hatchway.env.update(API_KEY="hunter2", REGION="north")
    hatchway.configure(sandbox={"env": {"REGION": "${REGION}"}})
    variables, visible = hatchway.value_of(f"""
        import os
        paths = [{str(secret)!r}, {str(hatchway.runtime_dir)!r}, {str(hatchway.engine.socket)!r}]
        dict(os.environ), [path for path in paths if os.path.lexists(path)]
    """)
    assert visible == []
    assert variables["REGION"] == "north"
    assert "hunter2" not in variables.values()
    assert "DOCKER_HOST" not in variables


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


def check_filter(operator, *flags):
    result = operator.run(program("syscalls"), *flags).expect("ok")
    assert {name: errno for name, errno in result.value.items() if errno not in REFUSALS} == {}
    return result.protections["seccomp"]


def test_seccomp_refuses_dangerous_calls(hatchway):
    installed_by = "engine" if hatchway.backend.name == "docker" else "guest"
    assert check_filter(hatchway) == installed_by


def test_runsc_with_oci_seccomp_applies_the_profile_itself(cli):
    cli.engine.require_runtime("runsc-seccomp")
    flags = "--set=sandbox.backend=gvisor", "--set=sandbox.runtime=runsc-seccomp"
    assert check_filter(cli, *flags) == "engine"
    assert cli.value_of(program("ordinary_python"), *flags)["threads"] == [16, 25]
    assert cli.value_of("import select; select.select([], [1], [])", *flags) == [[], [1], []]


def test_own_seccomp_profile_replaces_the_built_in_one(hatchway):
    """It also shows that the filter, and nothing else, is what refuses ptrace."""
    name = "gvisor" if hatchway.backend.name == "gvisor" else "docker"
    built_in = CHECKOUT / "seccomp-profiles" / f"{name}.json"
    profile = json.loads(built_in.read_text())
    profile["syscalls"].append({"names": ["ptrace"], "action": "SCMP_ACT_ALLOW"})
    hatchway.write("profile.json", json.dumps(profile))
    hatchway.configure(sandbox={"seccomp_profile": "profile.json"})
    seen = hatchway.value_of(program("syscalls"))
    assert seen["ptrace"] == "done"
    assert seen["unshare"] in REFUSALS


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
def test_engine_network_is_out_of_reach(hatchway, gateway_listener):
    assert hatchway.value_of(CONNECT + f"reaches(socket.AF_INET, {gateway_listener})") is False


def test_full_network_is_granted_with_a_warning(cli, gateway_listener):
    code = CONNECT + f"print(reaches(socket.AF_INET, {gateway_listener}))"
    done = cli.run_plainly(code, "--set=sandbox.network=full").expect(0, "network", "gate")
    assert done.stdout == "True\n"


@pytest.mark.parametrize("runtime", ["runc", "no-such-runtime"])
def test_gvisor_never_falls_back(cli, runtime):
    flags = "--set=sandbox.backend=gvisor", f"--set=sandbox.runtime={runtime}"
    done = cli.run_plainly("print('started')", *flags)
    assert done.code in {2, 125}
    assert runtime in done.stderr
    assert done.stdout == ""
