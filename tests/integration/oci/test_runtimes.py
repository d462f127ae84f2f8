"""Choosing the backend and the runtime, and believing neither without proof."""

import shutil
import sys
import textwrap

import pytest

from harness.cgroups import HIERARCHIES
from harness.operator import only
from harness.tools import PAUSE

SYSTEM_PATH = "/usr/sbin:/usr/bin"
each_runtime = only(name="oci", transport="socket")


def installed(name):
    return shutil.which(name, path=SYSTEM_PATH)


def script(operator, name, text):
    path = operator.write(f"bin/{name}", f"#!{sys.executable}\n{textwrap.dedent(text)}")
    path.chmod(0o755)
    return path


def careless(operator, change, name="runc"):
    """runc, after a change to the bundle that it was given."""
    return script(
        operator,
        name,
        f"""
        import json, os, sys
        if "run" in sys.argv:
            spec = json.load(open("config.json"))
            kernel = spec["linux"]
            limits = kernel["resources"]
            {change}
            json.dump(spec, open("config.json", "w"))
        os.execv({installed("runc")!r}, sys.argv)
        """,
    )


def checks_of(operator, *flags):
    return {c["name"]: c for c in operator.command("doctor", "--json", *flags).json()["checks"]}


@pytest.fixture
def alone(cli):
    """On a machine with no engine: /run is empty, but for what $ENGINE says."""
    del cli.env["DOCKER_HOST"], cli.env["HATCHWAY_BACKEND"]
    hide = 'mount -t tmpfs run /run && eval "$ENGINE" && exec "$@"'
    cli.launcher = ["unshare", "--mount", "sh", "-c", hide, "sh"]
    cli.write("program.py", "6 * 7")
    return cli


def chosen_by(operator, *flags):
    return operator.command("run", "program.py", "--json", *flags).result()


def test_auto_needs_no_daemon_where_there_is_none(alone):
    result = chosen_by(alone).expect("ok")
    assert (result.value, result.backend, result.transport) == (42, "oci", "socket")
    checks = checks_of(alone)
    assert checks["backend"]["detail"].startswith("oci")
    assert checks["runtime"]["detail"].startswith("crun")


def test_auto_stays_with_an_engine_even_if_it_is_down(alone):
    alone.env["ENGINE"] = "touch /run/docker.sock"
    assert chosen_by(alone).expect("failed").backend == "docker"
    alone.env["ENGINE"] = f"ln -s {alone.engine.socket} /run/docker.sock"
    assert chosen_by(alone).expect("ok").backend == "docker"
    assert "oci" in checks_of(alone)["speed"]["detail"]
    alone.command("check", "--set=sandbox.transport=socket").expect(2, "oci")

    del alone.env["ENGINE"]
    for variable in "DOCKER_CONTEXT", "DOCKER_HOST":
        alone.env[variable] = f"unix://{alone.home}/missing.sock"
        assert chosen_by(alone).expect("failed").backend == "docker"


def test_the_variable_replaces_auto_and_nothing_else(cli):
    cli.write("program.py", "1")
    assert chosen_by(cli).backend == "oci"
    assert chosen_by(cli, "--backend=docker").backend == "docker"
    cli.env["HATCHWAY_BACKEND"] = "podman"
    cli.command("check").expect(2, "HATCHWAY_BACKEND", "podman")


def test_runc_takes_over_from_a_crun_that_does_not_work_unless_crun_was_named(cli):
    crun = script(cli, "crun", "raise SystemExit('no such kernel feature')")
    cli.env["PATH"] = f"{crun.parent}:{cli.env['PATH']}"
    assert cli.run("1").expect("ok").protections["runtime"] == "runc"
    assert "no such kernel feature" in checks_of(cli)["runtime"]["detail"]
    cli.run_plainly("1", "--set=sandbox.runtime=crun").expect(125, "no such kernel feature")


def test_a_runtime_is_known_by_what_it_is(cli):
    careless(cli, "pass", name="mine")
    assert cli.value_of("6 * 7", "--set=sandbox.runtime=bin/mine") == 42
    script(cli, "other", "print('other version 1')")
    cli.run_plainly("1", "--set=sandbox.runtime=bin/other").expect(125, "sandbox.runtime")
    cli.run_plainly("1", "--set=sandbox.runtime=missing").expect(125, "'missing'")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("del limits['memory']", "memory"),
        ("limits['memory']['swap'] = -1", "swap"),
        ("limits['pids']['limit'] += 1", "processes"),
        ("del limits['cpu']", "CPU"),
        ("limits['cpu']['period'] //= 2", "CPU"),
        ("kernel['cgroupsPath'] = os.path.dirname(kernel['cgroupsPath']) + '/other'", "memory"),
        ("del kernel['seccomp']", "seccomp"),
        ("kernel['namespaces'].remove({'type': 'network'})", "network"),
    ],
)
def test_a_protection_that_the_runtime_drops_stops_the_start(cli, change, cause):
    done = cli.run_plainly("print('ran')", f"--set=sandbox.runtime={careless(cli, change)}")
    assert done.expect(125, cause).stdout == ""


@each_runtime
def test_an_apparmor_profile_that_is_not_in_force_stops_the_start(hatchway):
    done = hatchway.run_plainly("print('ran')", "--set=sandbox.apparmor_profile=not-loaded")
    assert "apparmor" in done.expect(125).stderr.lower()


def test_a_user_who_can_set_no_limit_is_refused(cli):
    cli.become_ordinary_user()
    cli.run_plainly("1", "--set=sandbox.runtime=runsc").expect(125, "systemd")
    cli.env["HATCHWAY_CGROUP"] = cli.engine.cgroup
    cli.run_plainly("1").expect(125, "HATCHWAY_CGROUP")
    cli.env["HATCHWAY_CGROUP"] = "../up"
    assert cli.run_plainly("1").code != 0


def test_with_no_cgroup_named_root_leaves_none(cli):
    del cli.env["HATCHWAY_CGROUP"]
    cli.configure(tools={"pause": PAUSE})
    with cli.paused("pause()") as process:
        (bundle,) = cli.runtime_dir.glob("oci-*")
        path = (bundle / "cgroup").read_text()[1:]
        assert any((hierarchy / path).exists() for hierarchy in HIERARCHIES)
    process.finish().expect(0)
    assert not any((hierarchy / path).exists() for hierarchy in HIERARCHIES)


@each_runtime
def test_a_child_that_is_killed_for_memory_ends_the_run(hatchway):
    code = """
        import os, time
        if os.fork() == 0:
            b"x" * (1 << 30)
        time.sleep(600)
    """
    hatchway.run(code, "--set=sandbox.memory=128m").expect("out_of_memory")


IN_A_NETWORK = """
import socket, subprocess, sys
subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
listeners = [socket.create_server((address, 7000)) for address in ("192.0.2.1", "127.0.0.1")]
sys.exit(subprocess.call(sys.argv[1:]))
"""


@each_runtime
def test_only_a_full_network_leads_out_and_never_to_the_hosts_loopback(hatchway):
    """The host here is a network namespace with two listeners, and no way out."""
    hatchway.launcher = ["unshare", "--net", sys.executable, "-c", IN_A_NETWORK]
    code = """
        import socket
        def reaches(address):
            with socket.socket() as client:
                client.settimeout(5)
                return client.connect_ex((address, 7000)) == 0
        # The last is the gateway, which would stand for the host's loopback.
        list(map(reaches, ["192.0.2.1", "127.0.0.1", "10.0.2.2"]))
    """
    assert hatchway.value_of(code) == [False, False, False]
    assert hatchway.value_of(code, "--set=sandbox.network=full") == [True, False, False]


@only(name="oci", is_gvisor=False, transport="socket")
def test_the_guest_gets_none_of_the_hosts_privileges_and_may_use_any_port(hatchway):
    hatchway.launcher = ["chrt", "--fifo", "1", "prlimit", "--nofile=512"]
    code = """
        import os, resource, socket
        socket.create_server(("127.0.0.1", 80))
        limits = resource.RLIMIT_RTPRIO, resource.RLIMIT_NICE, resource.RLIMIT_NOFILE
        os.sched_getscheduler(0) == os.SCHED_OTHER, [resource.getrlimit(n)[1] for n in limits]
    """
    assert hatchway.value_of(code) == [True, [0, 0, 512]]


def test_a_service_managers_variables_do_not_reach_the_guest(cli):
    cli.env |= {"NOTIFY_SOCKET": str(cli.home / "notify"), "LISTEN_FDS": "1"}
    names = cli.value_of("import os; list(os.environ)")
    assert {"NOTIFY_SOCKET", "LISTEN_FDS"}.isdisjoint(names)


@pytest.mark.parametrize("runtime", ["crun", "runc", "runsc"])
def test_calls_and_files_work_over_the_other_transports(cli, runtime):
    cli.configure(tools={"echo": {"command": ["cat"], "effect": "read"}})
    cli.write("given", "text")
    code = "open('made', 'w').write('x'); echo(text=open('input/given').read())"
    for transport in "files", "stream":
        flags = f"--set=sandbox.runtime={runtime}", f"--set=sandbox.transport={transport}"
        result = cli.run(code, "--input=given", *flags).expect("ok")
        assert (result.transport, result.value) == (transport, {"text": "text"})
        assert [file["path"] for file in result.files] == ["made"]
