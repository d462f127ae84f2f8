"""AppArmor, users who cannot have limits, services, and the choice of a backend."""

from contextlib import closing

import pytest

from harness.host import output_of
from machine import User

PROFILE = """
profile hatchway-test flags=(attach_disconnected) {
    file, network, unix, signal,
    deny /tmp/forbidden w,
}
"""


@pytest.fixture(scope="session")
def profile():
    output_of("apparmor_parser", "--replace", input=PROFILE)
    return "hatchway-test"


@pytest.mark.on(
    "oci-crun-root", "oci-runc-root", "oci-crun-user", "oci-runc-user", "docker-runc-root"
)
def test_named_apparmor_profile_is_enforced(profile, user):
    user.configure(apparmor_profile=profile)
    result = user.run("open('/tmp/allowed', 'w'); print('allowed'); open('/tmp/forbidden', 'w')")
    assert result.expect("error").error["type"] == "PermissionError"
    assert result.stdout == "allowed\n"
    assert result.protections["apparmor"] == profile


@pytest.mark.on("oci-crun-root")
def test_doctor_names_a_profile_that_is_stacked_on_the_runtimes(profile, user):
    user.configure(apparmor_profile=profile)
    checks = user.command("doctor", "--json").expect(0).json()["checks"]
    (check,) = (check for check in checks if check["name"] == "AppArmor")
    assert profile in check["detail"]


@pytest.mark.on("oci-runsc-root", "docker-runc-rootless")
def test_apparmor_profile_that_would_be_ignored_is_refused(profile, user):
    user.configure(apparmor_profile=profile)
    assert "sandbox.apparmor_profile" in user.run("1").expect("failed").error["message"]


@pytest.mark.on("oci-crun-root", "oci-crun-user", "oci-runc-user", "oci-runsc-user")
def test_full_network_gives_an_address(user):
    """The one that slirp4netns hands out. The machine has no network to send anything to."""
    user.configure(network="full")
    user.run("import socket; socket.socket().bind(('10.0.2.100', 0))").expect("ok")


def test_user_with_no_manager_is_refused():
    with closing(User("service", backend="oci")) as user:
        assert "enable-linger" in user.run("1").expect("failed").error["message"]


@pytest.mark.parametrize("runtime", ["crun", "runc", "runsc"])
def test_user_with_no_cpu_controller_is_refused(login, runtime):
    with closing(login("no-cpu").user(backend="oci", runtime=runtime)) as user:
        result = user.run("echo(1)").expect("failed")
    assert "Delegate=cpu" in result.error["message"]
    assert result.calls == []


@pytest.mark.on("oci-crun-user", "oci-runc-user")
def test_service_with_delegation_has_limits(user):
    user.configure(memory="96MiB")
    properties = "User=alice", "Delegate=yes", "DelegateSubgroup=main"
    user.launcher = [
        *("systemd-run", "--quiet", "--pipe", "--wait", "--collect", "--same-dir"),
        *(f"--property={text}" for text in properties),
        "--setenv=HATCHWAY_CONFIG",
    ]
    result = user.run("echo(1); [b'x' * (1 << 20) for _ in range(144)] and None")
    assert result.expect("out_of_memory").outcomes == ["ok"]


@pytest.mark.on("oci-crun-user", "docker-runc-root", "docker-runc-rootless")
def test_auto_takes_an_engine_where_there_is_one(user):
    expected = user.sandbox["backend"]
    user.sandbox = {}
    user.configure()
    assert user.run("1").expect("ok").backend == expected
