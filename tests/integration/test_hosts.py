"""Hosts and engines that differ from the one that the tests run on."""

import importlib.util
import json
import os
import shutil
import socket
import time
from pathlib import Path

import pytest

from harness.host import AS_ROOT, CHECKOUT, output_of
from harness.images import SYSTEM_PYTHON
from harness.operator import DOCKER, GVISOR
from harness.payment import proxied
from harness.tools import ECHO, PAUSE

pytestmark = pytest.mark.not_on_pods(reason="varies Docker and its host")


def module_at(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, CHECKOUT / path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def use_runsc(operator, runtime):
    operator.engine.require_runtime(runtime)
    operator.backend = GVISOR
    return f"--set=sandbox.runtime={runtime}"


def with_mounts(operator, script):
    """From now on their commands run in a mount namespace that `script` has prepared."""
    operator.engine.require_private("a mount namespace")
    enter = "unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"
    operator.launcher = [*AS_ROOT, *enter, *operator.launcher]


@pytest.fixture
def proxy(docker):
    with proxied(docker) as proxy:
        yield proxy


def describe_engine(docker, proxy, security, **members):
    """Changes what the engine says of itself."""
    info = docker.engine.get("/info") | members
    info["SecurityOptions"] += [f"name={security}"]
    proxy.answers["info"] = b"HTTP/1.1 200 OK\r\n\r\n" + json.dumps(info).encode()


# The default image

NAME_CHECKER = """
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>
    int main(int argc, char **argv)
    {
        char path[4096] = "";
        readlink("/proc/self/exe", path, sizeof path - 1);
        return strcmp(basename(path), basename(argv[0])) != 0 || puts(basename(path)) < 0;
    }
"""


def test_survey_takes_modules_that_have_no_source(tmp_path):
    survey = module_at("backends/image/survey.py")
    (tmp_path / "__pycache__").mkdir()
    for name in ("alone.pyc", "both.py", "both.pyc", "__pycache__/gone.pyc"):
        (tmp_path / name).touch()
    image = survey.Image(survey.Prefix())
    list(survey.add_stdlib_folder(image, str(tmp_path)))
    files = {Path(path).name for path, entry in image.entries.items() if "source" in entry}
    assert files == {"alone.pyc", "both.py"}


@pytest.mark.long
def test_image_of_a_host_with_compiled_codecs_and_one_binary_for_many_commands(docker):
    """As on Fedora, and on Ubuntu 25.10, whose coreutils compares its name with /proc/self/exe."""
    where = "import encodings; print(*encodings.__path__)"
    original = output_of(SYSTEM_PYTHON, "-I", "-c", where)
    codecs = Path(shutil.copytree(original, docker.home / "encodings"))
    compile_one = "import py_compile; py_compile.compile('cp437.py', 'cp437.pyc')"
    output_of(SYSTEM_PYTHON, "-I", "-c", compile_one, cwd=codecs)
    (codecs / "cp437.py").unlink()
    checker = docker.home / "checker"
    output_of("cc", "-w", "-D_GNU_SOURCE", "-o", checker, docker.write("checker.c", NAME_CHECKER))

    docker.become_root()
    docker.env.update(PATH="/usr/bin:/bin", XDG_CACHE_HOME=str(docker.home / "cache"))
    binds = (codecs, original), (checker, "/usr/bin/seq"), (checker, "/usr/bin/yes")
    with_mounts(docker, "; ".join(f"mount --bind {source} {target}" for source, target in binds))
    code = """
        import subprocess
        b"\\x82".decode("cp437"), subprocess.getoutput("seq; yes").split()
    """
    for docker.backend in (DOCKER, GVISOR):
        assert docker.value_of(code, "--set=sandbox.transport=stream") == ["é", ["seq", "yes"]]


# Engines


def test_snap_that_cannot_start_a_container_is_named_with_the_cure(docker, proxy):
    """Its AppArmor profile fails the first exec with EPERM, as this seccomp profile does."""
    rule = {"names": ["execve"], "action": "SCMP_ACT_ERRNO"}
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    no_exec = f"--set=sandbox.seccomp_profile={docker.write('profile.json', json.dumps(profile))}"
    assert "snap" not in docker.run_plainly("1", no_exec).expect(125, "not permitted").stderr

    describe_engine(
        docker, proxy, "apparmor", DockerRootDir="/var/snap/docker/common/var-lib-docker"
    )
    docker.run_plainly("1", no_exec).expect(125, "snap", "sandbox.backend: oci", "not permitted")
    assert docker.run("1").expect("ok").protections["no_new_privileges"]


@pytest.mark.parametrize(("chosen", "is_labelled"), [(DOCKER, True), (GVISOR, False)], ids=str)
def test_only_runsc_goes_without_an_selinux_label(docker, proxy, chosen, is_labelled):
    docker.engine.require_runtime(chosen.runtime)
    docker.backend = chosen
    docker.configure(tools={"pause": PAUSE})
    describe_engine(docker, proxy, "selinux")
    with docker.paused("pause()") as process:
        options = docker.inspect_container()["HostConfig"]["SecurityOpt"]
    process.finish().expect(0)
    assert ("label=disable" not in options) == is_labelled
    assert "no-new-privileges" in options


@pytest.mark.long
def test_engine_may_take_all_of_the_timeout_to_wake(docker, proxy):
    proxy.at("version", lambda: time.sleep(11))
    docker.command("image", "build", "--set=sandbox.engine_timeout=60s").expect(0)


def test_engine_that_does_not_wake_in_time_names_the_setting(docker, proxy):
    proxy.hang()
    late = docker.command("image", "build", "--set=sandbox.engine_timeout=200ms")
    late.expect(125, "sandbox.engine_timeout")


# Whose socket


@pytest.fixture
def shut_out(docker):
    """A user, and the path of a socket that is closed to them."""
    docker.become_ordinary_user()
    docker.env["XDG_RUNTIME_DIR"] = str(docker.home)
    closed = docker.home / "rootful.sock"
    with socket.create_server(str(closed), family=socket.AF_UNIX):
        closed.chmod(0)
        yield closed


def test_advice_to_a_user_with_no_engine(docker, shut_out):
    docker.env["DOCKER_HOST"] = f"unix://{shut_out}"
    docker.command("image", "build").expect(
        125, "sandbox.backend: oci", "docker group", "being root"
    )
    docker.env["DOCKER_HOST"] += ".absent"
    docker.command("image", "build").expect(125, "sandbox.backend: oci")


def test_advice_to_a_user_with_a_rootless_engine(docker, shut_out):
    own = docker.home / "docker.sock"
    own.symlink_to(docker.engine.socket)
    for path in (shut_out, docker.home / "absent.sock"):
        docker.env["DOCKER_HOST"] = f"unix://{path}"
        refused = docker.command("image", "build").expect(125, f"DOCKER_HOST=unix://{own}")
        assert "group" not in refused.stderr


def test_own_socket_is_used_where_the_default_one_is_closed(docker, shut_out):
    if not docker.launcher:
        docker.launcher = [
            "setpriv",
            f"--reuid={docker.uid}",
            f"--regid={os.getgid()}",
            "--init-groups",
        ]
    (docker.home / "docker.sock").symlink_to(docker.engine.socket)
    del docker.env["DOCKER_HOST"]
    with_mounts(docker, f"mount -t tmpfs tmpfs /var/run; ln -s {shut_out} /var/run/docker.sock")
    docker.command("gc").expect(0)


# runsc's flags


def test_runsc_that_takes_its_network_from_the_engine_has_loopback(docker):
    """With --network=host, as with its own stack, runsc uses the namespace as it finds it."""
    code = """
        import socket
        server = socket.create_server(("localhost", 0))
        socket.create_connection(server.getsockname()).send(b"hi")
        server.accept()[0].recv(2).decode()
    """
    result = docker.run(code, use_runsc(docker, "runsc-networked")).expect("ok")
    assert (result.value, result.transport) == ("hi", "files")


@pytest.mark.long
def test_auto_gives_up_a_folder_whose_changes_the_guest_does_not_see(docker):
    docker.configure(tools={"echo": ECHO}, sandbox={"timeout": "10s"})
    exclusive = use_runsc(docker, "runsc-exclusive")
    result = docker.run("echo(1)", exclusive).expect("ok")
    assert (result.value, result.transport) == ({"value": 1}, "stream")
    assert docker.run("1", "--set=sandbox.runtime=runsc").expect("ok").transport == "files"


def test_files_is_refused_where_the_guest_does_not_see_changes(docker):
    flags = use_runsc(docker, "runsc-exclusive"), "--set=sandbox.transport=files"
    docker.run_plainly("1", *flags).expect(125, "sandbox.transport")


def test_calls_that_runsc_does_not_know_seem_not_to_exist(docker):
    """Only then does a C library fall back from fchmodat2, or from whatever comes next."""
    code = """
        import ctypes, errno, os
        libc = ctypes.CDLL(None, use_errno=True)
        def outcome(*call):
            return "done" if libc.syscall(*call) == 0 else errno.errorcode[ctypes.get_errno()]
        open("file", "w").close()
        fchmodat2, io_uring_setup, future = 452, 425, 1000
        outcome(fchmodat2, -100, b"file", 0o600, 0), outcome(future), outcome(io_uring_setup)
    """
    chmod, future, forbidden = docker.value_of(code, use_runsc(docker, "runsc-seccomp"))
    assert chmod in ("done", "ENOSYS")
    assert (future, forbidden) == ("ENOSYS", "EPERM")


# An out-of-memory event that is lost

HOG = "[b'x' * (1 << 20) for _ in range(192)] and None"
VICTIMS = {
    "child": (DOCKER, f"import os\nos.wait() if os.fork() else os._exit(bool({HOG}))"),
    "first process": (DOCKER, f"print(1000, file=open('/proc/1/oom_score_adj', 'w'))\n{HOG}"),
    "gVisor": (GVISOR, HOG),
}


@pytest.fixture
def deaf(docker, proxy):
    """An operator whose engine is subscribed to another event, and so never tells of a kill."""
    proxy.rewrite = lambda data: data.replace(b"%22oom%22", b"%22rename%22")
    docker.configure(sandbox={"memory": "96m"}, tools={"pause": PAUSE})
    return docker


@pytest.mark.parametrize("victim", VICTIMS)
def test_kill_for_memory_is_known_without_the_event(deaf, victim):
    deaf.backend, code = VICTIMS[victim]
    deaf.engine.require_runtime(deaf.backend.runtime)
    deaf.run(code).expect("out_of_memory")


def test_another_kill_is_not_put_down_to_memory(deaf):
    with deaf.paused("pause()") as process:
        deaf.engine.docker("kill", *deaf.containers())
    process.finish().result().expect("failed")


# What `doctor` says of AppArmor

IDENTITY, ROOTLESS = "0 0 4294967295", "0 1000 1\n1 100000 65536"


@pytest.mark.parametrize(
    ("backend_name", "enabled", "uid_map", "label", "reason"),
    [
        ("docker", "Y", ROOTLESS, "rootlesskit (unconfined)", "rootless"),
        ("docker", "Y", IDENTITY, "unconfined", "apparmor_parser"),
        ("docker", "Y", IDENTITY, "mine (complain)", "aa-enforce"),
        ("docker", "N", ROOTLESS, "", "enable AppArmor"),
        ("oci", "Y", ROOTLESS, "crun (unconfined)", "sandbox.apparmor_profile"),
        ("oci", "", IDENTITY, "", "enable AppArmor"),
    ],
)
def test_doctor_says_why_no_apparmor_profile_is_enforced(
    monkeypatch, backend_name, enabled, uid_map, label, reason
):
    monkeypatch.syspath_prepend(CHECKOUT / "lib/guest")
    probe = module_at("lib/guest/probe_privileges.py")
    files = {"enabled": enabled, "uid_map": uid_map, "current": label}
    monkeypatch.setattr(probe, "read_first", lambda path, *_: files[Path(path).name])
    monkeypatch.setattr(probe, "is_gvisor", lambda: False)
    status, *words = probe.check_apparmor({"backend": backend_name})
    assert status == "warning"
    assert reason in str(words)
    assert ("enable AppArmor" in str(words)) == (enabled != "Y")
